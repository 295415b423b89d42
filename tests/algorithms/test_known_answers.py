import numpy as np
import pytest
from mixtures import separated_well, sources_of
from scans import DATA, needs_data
from scipy.signal import lfilter

from jbss_cli import DataError, joint_isi, separate
from jbss_cli.algorithms.jade import eigenmatrices
from jbss_cli.algorithms.spectrum import leading_eigenpairs
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import correlate, polar
from jbss_cli.reduction.pca import whiten
from jbss_cli.workers import Threads


@pytest.mark.parametrize("algo", ["sumcorr", "maxvar", "minvar", "ssqcor", "genvar"])
@pytest.mark.parametrize("extra", [0, 3])
def test_two_datasets_give_cca(algo, extra):
    first, second = separated_well(count=2, size=4)[0]
    second = np.vstack([second, np.random.default_rng(0).standard_normal((extra, 3000))])
    bases = [
        np.linalg.qr((each - each.mean(axis=1, keepdims=True)).T)[0] for each in (first, second)
    ]
    canonical = np.linalg.svd(bases[0].T @ bases[1], compute_uv=False)
    found = correlate(*sources_of(separate([first, second], algo), [first, second]))
    np.testing.assert_allclose(found.diagonal(), canonical, atol=1e-8)


@needs_data
def test_jade_gives_the_published_foetal_ecg_row():
    channels = np.loadtxt(DATA / "foetal_ecg.dat")[:, 1:].T
    rows = separate([channels / channels.std(axis=1, ddof=1, keepdims=True)], "jade").demixing[0]
    published = [0.58797, 0.74456, -1.91649, -0.01494, 3.35667, -0.26278, 0.78501, 0.18756]
    assert np.abs(np.vstack([rows, -rows]) - published).max(axis=1).min() < 1e-2


def test_eigenmatrices_rebuild_the_cumulant_tensor():
    z, _ = whiten(np.random.default_rng(0).exponential(size=(3, 500)), 3)
    eye = np.eye(3)
    tensor = np.einsum("it,jt,kt,lt->ijkl", z, z, z, z) / 500
    tensor -= sum(np.einsum(f"{pair}->ijkl", eye, eye) for pair in ("ij,kl", "ik,jl", "il,jk"))
    matrices = eigenmatrices(z)
    squared = np.einsum("ijab,abkl->ijkl", tensor, tensor)
    np.testing.assert_allclose(np.einsum("mij,mkl->ijkl", matrices, matrices), squared, atol=1e-9)


@pytest.mark.parametrize("size", [5, 36])
def test_jade_on_one_dataset(size):
    rng = np.random.default_rng(0)
    sources = rng.exponential(size=(size, 20_000))
    if size == 5:
        sources[:2] = rng.uniform(-1, 1, (2, 20_000)) * np.sqrt(3)
    mixing = rng.standard_normal((size, size))
    assert joint_isi(separate([mixing @ sources], "jade").demixing, [mixing]) < 0.03


@pytest.mark.parametrize("count", [1, 3])
def test_lags_separate_sources_by_their_spectra(count):
    rng = np.random.default_rng(0)
    shared = np.array(
        [
            lfilter([np.sqrt(1 - a * a)], [1, -a], rng.standard_normal(8000))
            for a in (0.9, 0.2, -0.7)
        ]
    )
    mixing = rng.standard_normal((count, 3, 3))
    datasets = mixing @ (shared + 0.3 * rng.standard_normal((count, 3, 8000)))
    assert joint_isi(separate(datasets, "jbss-sos", lags=3).demixing, mixing) < 0.03


def test_joint_isi():
    eye, swap = np.eye(2), np.array([[0.0, -3], [2, 0]])
    assert joint_isi([swap, swap], [eye, eye]) == 0
    assert joint_isi([eye, eye[::-1]], [eye, eye]) == 1
    assert joint_isi([[[1, 0.1], [0.3, 1]]], [eye]) == pytest.approx(0.2)
    assert joint_isi([[[0.5, 0.5], [0, 1], [1, 0]]], [eye]) == 0
    with pytest.raises(DataError, match="N×M"):
        joint_isi([np.ones((2, 3))], [eye])


@pytest.mark.parametrize("smallest", [1, 1e-3, 1e-6, 0])
def test_the_nearest_orthonormal_rows_of_a_stack(smallest):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.standard_normal((5, rows, 3)))[0] for rows in (3, 7))
    matrices = (left * [2, 1, smallest]) @ right.mT
    found = polar(matrices)
    np.testing.assert_allclose(found @ found.mT, np.tile(np.eye(3), (5, 1, 1)), atol=1e-8)
    np.testing.assert_allclose((found * matrices).sum(axis=(1, 2)), 3 + smallest)


def test_eigenpairs_through_few_samples_are_exact():
    data = np.random.default_rng(0).standard_normal((120, 10, 90))
    stack = Stack(data, 10, Threads(1), 10**9)
    values, vectors = leading_eigenpairs(stack, 5, 40, np.random.default_rng(0))
    covariance = stack.with_covariance().covariance
    np.testing.assert_allclose(values, np.linalg.eigvalsh(covariance)[::-1][:40])
    np.testing.assert_allclose(covariance @ vectors, vectors * values, atol=1e-9)
