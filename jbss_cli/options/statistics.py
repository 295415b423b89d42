"""The options of `jbss stats`."""

from dataclasses import dataclass

from jbss_cli.errors import UsageError
from jbss_cli.options.declare import (
    PATH,
    PATHS,
    SWITCH,
    TEXT,
    Group,
    flag,
    number,
    option,
    several,
    whole,
)

MOST_PERMUTATIONS = 100_000

_WITHOUT_A_TEST = ("components", "unit_variance", "seed", "permutations")


@dataclass(frozen=True)
class Statistics(Group):
    participants: str | None = option(
        None, PATH, "A table with a row for each participant_id, or for each of their session_id."
    )
    contrast: str | None = option(
        None, TEXT, "What to test: a column, column:level-level, or an interaction a*b."
    )
    covariates: tuple[str, ...] = option(
        (), several(), "Columns to adjust for, such as age,sex,motion."
    )
    factors: tuple[str, ...] = option((), several(), "Columns whose numbers name groups.")
    numeric: tuple[str, ...] = option((), several(), "Columns whose whole numbers are quantities.")
    between: tuple[str, ...] = option(
        (), several(), "Test each person's mean of this column, though it varies within them."
    )
    id_column: str | None = option(
        None, TEXT, "The identifiers.  [default: participant_id, or the like]"
    )
    missing: tuple[str, ...] = option((), several(), "Codes for a missing value, such as -9999.")
    not_missing: tuple[str, ...] = option((), several(), "Values that only look like such codes.")
    drop_missing: bool = option(False, SWITCH, "Leave out datasets that lack a row or a value.")
    features: str | None = option(
        None, PATH, "Test this table, with a row for each dataset, instead of the maps."
    )
    components: tuple[str, ...] = option(
        (), several(), "Those to test, such as 1,4 or salience, or networks.  [default: all kept]"
    )
    unit_variance: bool = option(
        False, SWITCH, "Test maps of unit variance, not in percent signal change."
    )
    clusters: bool = option(False, SWITCH, "Also test the mass of clusters.")
    cluster_threshold: float = option(
        0.001, number(1e-9, 0.05), "The uncorrected p beyond which clusters form."
    )
    mesh: tuple[str, ...] = option(
        (), PATHS, "For surfaces, to draw on and to form clusters: a mesh for each hemisphere."
    )
    permutations: int = option(1000, whole(1, MOST_PERMUTATIONS), "At most 100,000.")
    seed: int = option(0, whole(0, 2**63 - 1), "Seed of all randomness.")

    def check_together(self) -> None:
        given = self.given()
        if not self.contrast and (idle := [name for name in given if name not in _WITHOUT_A_TEST]):
            raise UsageError(
                f"{flag(idle[0])} needs --contrast. Without one, jbss gives mean maps."
            )
        for name in ("components", "unit_variance", "clusters", "mesh"):
            if self.features and name in given:
                raise UsageError(f"{flag(name)} is for maps, and --features tests only its table.")
        if "cluster_threshold" in given and not self.clusters:
            raise UsageError("--cluster-threshold needs --clusters.")
        if self.id_column and not self.participants:
            raise UsageError("--id-column needs --participants.")
        if both := set(self.factors) & set(self.numeric):
            raise UsageError(f"{min(both)} is in both --factors and --numeric. Choose one.")
