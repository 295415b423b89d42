"""One subject, from files to whitened principal components."""

from dataclasses import dataclass, replace

import numpy as np

from jbss_cli.algorithms.stack import Rows
from jbss_cli.errors import DataError
from jbss_cli.linalg import Array, spans
from jbss_cli.prepare.inputs import Run, Subject
from jbss_cli.prepare.load import Region, load
from jbss_cli.prepare.mask import has_baseline
from jbss_cli.prepare.normalise import noise_is_uneven, whiten_weighted
from jbss_cli.prepare.pca import Whitening, column_blocks, whiten


@dataclass(frozen=True)
class Recipe:
    """Everything but the subject and the region that shapes a reduction."""

    order: int
    temporal: bool = False
    fwhm: float = 0.0
    normalise: bool | None = None
    may_be_reduced: bool = False
    """The scan has no more observations than components, as square mixtures do."""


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
    """The region's features that are constant or not finite here."""
    max_rank: int
    """The rank that the data could have had."""
    total_variance: float
    kept_means: bool


@dataclass(frozen=True)
class _Cleaned:
    data: Array
    mean_image: Array
    usable: Array
    projection: Array | None
    max_rank: int
    kept_means: bool


def reduce_subject(subject: Subject, region: Region, recipe: Recipe) -> Reduced:
    if len(subject.runs) == 1:
        parts = [_clean(subject.runs[0], region, recipe, None)]
        data, scales = parts[0].data, np.ones(subject.n_kept)
    else:
        parts, data, scales = _join(subject, region, recipe)
    usable = np.logical_and.reduce([part.usable for part in parts])
    if usable.sum() < 2:
        raise DataError(f"{subject.scan.name}: the scan is constant in the mask. Leave it out.")
    data, mean_image = _compact(data, usable), parts[0].mean_image[usable]
    max_rank = sum(part.max_rank for part in parts)
    magnitude = float(np.sqrt(np.square(mean_image, dtype=float).mean())) / scales[0]
    weights, kept_means = None, parts[0].kept_means
    if recipe.temporal:
        total = _energy(data, np.ones(len(data))) / len(data)
        whitened, whitening = _over_time(data, usable, recipe, max_rank, magnitude)
        raw_forward, max_rank = whitening.forward, min(max_rank, data.shape[1])
    else:
        total = _energy(data, scales) / data.shape[1]
        normalise = recipe.normalise
        if normalise is None:
            normalise = not kept_means and noise_is_uneven(data, max_rank, magnitude)
        if normalise:
            whitened, axes, weights = whiten_weighted(data, recipe.order, max_rank, magnitude)
        else:
            whitened, axes = whiten(data, recipe.order, max_rank=max_rank, magnitude=magnitude)
        whitening = replace(
            axes, forward=axes.forward / scales, backward=axes.backward * scales[:, None]
        )
        raw_forward = _from_raw(whitening.forward, subject, parts)
        max_rank = min(max_rank, data.shape[1] - 1)
    return Reduced(
        whitened,
        mean_image[None],
        None if weights is None else weights[None],
        whitening,
        raw_forward,
        np.flatnonzero(~usable),
        max_rank,
        total,
        kept_means,
    )


def _clean(run: Run, region: Region, recipe: Recipe, out: Array | None) -> _Cleaned:
    cleaner = run.cleaner
    data = load(run.scan, region, fwhm=recipe.fwhm, first=cleaner.first, out=out)
    projection, max_rank = cleaner.projection() if cleaner.projects else (None, len(data) - 1)
    if recipe.may_be_reduced:
        usable = np.isfinite(data).all(axis=0) & (data != data[0]).any(axis=0)
        if not has_baseline(data, usable):
            return _Cleaned(data, np.zeros(region.size, np.float32), usable, None, len(data), True)
    mean_image, usable = _centre(data, projection)
    return _Cleaned(data[: len(cleaner.kept)], mean_image, usable, projection, max_rank, False)


def _centre(data: Array, projection: Array | None) -> tuple[Array, Array]:
    """Remove voxel means and clean, in place. Returns the means, and which voxels vary."""
    means, usable = np.empty(data.shape[1], np.float32), np.empty(data.shape[1], bool)
    matrix = None if projection is None else projection.astype(np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        for span in column_blocks(data):
            # Taking one volume off first is exact, so the baseline's size costs no precision.
            first = data[0, span].copy()
            block = data[:, span] - first
            residue = block.mean(axis=0)
            usable[span] = np.isfinite(residue)
            if len(unsure := np.flatnonzero(residue == 0)):
                usable[span][unsure] = block[:, unsure].any(axis=0)
            means[span] = first + residue
            if matrix is None:
                np.subtract(block, residue, out=data[:, span])
            else:
                data[: len(matrix), span] = matrix @ (block - residue)
    return means, usable


def _join(subject: Subject, region: Region, recipe: Recipe) -> tuple[list[_Cleaned], Array, Array]:
    """Runs end to end, each centred, cleaned and brought to unit variance on its own."""
    lengths = [run.scan.n_volumes - run.cleaner.first for run in subject.runs]
    data = np.empty((sum(lengths), region.size), np.float32)
    parts: list[_Cleaned] = []
    scales: list[float] = []
    for run, length in zip(subject.runs, lengths):
        part = _clean(run, region, recipe, data[len(scales) : len(scales) + length])
        if not part.usable.any():
            raise DataError(f"{run.scan.name}: the scan is constant in the mask. Leave it out.")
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


def _energy(data: Array, scales: Array) -> float:
    return float(np.einsum("mt,mt->m", data, data) @ np.square(scales))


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


def _from_raw(forward: Array, subject: Subject, parts: list[_Cleaned]) -> Array:
    pieces = np.split(forward, np.cumsum([len(part.data) for part in parts])[:-1], axis=1)
    columns = []
    for run, part, piece in zip(subject.runs, parts, pieces):
        if part.projection is not None:
            piece = piece @ part.projection
        if not part.kept_means:
            piece = piece - piece.mean(axis=1, keepdims=True)
        columns += [np.zeros((len(piece), run.cleaner.first)), piece]
    return np.hstack(columns)


def restrict(reduced: Reduced, dropped: Array, order: int) -> Reduced:
    """Leave out the samples that other subjects lack, and whiten again."""
    n_samples = reduced.whitened.shape[1] + len(reduced.dropped)
    keep = ~np.isin(np.delete(np.arange(n_samples), reduced.dropped), dropped)
    rows = reduced.whitened[:order, :].compress(keep, axis=1)
    whitened, second = whiten(rows, len(rows))
    return replace(
        reduced,
        whitened=whitened,
        mean_image=reduced.mean_image[:, :][:, keep],
        weights=None if reduced.weights is None else reduced.weights[:, :][:, keep],
        whitening=reduced.whitening.then(second),
        raw_forward=second.forward @ reduced.raw_forward[: len(rows)],
    )
