"""The options of `jbss figure`."""

from dataclasses import dataclass

from jbss_cli.errors import UsageError
from jbss_cli.options.declare import PATHS, SWITCH, TEXT, Group, number, option, several


@dataclass(frozen=True)
class Picturing(Group):
    components: tuple[str, ...] = option(
        (),
        several(),
        "Numbers, names or networks. One is drawn in detail.  [default: all kept]",
        "--components",
        "--component",
    )
    subject: str | None = option(None, TEXT, "Draw this subject instead of the group.")
    connectivity: bool = option(False, SWITCH, "Draw the connectivity matrix instead of maps.")
    threshold: float | None = option(
        None, number(0, 1000), "Hide smaller values.  [default: 2 SD, or what is significant]"
    )
    mesh: tuple[str, ...] = option((), PATHS, "For surfaces: a mesh for each hemisphere.")

    def check_together(self) -> None:
        if self.connectivity and (self.threshold is not None or self.mesh):
            raise UsageError("--threshold and --mesh are for maps, not for --connectivity.")
