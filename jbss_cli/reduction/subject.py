"""One subject, from files to whitened principal components."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from jbss_cli.algorithms.stack import Rows
from jbss_cli.errors import DataError
from jbss_cli.io.regions import Region, load
from jbss_cli.linalg import Array, spans
from jbss_cli.plan.cleaning import FILTER_PADDING, OpenRun
from jbss_cli.plan.plan import Run
from jbss_cli.reduction.clean import Cleaner
from jbss_cli.reduction.halves import reduce_by_halves, reduce_halves
from jbss_cli.reduction.mask import NOTHING, Reach
from jbss_cli.reduction.normalise import noise_is_uneven, whiten_weighted
from jbss_cli.reduction.pca import Whitening, whiten
from jbss_cli.reduction.survey import Survey, blank_volumes, dimensions_passed, has_baseline

_BLOCK_ENTRIES = 2**17


@dataclass(frozen=True)
class Recipe:
    """Everything but the subject and the region that shapes a reduction."""

    order: int
    temporal: bool = False
    normalise: bool | None = None
    may_be_reduced: bool = False
    n_components: int = 0
    """Data of no higher rank than this has no noise to judge."""
    at_face_value: bool = False
    """Look neither for blank volumes nor, before smoothing, for constant voxels."""
    halves: bool = False


@dataclass(frozen=True)
class Reduced:
    whitened: Rows
    """P×T."""
    mean_image: Rows
    """1×T, or 1×M in the temporal domain."""
    weights: Rows | None
    """1×T, if the voxels were normalised."""
    whitening: Whitening
    """For the cleaned, centred observations that were kept, in the input's units."""
    raw_forward: Array
    """P×(all volumes): the whitening with centring and cleaning folded in."""
    dropped: Array
    """The region's features that have no column in `whitened`."""
    max_rank: int
    """The rank that the data could have had."""
    passed: int
    """Of those dimensions, how many a filter has left."""
    total_variance: float
    kept_means: bool
    baselines: Array
    """Each run's mean intensity; NaN where it has been removed."""
    run_variances: Array
    """Of each cleaned run, averaged over its features."""
    dvars: Array
    """For each volume of the files, the RMS change from the one before; NaN where unknown."""
    blank: Array
    """For each volume of the files, whether it was found to be censored."""
    fingerprints: Array
    """A row for each run."""
    missing: Array = field(default_factory=lambda: np.zeros(0, int))
    """Columns of `whitened` in which this subject has no data of their own."""
    halves: Rows | None = None
    """2P×T, from each half of the volumes alone: for personal maps, and scores over time."""
    half_axes: Array = field(default_factory=lambda: np.zeros((0, 0)))


@dataclass(frozen=True)
class _Cleaned:
    data: Array
    mean_image: Array
    usable: Array
    cleaner: Cleaner | None
    max_rank: int
    kept_means: bool
    survey: Survey
    blank: Array


