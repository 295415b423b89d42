"""Every option, declared once for the command line and Python alike, and checked at the door."""

from jbss_cli.options.commands import COMMANDS, DECLARED, Options, check_keywords
from jbss_cli.options.courses import Connectivity, Task
from jbss_cli.options.declare import PathLike, absolute, flag, listed
from jbss_cli.options.groups import (
    DEFAULT_COMPONENTS,
    Cleaning,
    Guides,
    Method,
    Output,
    Reading,
    Reduction,
    Resources,
    Selection,
)
from jbss_cli.options.picturing import Picturing
from jbss_cli.options.simulation import Simulation
from jbss_cli.options.statistics import Statistics

__all__ = [
    "COMMANDS", "DECLARED", "DEFAULT_COMPONENTS", "Cleaning", "Connectivity", "Guides", "Method",
    "Options", "Output", "PathLike", "Picturing", "Reading", "Reduction", "Resources",
    "Selection", "Simulation", "Statistics", "Task", "absolute", "check_keywords",
    "flag", "listed",
]  # fmt: skip
