"""A small simulated cohort, separated and scored, with nothing to download."""

from pathlib import Path

from jbss_cli.errors import JbssError
from jbss_cli.options import PathLike
from jbss_cli.progress import Progress
from jbss_cli.results.read import Result
from jbss_cli.simulate.cohort import hybrid
from jbss_cli.workflows.run import run


def demo(
    output: PathLike = "jbss_demo", *, seed: int = 0, progress: Progress | None = None
) -> Result:
    """Write `data/` and `result/` under `output`, replacing an earlier demo's."""
    data, result = Path(output, "data"), Path(output, "result")
    # Only a demo's own folders are replaced without asking.
    mark = Path(output, ".jbss-demo")
    if not mark.exists() and (data.exists() or result.exists()):
        raise JbssError(f"{output} holds something that is not a demo. Choose another with -o.")
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.touch()
    files = hybrid(
        data, model="bold", subjects=8, n_components=8, voxel_size=4, volumes=100, seed=seed,
        overwrite=True, progress=progress,
    )  # fmt: skip
    return run(files, result, truth=data / "truth.h5", overwrite=True, progress=progress)