def reduce_subject(runs: Sequence[OpenRun], reach: Reach, recipe: Recipe) -> Reduced:
    region = reach.region
    if len(runs) == 1:
        parts = [_clean(runs[0], region, recipe, None)]
        data, scales = parts[0].data, np.ones(len(parts[0].data))
    else:
        parts, data, scales = _join(runs, region, recipe)
    usable = np.logical_and.reduce([part.usable for part in parts])
    usable[reach.lacks] = False
    if usable.sum() < 2:
        raise DataError(f"{runs[0].scan.name}: the scan is constant in the mask. Leave it out.")
    passed = sum(min(dimensions_passed(part.data), part.max_rank) for part in parts)
    data, mean_image = _compact(data, usable), parts[0].mean_image[usable]
    max_rank = sum(part.max_rank for part in parts)
    magnitude = float(np.sqrt(np.square(mean_image, dtype=float).mean())) / scales[0]
    weights, kept_means = None, parts[0].kept_means
    energies = np.einsum("mt,mt->m", data, data).astype(float)
    variances = energies * np.square(scales) / data.shape[1]
    if recipe.temporal:
        total = energies.mean()
        whitened, whitening = _over_time(data, usable, recipe, max_rank, magnitude)
        raw_forward, max_rank = whitening.forward, min(max_rank, data.shape[1])
    else:
        total = variances.sum()
        normalise = recipe.normalise
        if normalise is None:
            normalise = not kept_means and noise_is_uneven(
                data, passed, magnitude, recipe.n_components
            )
        if normalise:
            whitened, axes, weights = whiten_weighted(data, recipe.order, max_rank, magnitude)
        else:
            whitened, axes = whiten(data, recipe.order, max_rank=max_rank, magnitude=magnitude)
        whitening = replace(
            axes, forward=axes.forward / scales, backward=axes.backward * scales[:, None]
        )
        raw_forward = _from_raw(whitening.forward, runs, parts)
        max_rank = min(max_rank, data.shape[1] - 1)
    reduced = Reduced(
        whitened,
        mean_image[None],
        None if weights is None else weights[None],
        whitening,
        raw_forward,
        np.flatnonzero(~usable),
        max_rank,
        min(passed, max_rank),
        float(total),
        kept_means,
        np.array(
            [abs(p.mean_image[usable].mean()) if p.survey.has_baseline else np.nan for p in parts]
        ),
        np.array([each.mean() for each in _by_run(variances, parts)]),
        np.concatenate(
            [np.r_[[np.nan] * own.run.skipped, p.survey.dvars] for own, p in zip(runs, parts)]
        ),
        np.concatenate(
            [np.isin(np.arange(own.run.n_volumes), p.blank) for own, p in zip(runs, parts)]
        ),
        np.array([part.survey.fingerprint for part in parts]),
    )
    if recipe.temporal:
        return replace(reduced, halves=reduce_by_halves(data, len(whitened)))
    if not recipe.halves:
        return reduced
    half_axes, halves = reduce_halves(data, recipe.order)
    return replace(reduced, halves=halves, half_axes=half_axes)


def cleaned_run(opened: OpenRun, region: Region, *, temporal: bool) -> tuple[Run, Array, Array]:
    """The run without its blank volumes, its centred and cleaned data, and which features vary."""
    part = _clean(opened, region, Recipe(0, temporal), None)
    return opened.run.without_blanks(part.blank), part.data, part.usable


def _clean(opened: OpenRun, region: Region, recipe: Recipe, out: Array | None) -> _Cleaned:
    run = opened.run
    data = load(
        opened.scan, region, fwhm=run.smooth, first=run.skipped, out=out, fills=recipe.at_face_value
    )
    blank = NOTHING if recipe.at_face_value or recipe.may_be_reduced else blank_volumes(data)
    if len(blank) == len(data):
        raise DataError(f"{opened.scan.name}: the scan is constant in the mask. Leave it out.")
    survey, new = Survey.of(data, blank), np.setdiff1d(blank + run.skipped, run.scrubbed)
    if len(new) and recipe.temporal:
        raise DataError(
            f"{opened.scan.name}: volume {new[0] + 1} is censored, but the temporal domain needs "
            "every time point. Use data in which censored volumes are interpolated."
        )
    if len(new):
        run = run.without_blanks(new)
        opened = replace(opened, run=run, max_rank=opened.max_rank - len(new))
        if opened.max_rank < 1 or (run.filters and np.ptp(run.kept) + 1 < FILTER_PADDING):
            raise DataError(f"{opened.scan.name}: too little is not censored. Use --exclude.")
    if recipe.may_be_reduced:
        usable = np.isfinite(data).all(axis=0) & (data != data[0]).any(axis=0)
        if not has_baseline(data, usable):
            means = np.zeros(region.size, np.float32)
            return _Cleaned(data, means, usable, None, len(data), True, survey, new)
    cleaner = Cleaner.of(run, opened.regressors, opened.max_rank) if run.is_cleaned else None
    means, usable = _centre(data, run.kept - run.skipped, cleaner)
    rank = cleaner.rank if cleaner else len(data) - 1
    return _Cleaned(data[: run.n_kept], means, usable, cleaner, rank, False, survey, new)


