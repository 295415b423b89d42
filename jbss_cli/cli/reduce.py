from typing import Any

import jbss_cli
from jbss_cli.cli import display, shared
from jbss_cli.cli.shared import Files, FilesFrom, takes_options_of


@takes_options_of("reduce")
def command(files: Files = None, files_from: FilesFrom = None, **options: Any) -> object:
    """Fill a work folder for some subjects; a run with the same options reuses it."""
    scans = shared.inputs(files, files_from)
    with display.progress_bars() as progress:
        count = jbss_cli.reduce(scans, progress=progress, **options)
    display.say(f"Reduced {count} subjects into {options['work_dir']}")
    return {"work_dir": options["work_dir"], "n_datasets": count}
