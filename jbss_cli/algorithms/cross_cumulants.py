"""Fourth-order cumulants with two indices in each of two datasets, never as a whole tensor.

These are the ones that survive when sources are uncorrelated and share only their variance.
Each is a moment, from one pass over a stack, less its Gaussian part, from the stack's covariance.
x_k is dataset k, y_kn its source n, and `demixing` is K×N×P.
"""

from functools import partial

import numpy as np

from jbss_cli.algorithms.scv import dataset_spans, transform_blocks, weighted_cross_covariances
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, spans

SAMPLES_AT_ONCE = 512


def cumulant_matrices(stack: Stack) -> Array:
    """N×KN×KN: entry (i, j) of block (k, l) of matrix n is cum(x_ki, x_kn, x_ln, x_lj)."""
    count, size = stack.n_datasets, stack.n_dims
    matrices = stack.mean(_product_grams, size * stack.size**2 * stack.dtype.itemsize)
    blocks = stack.covariance.reshape(count, size, count, size)
    for n, matrix in enumerate(matrices.reshape(size, *blocks.shape)):
        with_n = blocks[..., n]
        own = np.einsum("kik->ki", with_n)
        matrix -= np.multiply.outer(own, own)
        matrix -= np.einsum("kil,ljk->kilj", with_n, with_n)
        matrix -= blocks * with_n[:, n, None, :, None]
    return matrices


def energy_cumulants(stack: Stack, demixing: Array) -> Array:
    """K×N×K×N: cum(y_kn, y_kn, y_lm, y_lm)."""
    count, size, _ = demixing.shape
    demixing = demixing.astype(stack.dtype)
    covariance = transform_blocks(stack.covariance, demixing)
    cumulants = stack.mean(partial(_energy_gram, demixing), covariance.nbytes)
    cumulants -= np.outer(covariance.diagonal(), covariance.diagonal())
    cumulants -= 2 * np.square(covariance)
    return cumulants.reshape(count, size, count, size)


def scv_cumulants(stack: Stack, demixing: Array) -> Array:
    """N×K×K: cum(y_kn, y_kn, y_ln, y_ln)."""
    covariances = stack.scv_covariances(demixing)
    variances = np.einsum("nkk->nk", covariances)
    task = partial(_scv_energy_grams, demixing.astype(stack.dtype))
    moments = stack.mean(task, covariances.nbytes)
    return moments - variances[:, :, None] * variances[:, None] - 2 * np.square(covariances)


def weighted_cumulants(stack: Stack, demixing: Array, weights: Array) -> Array:
    """Σ_l weights[n, k, l] · cum(x_k, y_kn, y_ln, y_ln), as K×N×P."""
    demixing, weights = demixing.astype(stack.dtype), weights.astype(stack.dtype)
    covariances = stack.scv_covariances(demixing)
    gaussian = 2 * weights * covariances
    np.einsum("nkk->nk", gaussian)[:] += np.einsum("nkl,nll->nk", weights, covariances)
    moments = stack.mean(partial(_weighted_moments, demixing, weights))
    return moments - weighted_cross_covariances(stack.covariance, demixing, gaussian)


def cumulants_with_others(stack: Stack, forms: Array) -> Array:
    """Σ_{l≠k} Σ_ab cum(x_ki, x_kj, x_la, x_lb) forms[l, r, a, b], for symmetric K×r×P×P forms."""
    count, _, n_dims, _ = forms.shape
    forms = forms.astype(stack.dtype, copy=False)
    rows, columns = np.triu_indices(n_dims)
    packed = forms[..., rows, columns] * np.where(rows == columns, 1, 2).astype(stack.dtype)
    result = np.empty_like(forms)
    result[..., rows, columns] = result[..., columns, rows] = stack.mean(
        partial(_moments_with_others, packed), 2 * packed.nbytes
    )
    blocks = stack.covariance.reshape(count, n_dims, count, n_dims).swapaxes(1, 2)
    means = np.einsum("kkij,krij->kr", blocks, forms)
    for k, row in enumerate(blocks):
        result[k] -= np.multiply.outer(means.sum(axis=0) - means[k], row[k])
        across = row * (np.arange(count) != k)[:, None, None]
        half = (forms.reshape(count, -1, n_dims) @ across.mT).reshape(forms.shape)
        result[k] -= 2 * np.tensordot(half, across, ([0, 2], [0, 2]))
    return result


def _product_grams(block: Array) -> Array:
    count, size, _ = block.shape
    grams = np.empty((size, count * size, count * size), block.dtype)
    for n, gram in enumerate(grams):
        products = (block * block[:, n, None]).reshape(count * size, -1)
        np.matmul(products, products.T, out=gram)
    return grams


def _energy_gram(demixing: Array, block: Array) -> Array:
    energies = np.square(demixing @ block).reshape(-1, block.shape[2])
    return energies @ energies.T


def _scv_energy_grams(demixing: Array, block: Array) -> Array:
    energies = np.square(demixing @ block).swapaxes(0, 1)
    return energies @ energies.mT


def _weighted_moments(demixing: Array, weights: Array, block: Array) -> Array:
    sources = demixing @ block
    for scv, own in zip(sources.swapaxes(0, 1), weights):
        scv *= own @ np.square(scv)
    return sources @ block.mT


def _moments_with_others(packed: Array, block: Array) -> Array:
    rows, columns = np.triu_indices(block.shape[1])
    runs = dataset_spans(len(block), len(rows) * SAMPLES_AT_ONCE)
    moments = np.zeros_like(packed)
    for span in spans(block.shape[2], SAMPLES_AT_ONCE):
        part = block[:, :, span]
        values = np.empty((*packed.shape[:2], part.shape[2]), block.dtype)
        # The products of pairs are P/2 times the data, so they are made twice and not kept.
        for run in runs:
            values[run] = packed[run] @ (part[run, rows] * part[run, columns])
        total = values.sum(axis=0)
        for run in runs:
            moments[run] += (total - values[run]) @ (part[run, rows] * part[run, columns]).mT
    return moments
