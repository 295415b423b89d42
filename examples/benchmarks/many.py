"""From a hundred subjects to ten thousand, in 4 GB and with the report."""

from collections.abc import Iterator

from harness import WORK, Row, cohort, run

import jbss_cli


def measure() -> Iterator[Row]:
    files, folder = cohort("many", subjects=10_000, n_components=20, samples=5000, format="hdf5")
    before = None
    for count in (100, 1000, 10_000):
        (listing := WORK / "scans.txt").write_text("\n".join(map(str, files[:count])))
        cost, _ = run("--files-from", listing, "--report", "--max-memory", "4GB")
        isi = jbss_cli.score_result(WORK / "out", folder / "truth.h5")["joint_isi"]
        saved = (WORK / "out/decomposition.h5").stat().st_size / 1e6
        facts = f"{cost.gigabytes:.2f} GB, joint-ISI {isi:.4f}, decomposition.h5 {saved:.0f} MB"
        yield Row(f"K={count}, s ({facts})", cost.seconds, "a tenth as many", before)
        before = cost.seconds
