"""Suggested names beside the authors' labels of 32 public maps, and on real scans."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd
from harness import DATA, Row, cohort, real_maps, separate_files


def table_of(files: list, **options: object) -> pd.DataFrame:
    folder = separate_files(files, **options).folder
    return pd.read_csv(folder / "components.tsv", sep="\t").fillna({"name": ""})


def measure() -> Iterator[Row]:
    if not DATA.exists():
        return
    files, _ = cohort("all-maps", model="bold", subjects=6, noise=1, **real_maps())
    labels = pd.read_csv(DATA / "networks/labels.tsv", sep="\t")
    found = table_of(files, reference=real_maps()["sources"]).iloc[labels["index"] - 1]
    # The authors also say primary or occipital; a side or a part of ours must be theirs too.
    agree = [bool(ours) and ours in theirs for ours, theirs in zip(found["name"], labels["name"])]
    yield Row("labelled maps whose name agrees with the authors'", sum(agree), "maps", len(labels))
    yield Row("labelled maps with another name", sum(found["name"] != "") - sum(agree))
    yield Row("labelled maps called artefacts", sum(found["kind"] == "artefact"))
    for name in ("rest6", "rest20", "task4"):
        table = table_of(sorted(DATA.glob(f"{name}/*.nii.gz")))
        for kind, count in Counter(table["kind"]).items():
            named = ", ".join(sorted(set(table["name"]) - {""})) if kind == "network" else ""
            yield Row(f"{name}, {kind} {named}", count)
