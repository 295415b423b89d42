"""The wide sweep: `python examples/benchmarks [SECTION ...]`. Run it on an idle machine.

Prints Markdown tables. Cohorts are kept in `jbss_benchmarks/` (about 50 GB for all sections).
"""

import compileall
import logging
import sys
import warnings
from importlib import import_module

from harness import DATA, WORK

import jbss_cli

SECTIONS = (
    "whole_run",
    "solvers",
    "peers",
    "reading",
    "commands",
    "tables",
    "scale",
    "many",
    "large_iva",
    "accuracy",
    "real_data",
    "chance",
    "starts",
    "few_samples",
    "names",
    "courses",
    "findings",
    "group_tests",
    "error_rates",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"Unknown section {unknown.pop()}. Choose from: {', '.join(SECTIONS)}.")
    if not DATA.is_dir():
        print("JBSS_TEST_DATA names no folder, so real data is skipped and all maps are synthetic.")
    WORK.mkdir(exist_ok=True)
    compileall.compile_dir(jbss_cli.__path__[0], quiet=1)  # as pip does, or start-up would compile
    warnings.simplefilter("ignore")
    logging.getLogger("jbss_cli").setLevel(logging.ERROR)
    for section in sys.argv[1:] or SECTIONS:
        print(
            f"\n## {section}\n\n| What | Measured | Against | Its figure | Ratio |\n|{'---|' * 5}"
        )
        for row in import_module(section).measure():
            print(f"| {' | '.join(row.cells())} |", flush=True)
