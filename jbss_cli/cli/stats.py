from dataclasses import fields
from pathlib import Path
from typing import Any

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import Output, SavedResult, takes
from jbss_cli.options import Statistics

_MOST_ROWS = 30


@takes(*fields(Statistics), "jobs", "overwrite")
def command(result: SavedResult, output: Output = Path("jbss_stats"), **options: Any) -> object:
    """Test maps, amplitudes and connectivity, or a table of features, by permutation.

    Without a contrast this writes mean maps, which are descriptive only.
    """
    with display.progress_bars() as progress:
        found = jbss_cli.group_stats(result, output, progress=progress, **options)
    if not found["contrast"]:
        display.print_facts({"Units": found["units"], "Results": output})
    else:
        _print_findings(found, output)
    return found


def _print_findings(found: dict[str, Any], output: Path) -> None:
    places = sum(row["significant"] for row in found.get("components", ()))
    counts = {"maps": f"in maps: {places:,}"} if "components" in found else {}
    for name in ("components", "clusters", "amplitudes", "connections", "features"):
        if rows := sorted(found.get(name) or [], key=lambda row: row["p_fwe"]):
            display.say(name.capitalize())
            display.print_rows(rows[:_MOST_ROWS])
        if name != "components" and found.get(name) is not None:
            by_fwe = sum(row["p_fwe"] <= 0.05 for row in rows)
            counts[name] = f"{name}: {by_fwe}" + f" ({len(rows)} by FDR)" * (len(rows) > by_fwe)
    df = found["degrees_of_freedom"]
    statistic = f"t({df})" if found["statistic"] == "t" else f"F({df[0]}, {df[1]})"
    display.print_facts(
        {
            "Contrast": found["contrast"],
            "Design": f"{found['design']}, {statistic}; effect sizes are {found['effect_size']}",
            "Participants": f"{found['n_participants']}, with {found['n_datasets']} datasets",
            "Groups": "; ".join(f"{name}: {n}" for name, n in found["groups"].items()) or None,
            **{f"Column {name}": reading for name, reading in found["columns"].items()},
            "Units": found["units"],
            "Confounded by": ", ".join(c["title"] for c in found["confounds"] if c["differs"])
            or None,
            "Significant": "; ".join(counts.values()),
            "Report": output / "report.html",
        }
    )
