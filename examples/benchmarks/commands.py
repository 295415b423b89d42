"""Every command as a whole process, and its Python function, on a small and a large cohort."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import SEED, WORK, Row, bold16, cohort, command, timed

import jbss_cli


def as_fmriprep(files: list[Path], root: Path) -> Path:
    columns = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    columns += ["csf", "white_matter", "cosine00"]
    shutil.rmtree(root, ignore_errors=True)
    for index, file in enumerate(files):
        stem = root / f"sub-{index}/func/sub-{index}_task-rest"
        stem.parent.mkdir(parents=True)
        Path(f"{stem}_space-MNI152NLin6Asym_desc-preproc_bold.nii.gz").symlink_to(file)
        values = np.random.default_rng([SEED, index]).standard_normal((150, len(columns)))
        table = f"{stem}_desc-confounds_timeseries.tsv"
        np.savetxt(table, values, delimiter="\t", header="\t".join(columns), comments="")
    return root


def each_command(size: str, files: list[Path], folder: Path) -> Iterator[Row]:
    result = jbss_cli.run(files, WORK / "kept", overwrite=True)
    saved, out, again = result.folder, WORK / f"scratch-{size}", {"overwrite": True}
    to, bids, mask = (
        ("-o", out, "--overwrite"),
        as_fmriprep(files, WORK / "bids"),
        folder / "mask.nii.gz",
    )
    table, truth = folder / "participants.tsv", folder / "truth.h5"
    test = {"participants": table, "contrast": "group", **again}

    def fresh() -> Path:
        shutil.rmtree(WORK / "work", ignore_errors=True)
        return WORK / "work"

    cases = {
        "run": ((*files, *to), lambda: jbss_cli.run(files, out, **again)),
        "bids": ((bids, out, "--overwrite"), lambda: jbss_cli.run_bids(bids, out, **again)),
        "apply": ((saved, *files, *to), lambda: jbss_cli.apply(result, files, out, **again)),
        "inspect": (files, lambda: jbss_cli.inspect(files)),
        "mask": (
            (*files, "--overwrite"),
            lambda: jbss_cli.compute_mask(files, WORK / "mask.nii.gz", **again),
        ),
        "reduce": (
            (*files, "--mask", mask, "--work-dir", fresh()),
            lambda: jbss_cli.reduce(files, mask=mask, work_dir=fresh()),
        ),
        "compare": ((*files, *to), lambda: jbss_cli.compare(files, out, **again)),
        "report": ((saved,), lambda: jbss_cli.rebuild_report(result)),
        "score": ((saved, "--truth", truth), lambda: jbss_cli.score_result(result, truth)),
        "stability": ((saved,), lambda: jbss_cli.stability(result)),
        "stats": (
            (saved, "--participants", table, "--contrast", "group", *to),
            lambda: jbss_cli.group_stats(result, out, **test),
        ),
        "export": ((saved, "fsl", *to), lambda: jbss_cli.export(result, "fsl", out, **again)),
    }
    for name, (arguments, function) in cases.items():
        shutil.rmtree(out, ignore_errors=True)
        cost = command(name, *arguments)
        what = f"{name}, {size}, s ({cost.gigabytes:.2f} GB)"
        yield Row(what, cost.seconds, "its Python function", timed(function)[0])


def measure() -> Iterator[Row]:
    yield from each_command("small", *cohort("small", model="bold", subjects=6, voxel_size=6))
    yield from each_command("large", *bold16())
    (many := WORK / "many").mkdir(exist_ok=True)
    for index in range(200):
        shutil.copyfile(cohort("small")[0][0], many / f"{index}.nii.gz")
    yield Row("inspect, 200 files, s", command("inspect", *many.iterdir(), tries=3).seconds)
    yield Row("demo, s", command("demo").seconds)
    to = ("-o", "scratch", "--overwrite")
    yield Row(
        "hybrid, 16 BOLD scans, s", command("hybrid", "--model", "bold", "-k", 16, *to).seconds
    )
    to = ("-o", "experiments", "--overwrite")
    yield Row("experiment all --quick, s", command("experiment", "all", "--quick", *to).seconds)
