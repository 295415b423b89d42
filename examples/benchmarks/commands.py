"""Every command as a process and as a Python call: on a small, a usual and a tenfold cohort."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from harness import WORK, Row, bold16, cohort, command, real_maps, timed

import jbss_cli
from jbss_cli.options import flag

ONLY_ONCE_FROM = 20
"""Seconds. The Python call then differs by start-up alone, which is lost in the noise."""
OUT = WORK / "scratch"


class Case(NamedTuple):
    command: str
    function: Callable[..., object]
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    """The function's keywords, and as flags the command's."""
    title: str = ""

    def line(self) -> list[object]:
        words = [w for each in self.arguments for w in (each if type(each) is list else [each])]
        for name, value in self.options.items():
            words += [flag(name)] if value is True else [flag(name), value]
        return [self.command, *words]

    def call(self) -> None:
        shutil.rmtree(OUT, ignore_errors=True)
        self.function(*self.arguments, **self.options)


def as_fmriprep(files: list[Path]) -> Path:
    """The same scans, beside the simulator's confounds."""
    template, root = WORK / "one-fmriprep", WORK / "bids"
    small = {"model": "bold", "subjects": 1, "voxel_size": 12, "overwrite": True}
    [scan] = jbss_cli.hybrid(template, format="fmriprep", **small)
    shutil.rmtree(root, ignore_errors=True)
    for index, file in enumerate(files):
        stem = root / f"sub-{index}/func/sub-{index}_task-rest"
        stem.parent.mkdir(parents=True)
        Path(f"{stem}_space-MNI152NLin6Asym_desc-preproc_bold.nii.gz").symlink_to(file)
        shutil.copy(next(scan.parent.glob("*.tsv")), f"{stem}_desc-confounds_timeseries.tsv")
    return root


def cases(files: list[Path], folder: Path) -> Iterator[Case]:
    saved = jbss_cli.run(files, WORK / "kept", overwrite=True).folder
    links = WORK / "links"
    jbss_cli.connectivity(saved, links, overwrite=True)
    blocks = {"onset": np.arange(10, 280, 30), "duration": 15, "trial_type": np.resize([*"ab"], 9)}
    pd.DataFrame(blocks).to_csv(events := WORK / "events.tsv", sep="\t", index=False)
    to, again, j = {"output": OUT}, {"overwrite": True}, jbss_cli
    test = to | {"participants": folder / "participants.tsv", "contrast": "group"}
    picture = again | {"output": WORK / "figure.png"}

    yield Case("run", j.run, (files,), to)
    yield Case("run", j.run, (files,), to | {"personalise": True}, "--personalise")
    if len(files) <= 16:
        cumulants = to | {"algo": "jbss-cum4", "n_components": 10}
        yield Case("run", j.run, (files,), cumulants, "--algo jbss-cum4 -n 10")
    yield Case("bids", j.run_bids, (as_fmriprep(files), OUT), {})
    yield Case("apply", j.apply, (saved, files), to)
    yield Case("project", j.project, (saved, files), to)
    yield Case("inspect", j.inspect, (files,), {})
    yield Case("mask", j.compute_mask, (files,), again | {"output": WORK / "mask.nii.gz"})
    yield Case("reduce", j.reduce, (files,), {"mask": folder / "mask.nii.gz", "work_dir": OUT})
    yield Case("compare", j.compare, (files,), to | {"algos": "accm,jade,iva-g"}, "of three")
    yield Case("report", j.rebuild_report, (saved,), {})
    yield Case("figure", j.figure, (saved,), picture)
    yield Case("figure", j.figure, (saved,), picture | {"connectivity": True}, "--connectivity")
    yield Case("score", j.score_result, (saved,), {"truth": folder / "truth.h5"})
    yield Case("stability", j.stability, (saved,), {})
    yield Case("stats", j.group_stats, (saved,), test)
    yield Case("stats", j.group_stats, (saved,), test | {"clusters": True}, "--clusters")
    features = test | {"features": links / "features.tsv"}
    yield Case("stats", j.group_stats, (saved,), features, "--features")
    yield Case("task", j.task, (saved,), to | {"events": events})
    yield Case("connectivity", j.connectivity, (saved,), to)
    for name in ("partial", "dynamic"):
        yield Case("connectivity", j.connectivity, (saved,), to | {name: True}, flag(name))
    yield Case("export", j.export, (saved, "fsl"), to, "fsl")
    if maps := real_maps():
        named = {"templates": maps["sources"]}
        yield Case("report", j.rebuild_report, (saved,), named, "--templates")


def timings(size: str, each: Iterator[Case]) -> Iterator[Row]:
    for case in each:
        shutil.rmtree(OUT, ignore_errors=True)
        cost = command(*case.line())
        python = timed(case.call)[0] if cost.seconds < ONLY_ONCE_FROM else None
        what = f"{case.command} {case.title}, {size}, s ({cost.gigabytes:.2f} GB)"
        yield Row(what, cost.seconds, "its Python function", python)


def simulations(**shape: int) -> Iterator[Case]:
    to = {"output": OUT, **shape}
    bold = to | {"model": "bold", "format": "fmriprep"}
    yield Case("hybrid", jbss_cli.hybrid, (), bold, "--model bold --format fmriprep")
    yield Case("hybrid", jbss_cli.hybrid, (), to | {"beta": 0.1}, "--beta 0.1")


def measure() -> Iterator[Row]:
    small = {"subjects": 6, "voxel_size": 6}
    yield from timings("small", cases(*cohort("small", model="bold", **small)))
    yield from timings("small", simulations(**small))
    yield from timings("usual", cases(*bold16()))
    yield from timings("usual", simulations(subjects=16))
    tenfold = cohort("bold160", model="bold", subjects=160, n_components=16, **real_maps())
    yield from timings("tenfold", cases(*tenfold))
    yield from timings("tenfold", simulations(subjects=160))
    yield Row("demo, s", command("demo").seconds)
    to = ("-o", "experiments", "--overwrite")
    yield Row("experiment all --quick, s", command("experiment", "all", "--quick", *to).seconds)