def _centre(data: Array, kept: Array, cleaner: Cleaner | None) -> tuple[Array, Array]:
    """Remove voxel means and clean, in place. Returns the means, and which voxels vary."""
    means, usable = np.empty(data.shape[1], np.float32), np.empty(data.shape[1], bool)
    lost = np.delete(np.arange(len(data)), kept)
    with np.errstate(invalid="ignore", over="ignore"):
        for span in spans(data.shape[1], max(_BLOCK_ENTRIES // len(data), 64)):
            # Taking one volume off first is exact, so the baseline's size costs no precision.
            first, block = data[kept[0], span].copy(), data[:, span]
            block -= first
            block[lost] = 0  # whatever they hold must reach neither the mean nor the test for NaN
            residue = np.ones(len(block), np.float32) @ block / np.float32(len(kept))
            usable[span] = np.isfinite(residue)
            if len(unsure := np.flatnonzero(residue == 0)):
                usable[span][unsure] = block[:, unsure].any(axis=0)
            means[span] = first + residue
            block -= residue
            if cleaner:
                block[:, ~usable[span]] = 0
                data[: len(kept), span] = cleaner(block)
    return means, usable


def _join(
    runs: Sequence[OpenRun], region: Region, recipe: Recipe
) -> tuple[list[_Cleaned], Array, Array]:
    """Runs end to end, each centred, cleaned and brought to unit variance on its own."""
    lengths = [each.run.n_volumes - each.run.skipped for each in runs]
    data = np.empty((sum(lengths), region.size), np.float32)
    parts: list[_Cleaned] = []
    scales: list[float] = []
    for opened, length in zip(runs, lengths):
        part = _clean(opened, region, recipe, data[len(scales) : len(scales) + length])
        if not part.usable.any():
            raise DataError(f"{opened.scan.name}: the scan is constant in the mask. Leave it out.")
        scale = np.sqrt(
            np.einsum("mt,mt->t", part.data, part.data)[part.usable].mean() / len(part.data)
        )
        part.data[:] /= scale
        parts.append(part)
        scales += [scale] * len(part.data)
    return parts, data[: len(scales)], np.array(scales, float)


def _compact(data: Array, usable: Array) -> Array:
    """The usable columns, moved to the front so that no second copy of the scan is made."""
    if usable.all():
        return data
    columns = np.flatnonzero(usable)
    for span in spans(len(columns), max(1, 2**20 // len(data))):
        data[:, span] = data[:, columns[span]]
    return data[:, : len(columns)]


def _by_run(rows: Array, parts: list[_Cleaned]) -> list[Array]:
    return np.split(rows, np.cumsum([len(part.data) for part in parts])[:-1])


def _over_time(
    data: Array, usable: Array, recipe: Recipe, max_rank: int, magnitude: float
) -> tuple[Array, Whitening]:
    """Features are the observations. Those that were dropped keep their place, with zeros."""
    scales = np.ones(data.shape[1])
    if recipe.normalise:
        scales = np.sqrt(np.einsum("mt,mt->t", data, data) / len(data))
        data /= scales
    whitened, axes = whiten(
        data.T, recipe.order, max_rank=max_rank, magnitude=magnitude / scales.mean()
    )
    forward, backward = np.zeros((2, len(whitened), len(usable)), np.float32)
    forward[:, usable], backward[:, usable] = axes.forward / scales, axes.backward.T * scales
    return whitened, Whitening(forward, backward.T, axes.variances)


def _from_raw(forward: Array, runs: Sequence[OpenRun], parts: list[_Cleaned]) -> Array:
    pieces = [rows.T for rows in _by_run(forward.T, parts)]
    columns = []
    for opened, part, piece in zip(runs, parts, pieces):
        if part.cleaner:
            piece = part.cleaner.pull_back(piece)
        elif not part.kept_means:
            piece = piece - piece.mean(axis=1, keepdims=True)
        columns += [np.zeros((len(piece), opened.run.skipped)), piece]
    return np.hstack(columns)
