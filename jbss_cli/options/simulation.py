"""The options of `jbss hybrid`."""

from dataclasses import dataclass

from jbss_cli.errors import UsageError
from jbss_cli.options.declare import PATH, Group, choice, flag, number, option, whole

_FOR_ALL = ("model", "subjects", "n_components", "mask", "samples", "seed")
_SIZES = ("voxel_size", "volumes", "tr")
"""The files show these, so nobody is misled if they are not used."""
_FOR_MODEL = {
    "paper": ("sources", "voxel_size", "beta"),
    "gaussian": ("rank", "gamma", "eta"),
    "bold": ("sources", "voxel_size", "volumes", "tr", "noise", "artefacts", "group_effect"),
}


@dataclass(frozen=True)
class Simulation(Group):
    """A generative model and its parameters."""

    model: str = option("paper", choice(*_FOR_MODEL), "paper, gaussian or bold.")
    subjects: int = option(10, whole(1, 100_000), "Datasets.", "-k", "--subjects")
    n_components: int | None = option(
        None,
        whole(1, 500),
        "Sources.  [default: paper 20, gaussian 4, bold 16 or all given]",
        "-n",
        "--n-components",
    )
    sources: str | None = option(None, PATH, "Real maps, as a 4D image.  [default: synthetic]")
    mask: str | None = option(
        None, PATH, "Voxels to fill.  [default: MNI grey matter, or the maps']"
    )
    voxel_size: int = option(3, whole(1, 12), "Of the MNI grid, in mm.")
    samples: int | None = option(
        None, whole(2, 10_000_000), "Voxels to use.  [default: all; gaussian 10,000]"
    )
    seed: int = option(0, whole(0), "Seed of all randomness.")
    beta: float = option(0.4, number(0, 1), "paper: largest correlation between components' maps.")
    rank: int = option(2, whole(1, 1000), "gaussian: patterns R behind each component.")
    gamma: float = option(0.0, number(0, 1), "gaussian: correlation between components.")
    eta: float = option(1.0, number(0, 1), "gaussian: signal's share, 1 for no noise.")
    volumes: int = option(150, whole(2, 100_000), "bold: length of a scan.")
    tr: float = option(2.0, number(0.01, 100), "bold: repetition time in seconds.")
    noise: float = option(3.0, number(0), "bold: SD of the white noise.")
    artefacts: int = option(4, whole(0, 500), "bold: sources of one subject only.")
    group_effect: float = option(
        0.0, number(0), "bold: add a region of this many SD to the patients' first network."
    )

    def check_together(self) -> None:
        for name, cause in self.idle().items():
            if name not in _SIZES:
                raise UsageError(f"{flag(name)} would do nothing: {cause}.")

    def idle(self) -> dict[str, str]:
        """Options that were given but that this model does not use, and why."""
        causes = {
            name: "it is for --model "
            + " or ".join(model for model, own in _FOR_MODEL.items() if name in own)
            for name in self.given()
            if name not in (*_FOR_ALL, *_FOR_MODEL[self.model])
        }
        if "voxel_size" in self.given() and (self.sources or self.mask):
            causes["voxel_size"] = "--sources and --mask bring their own grid"
        return causes
