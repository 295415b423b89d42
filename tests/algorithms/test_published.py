"""Step 3 of the published ACCM: which eigenvectors it may choose, and where it starts."""

import numpy as np
import pytest
from mixtures import exact, random_correlation, simulated

from jbss_cli import joint_isi, separate
from jbss_cli.algorithms.accm_published import candidates, least_similar_pairs


def test_the_noise_bulk_does_not_spoil_the_paper_model():
    scores = []
    for seed in range(3):
        datasets, mixing = simulated(
            model="paper", beta=0.1, subjects=120, n_components=8, voxel_size=6, samples=None,
            seed=seed,
        )  # fmt: skip
        scores.append(joint_isi(separate(datasets, refine=False).demixing, mixing))
    assert np.mean(scores) < 0.12


def test_candidates_come_from_both_ends_and_stop_at_the_bulk():
    # On all 8 datasets or on 2. One stray does not end the walk; the second does.
    spread = np.array([1, 1, 0, 1, 0, 1, 1, 0, 1, 0, 1, 1], bool)
    blocks = np.zeros((8, 2, len(spread)))
    blocks[:, 0, spread], blocks[:2, 0, ~spread] = 8**-0.5, 2**-0.5
    assert candidates(np.linspace(2, 0.1, 12), blocks).tolist() == [0, 1, 3, 8, 10, 11]


def test_searches_start_from_the_smallest_similarities():
    blocks = np.random.default_rng(0).standard_normal((3, 4, 12))
    similarity = np.abs(blocks.mT @ blocks).sum(axis=0)
    first, second = least_similar_pairs(blocks, 5)
    smallest = np.sort(similarity[np.triu_indices(12, 1)])[:5]
    np.testing.assert_allclose(similarity[first, second], smallest)


@pytest.mark.parametrize("seed", range(3))
def test_theorem_1_where_only_the_small_end_identifies_an_scv(seed):
    """Two SCVs have the same eigenvalues above one, so those eigenvectors are any blend."""
    rng = np.random.default_rng(seed)
    covariances = []
    for gap in (0.2, 0.35):
        # A Hadamard matrix's columns as eigenvectors give a unit diagonal.
        vectors = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]])[:, rng.permutation(4)] / 2
        covariances.append(vectors * [1.7, 1.3, 0.5 + gap, 0.5 - gap] @ vectors.T)
    datasets, mixing = exact(covariances, rng)
    assert joint_isi(separate(datasets, refine=False).demixing, mixing) < 1e-8


@pytest.mark.parametrize(("count", "size"), [(2, 2), (2, 6), (3, 5), (12, 3), (30, 4)])
def test_theorem_1_for_few_and_many_datasets(count, size):
    rng = np.random.default_rng(count)
    # At a low rank, most of an SCV's eigenvalues are one repeated value.
    shares = np.linspace(0.8, 0.4, size)
    covariances = [random_correlation(count, rng, 2, share) for share in shares]
    datasets, mixing = exact(covariances, rng)
    assert joint_isi(separate(datasets, refine=False).demixing, mixing) < 1e-8


@pytest.mark.parametrize("seed", range(3))
def test_theorem_1_where_an_scv_lies_wholly_in_what_looks_like_a_bulk(seed):
    rng = np.random.default_rng(seed)
    # Datasets that are related only in pairs give eigenvectors that lie on two each.
    paired = np.eye(12) + np.kron(np.diag(np.linspace(0.3, 0.6, 6)), [[0, 1], [1, 0]])
    strong, faint, weak = (random_correlation(12, rng, 12, share) for share in (0.9, 0.5, 0.05))
    covariances = [strong, 0.95 * paired + 0.05 * faint, weak]
    datasets, mixing = exact(covariances, rng)
    assert joint_isi(separate(datasets, refine=False).demixing, mixing) < 1e-8
