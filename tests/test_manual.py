"""The tutorial runs as it is written and finds what it says, and the manual's links resolve."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from scans import read_rows

ROOT = Path(__file__).parents[1]


def test_the_tutorial():
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")

    def stated(pattern):
        found = re.search(pattern, " ".join(page.split()).replace("−", "-"))
        assert found, f"the page no longer says: {pattern}"
        return found.groups()

    jbss = f'jbss() {{ {shlex.quote(sys.executable)} -m jbss_cli "$@"; }}\n'
    script = jbss + "".join(re.findall(r"^```sh\n(.*?)^```", page, re.S | re.M))
    ran = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    pictures = re.findall(r"images/tutorial-(\w+\.png)", page)
    assert sorted(pictures) == sorted(path.name for path in Path().glob("*.png"))

    summary = json.loads(Path("networks/summary.json").read_text())
    [score] = stated(r"Converged yes Held-out correlation ([\d.]+) Above chance yes")
    assert summary["converged"] and summary["above_chance"]
    assert summary["held_out_correlation"] == pytest.approx(float(score), abs=0.02)
    rows = read_rows(Path("networks/components.tsv"))
    assert tuple(row["name"] for row in rows if "name" in row) == stated(r"to pass for `(\w+)`")

    high, low = stated(r"1 to 6 have a `reproducibility` above (0\.\d+).*? below (0\.\d+)")
    scores = [float(row["reproducibility"]) for row in read_rows(Path("networks/stability.tsv"))]
    assert min(scores[:6]) > float(high)
    assert max(scores[6:]) < float(low)

    with h5py.File("practice/truth.h5") as truth:
        planted = np.array(json.loads(truth.attrs["simulation"])["effect_centre_mm"])
    centre = stated(r"planted around \((\S+), (\S+), (\S+)\) mm")
    np.testing.assert_allclose(planted, np.array(centre, float), atol=0.5)

    tested = json.loads(Path("groups/summary.json").read_text())
    assert tested["contrast"].endswith(*stated(r"It should say `(.*?)`"))
    assert tested["groups"] == {"control": 12, "patient": 12}
    [name] = stated(r"one significant cluster\. It belongs to the `(\w+)` component")
    [cluster] = read_rows(Path("groups/clusters.tsv"))
    assert cluster["name"] == name
    assert float(cluster["peak_t"]) > 0
    assert np.linalg.norm([float(cluster[axis]) for axis in "xyz"] - planted) <= 15
    assert len(tested["components"]) == 6
    assert [row["name"] for row in tested["components"] if row["significant"]] == [name]
    for table in ("amplitudes", "connectivity"):
        assert min(float(row["p_fwe"]) for row in read_rows(Path(f"groups/{table}.tsv"))) > 0.05


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_anchors_resolve():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
