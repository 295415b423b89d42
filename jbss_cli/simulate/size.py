"""What a simulation would take, so that one that cannot fit is refused before it starts."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from jbss_cli.errors import JbssError
from jbss_cli.memory import available_memory, format_size
from jbss_cli.options import DEFAULT_COMPONENTS, Simulation
from jbss_cli.simulate.gaussian import DEFAULT_SAMPLES, DEFAULT_SOURCES
from jbss_cli.simulate.maps import brain

_FLOAT = 4
_COMPRESSED = 0.7
"""The least that noisy floats shrink to."""


@dataclass(frozen=True)
class Size:
    """In bytes."""

    model: int
    each_job: int
    on_disk: int

    @classmethod
    def of(cls, options: Simulation) -> Size:
        if (is_gaussian := options.model == "gaussian") and not options.mask:
            n_samples, n_voxels = 2 * [options.samples or DEFAULT_SAMPLES]
        else:
            grid, mask, _ = brain(options)
            n_samples, n_voxels = int(mask.sum()), grid.size
        size = options.n_components or (DEFAULT_SOURCES if is_gaussian else DEFAULT_COMPONENTS)
        row, written = _FLOAT * n_samples, options.volumes if options.model == "bold" else size
        model = {
            "paper": 48 * size * row,  # about six maps a source, in four copies of float64
            "gaussian": 3 * size * options.rank * (row + 8 * options.subjects),
            "bold": 4 * size * _FLOAT * n_voxels,
        }[options.model]
        drawn = written + 2 * size + options.artefacts * (options.model == "bold")
        on_disk = options.subjects * row * (_COMPRESSED * written + size)
        return cls(model, 4 * drawn * row, int(on_disk))

    def jobs_that_fit(self, folder: Path) -> int:
        """Raises an error if not even one does, or if the files would not fit in `folder`."""
        memory, free = available_memory(), shutil.disk_usage(folder).free
        advice = "Ask for fewer sources, samples or volumes"
        if self.model + self.each_job > memory:
            raise JbssError(
                f"This simulation needs about {format_size(self.model + self.each_job)} of "
                f"memory, but only {format_size(memory)} is free. {advice}."
            )
        if self.on_disk > free:
            raise JbssError(
                f"This simulation would write about {format_size(self.on_disk)}, but only "
                f"{format_size(free)} of disk is free. {advice}, or fewer subjects."
            )
        return (memory - self.model) // self.each_job
