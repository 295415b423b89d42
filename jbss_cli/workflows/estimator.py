"""`jbss run` and `jbss apply` as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from tempfile import gettempdir
from typing import Any, Literal, Self

import nibabel as nib
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from jbss_cli.errors import DataError, UsageError
from jbss_cli.interface.inputs import Confounds, MaskLike, Scans, as_paths
from jbss_cli.interface.public import with_options
from jbss_cli.io.held import Holder
from jbss_cli.io.spaces import component_names, unmask
from jbss_cli.linalg import Array
from jbss_cli.options import DECLARED, Method, Options, PathLike, Resources
from jbss_cli.plan.confounds import is_pattern, paired_tables
from jbss_cli.plan.sources import Request
from jbss_cli.progress import Progress
from jbss_cli.reduction.coverage import TOO_LITTLE
from jbss_cli.workflows.fitting import fitting
from jbss_cli.workflows.known import Known
from jbss_cli.workflows.learnt import Learnt
from jbss_cli.workflows.run import run_request


class UnfittedError(UsageError, NotFittedError):
    """Both jbss's error and scikit-learn's."""


@dataclass(eq=False, repr=False)
class JBSS(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Learn a group's networks, and give any subject's time courses of them.

    Nothing is written unless `output` names a result folder. `confounds` is a pattern here; tables
    go to `fit` and `transform`, beside their scans.

    Attributes
    ----------
    components_ : array
        The group's maps, N×T, with voxels in the order of nilearn's maskers.
    components_img_, mask_img_ : Nifti1Image or None
        The maps and the mask, where the features are voxels.
    n_components_ : int
    converged_ : bool
    result_ : Result or None
        What was written to `output`.
    """

    n_components: int | Literal["auto"] | None = None
    _: KW_ONLY
    algo: str = "accm"
    init: str | None = None
    refine: bool = True
    max_iter: int | None = None
    tol: float | None = None
    lags: int = 0
    seed: int = 0
    subject_components: int | None = None
    normalise: bool | None = None
    mask: MaskLike | None = None
    key: str | None = None
    time_axis: int | None = None
    voxel_order: str | None = None
    resample: bool = False
    confounds: str | None = None
    confound_columns: Sequence[str] | str = ()
    denoise: Sequence[str] | str = ()
    motion: str | None = None
    detrend: bool = False
    high_pass: float | None = None
    low_pass: float | None = None
    tr: float | None = None
    dummy_scans: int | None = None
    scrub: float | None = None
    smooth: float | None = None
    jobs: int | None = None
    max_memory: int | str | None = None
    work_dir: PathLike | None = None
    output: PathLike | None = None
    report: bool = True
    overwrite: bool = False

    def fit(self, X: Scans, y: object = None, confounds: Confounds | None = None) -> Self:
        """Find the group's maps in a list of paths, images or M×T arrays. `y` is not used."""
        with Holder() as holder:
            given = self.get_params(deep=False) | {"confounds": self._tables(confounds)}
            given = {name: v for name, v in given.items() if not _is_default(name, v)}
            asked = as_paths(given | {"files": X}, holder)
            request, output = Request.of(asked.pop("files")), asked.pop("output", None)
            # A scan is a sample to scikit-learn, so runs stay apart even in HCP's folders.
            options = Options.among(asked | {"join_runs": False}, asked)
            if output is None:
                known, result = Known.read(options.guides), None
                with fitting(request, options, known, Progress(), Path(gettempdir())) as found:
                    learnt = Learnt.of_fit(*found[:2])
            else:
                result = run_request(request, Path(output), options, Progress(), None)
                learnt = Learnt.of_result(result)
        self._learnt, self._options, self.result_ = learnt, options, result
        self.n_components_, self.converged_ = len(learnt.maps), learnt.converged
        self.components_, self.components_img_, self.mask_img_ = _as_nilearn_has_them(learnt)
        return self

    def transform(self, X: Scans, confounds: Confounds | None = None) -> list[Array]:
        """Each scan's M×N time courses, as `jbss apply` finds them, with a row per kept volume."""
        self._check_fitted()
        with Holder() as holder:
            given = as_paths({"files": X, "confounds": self._tables(confounds)}, holder)
            paths, progress = Request.of(given["files"]).paths, Progress()
            if bool(given["confounds"]) != bool(self._options.cleaning.confounds):
                raise UsageError("Give confounds to both fit and transform, or to neither.")
            tables = paired_tables(paths, list(map(str, given["confounds"] or ())))
            # One at a time, so that nothing can depend on who else is in the batch.
            return [self._time_courses(*each, progress) for each in zip(paths, tables)]

    def fit_transform(
        self, X: Scans, y: object = None, confounds: Confounds | None = None
    ) -> list[Array]:
        """`fit`, then `transform`: training scans are treated just as later ones will be."""
        X, confounds = _reusable(X), _reusable(confounds)
        return self.fit(X, y, confounds).transform(X, confounds)

    def get_feature_names_out(self, input_features: object = None) -> list[str]:
        """The components' names, as in a result's tables."""
        self._check_fitted()
        return component_names(self.n_components_)

    def __sklearn_clone__(self) -> Self:
        """A masker's clone would have forgotten its mask."""
        clone = super().__sklearn_clone__()
        clone.mask = self.mask
        return clone

    def _check_fitted(self) -> None:
        if not hasattr(self, "_learnt"):
            raise UnfittedError("This JBSS is not fitted yet. Call fit first.")

    def _tables(self, confounds: Confounds | None) -> Any:
        own = self.confounds
        if own is not None and not (isinstance(own, PathLike) and is_pattern([str(own)])):
            raise UsageError(
                "JBSS(confounds=…) takes a pattern such as '{dir}/{name}.tsv', which holds for any "
                "scan. Give tables to fit and transform."
            )
        return own if confounds is None else confounds

    def _time_courses(self, path: Path, table: Path | None, progress: Progress) -> Array:
        fitted, known = self._options, Known.following(self._learnt)
        resources: Any = self.jobs, self.max_memory, self.work_dir
        options = replace(
            fitted,
            method=Method(),
            reduction=replace(fitted.reduction, n_components=self.n_components_),
            cleaning=replace(fitted.cleaning, confounds=(str(table),) if table else ()),
            resources=Resources(*resources),
            asked=frozenset(),
        )
        with fitting(Request([path]), options, known, progress, Path(gettempdir())) as found:
            cohort, fit, _ = found
            if len(cohort.reduced) > 1:
                raise DataError(f"{path}: holds several scans, and transform takes one an entry.")
            if (share := cohort.coverage[0]) < TOO_LITTLE:
                raise DataError(
                    f"{path}: covers only {share:.0%} of the fitted {cohort.plan.geometry.unit}. "
                    "Check its registration, or leave it out."
                )
            return fit.stacks.reduced[0].whitening.fold(fit.components.demixing[0])[1]


JBSS.__doc__ = with_options(
    JBSS.__doc__, [DECLARED[each.name] for each in fields(JBSS) if each.name != "output"]
)


def _is_default(name: str, value: object) -> bool:
    default = getattr(JBSS, name)
    return type(value) is type(default) and value == default


def _reusable(values: Any) -> Any:
    """`Path.glob` and other generators can be read only once."""
    return list(values) if hasattr(values, "__next__") else values


def _as_nilearn_has_them(learnt: Learnt) -> tuple[Array, Any, Any]:
    """The maps as a matrix over the mask and as an image, and the mask as an image."""
    assert learnt.fixed
    maps, mask = unmask(learnt.maps, learnt.samples.mask), learnt.fixed.read.mask
    if not (grid := learnt.samples.space.grid):
        return maps[:, mask], None, None
    volumes = maps.T.reshape((*grid.shape, -1), order="F")
    inside = mask.reshape(grid.shape, order="F")
    images = [nib.Nifti1Image(each, grid.affine) for each in (volumes, inside.astype("uint8"))]
    for image in images:
        image.set_sform(grid.affine, grid.sform_code or grid.qform_code or "aligned")
        image.header.set_xyzt_units("mm")
    return volumes[inside].T, images[0], images[1]
