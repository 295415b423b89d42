"""jbss-cum4, on sources that are dependent across datasets but uncorrelated."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from mixtures import sources_of
from scans import run

from jbss_cli import ConvergenceWarning, DataError, Progress, compare, joint_isi, separate
from jbss_cli.algorithms import cross_cumulants
from jbss_cli.algorithms.matching import match_sources
from jbss_cli.algorithms.solve import solve
from jbss_cli.algorithms.stack import Stack
from jbss_cli.io.hdf5 import write_matrix
from jbss_cli.linalg import correlate
from jbss_cli.options import Method
from jbss_cli.reduction.budget import solving_bytes
from jbss_cli.report.methods import methods_paragraph
from jbss_cli.workers import Threads


def sharing_variance(count, size, rng, n_samples=8000):
    scales = np.sqrt(rng.exponential(size=(size, n_samples)))
    return scales * rng.standard_normal((count, size, n_samples))


def sharing_magnitude(count, size, rng, n_samples=8000):
    """Each dataset alone is Gaussian, so no ICA of it can work."""
    return rng.standard_normal((size, n_samples)) * rng.choice([-1, 1], (count, size, n_samples))


def mixed(sources, rng, artefacts=0):
    """Artefacts are stronger and sparser than the sources, and belong to one dataset each."""
    count, size, n_samples = sources.shape
    own = rng.standard_normal((count, artefacts, n_samples)) ** 3
    mixing = rng.standard_normal((count, size + artefacts, size + artefacts))
    return mixing @ np.concatenate([sources, own], axis=1), mixing[:, :, :size]


def saved(datasets):
    paths = [Path(f"sub-{index}.h5") for index in range(len(datasets))]
    for path, data in zip(paths, datasets):
        write_matrix(path, data.astype(np.float32), None)
    return paths


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("count", "size"), [(2, 3), (3, 8), (12, 4)])
@pytest.mark.parametrize("model", [sharing_variance, sharing_magnitude])
def test_separates_and_aligns_where_correlation_fails(model, count, size, seed):
    rng = np.random.default_rng(seed)
    datasets, mixing = mixed(model(count, size, rng), rng)
    found = separate(datasets, "jbss-cum4")
    assert found.converged
    assert joint_isi(found.demixing, mixing) < 0.05
    assert joint_isi(separate(datasets, "jbss-sos").demixing, mixing) > 0.2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options", [{"algo": "jbss-cum4"}, {"algo": "iva-l-sos", "init": "jbss-cum4"}]
)
def test_selects_the_shared_sources_among_stronger_artefacts(options, seed):
    rng = np.random.default_rng(seed)
    datasets, mixing = mixed(sharing_variance(4, 4, rng), rng, artefacts=4)
    assert joint_isi(separate(datasets, n_components=4, **options).demixing, mixing) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_with_more_shared_sources_than_components_all_datasets_keep_the_same(seed):
    rng = np.random.default_rng(seed)
    sources = sharing_variance(5, 6, rng)
    datasets, _ = mixed(sources, rng)
    match = np.abs(correlate(sources_of(separate(datasets, "jbss-cum4", 3), datasets), sources))
    assert match.max(axis=2).min() > 0.98
    assert (match.argmax(axis=2) == match[0].argmax(axis=1)).all()


def test_cumulants_are_those_of_the_definition():
    rng = np.random.default_rng(0)
    # Skewed, correlated and not white, so that every Gaussian term counts.
    rows = rng.standard_normal((9, 9)) @ rng.exponential(size=(9, 1500))
    data = (rows - rows.mean(axis=1, keepdims=True)).reshape(3, 3, -1)
    stack = Stack(data, 3, Threads(1), 2**20).with_covariance()
    cov = np.einsum("kit,ljt->kilj", data, data) / 1500
    tensor = (
        np.einsum("kit,kjt,lat,lbt->kijlab", *[data] * 4) / 1500
        - np.einsum("kikj,lalb->kijlab", cov, cov)
        - np.einsum("kila,kjlb->kijlab", cov, cov)
        - np.einsum("kilb,kjla->kijlab", cov, cov)
    )
    w, weights = rng.standard_normal((3, 2, 3)), rng.standard_normal((2, 3, 3))
    forms = rng.standard_normal((3, 4, 3, 3))
    forms += forms.mT
    energies = np.einsum("kijlab,kni,knj,lma,lmb->knlm", tensor, w, w, w, w)
    for found, expected in [
        (cross_cumulants.cumulant_matrices(stack), np.einsum("kinlnb->nkilb", tensor)),
        (cross_cumulants.energy_cumulants(stack, w), energies),
        (cross_cumulants.scv_cumulants(stack, w), np.einsum("knln->nkl", energies)),
        (
            cross_cumulants.weighted_cumulants(stack, w, weights),
            np.einsum("kijlab,knj,lna,lnb,nkl->kni", tensor, w, w, w, weights),
        ),
        (
            cross_cumulants.cumulants_with_others(stack, forms),
            np.einsum("kijlab,lrab,kl->krij", tensor, forms, 1 - np.eye(3)),
        ),
    ]:
        np.testing.assert_allclose(found.ravel(), expected.ravel(), atol=1e-7)


def test_matching_passes_through_neighbours_when_no_dataset_knows_all():
    rng = np.random.default_rng(0)
    labels = np.array([rng.permutation(4) for _ in range(5)])
    apart = np.abs(np.subtract.outer(range(5), range(5)))
    near = ((apart > 0) & (apart < 3))[:, None, :, None]
    affinity = near * (labels[:, :, None, None] == labels) * (1.0 + labels)
    order = match_sources(affinity)
    assert (np.take_along_axis(labels, order, axis=1) == [3, 2, 1, 0]).all()


def test_stopping_short_warns():
    rng = np.random.default_rng(0)
    datasets, _ = mixed(sharing_variance(3, 3, rng), rng)
    with pytest.warns(ConvergenceWarning, match="jbss-cum4 did not converge: after 1 "):
        assert not separate(datasets, "jbss-cum4", max_iter=1, tol=1e-12).converged


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"algo": "jbss-cum4"}, "cross-cumulant matrices (JBSS-CUM4)"),
        ({"algo": "jbss-cum4", "max_memory": "152MB"}, "cross-cumulant matrices (JBSS-CUM4)"),
        ({"algo": "iva-l-sos", "init": "jbss-cum4"}, "subspaces selected by JBSS-CUM4"),
    ],
)
def test_run_owes_nothing_to_accm(options, words):
    rng = np.random.default_rng(0)
    sources = sharing_variance(4, 3, rng)
    shared = rng.standard_normal((4, 30, 3)) @ sources
    artefacts = rng.standard_normal((4, 30, 3)) @ rng.laplace(size=sources.shape)
    datasets = shared + 2 * artefacts + 0.1 * rng.standard_normal(shared.shape)
    result = run(saved(datasets), n_components=3, **options)
    maps = np.array([result.matrix(label) for label in result.labels])
    match = np.abs(correlate(maps, sources))
    assert match.max(axis=2).min() > 0.98
    assert (match.argmax(axis=2) == match[0].argmax(axis=1)).all()
    text, _ = methods_paragraph(result.record)
    assert words in text
    assert "ACCM" not in text


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((2, 33, 200), "at most 32 components, not 33"),
        ((101, 10, 200), "at most 1,000 components × datasets, not 10 × 101. Use -n 9 or less"),
        ((1, 3, 200), "only one"),
    ],
)
def test_limits(shape, message):
    with pytest.raises(DataError, match=message):
        separate(np.random.default_rng(0).standard_normal(shape), "jbss-cum4")


@pytest.mark.parametrize("n_components", [20, None])
def test_run_refuses_before_reading(n_components):
    class Watcher(Progress):
        def on_start(self, name, steps):
            assert name != "read"

    files = saved(np.random.default_rng(0).standard_normal((51, 30, 100)))
    with pytest.raises(DataError, match="not 20 × 51"):
        run(files, algo="jbss-cum4", n_components=n_components, progress=Watcher())


@pytest.mark.parametrize(("count", "size", "order"), [(3, 12, 24), (40, 8, 8), (60, 2, 8)])
def test_the_budget_covers_what_is_allocated(count, size, order):
    data = sharing_variance(count, order, np.random.default_rng(0), 3000).astype(np.float32)
    method = Method("jbss-cum4")
    need = solving_bytes(method, count, size, order)
    solve(Stack(data[:2, :2], 2, Threads(1), need), 2, method)  # so that imports do not count
    tracemalloc.start()
    try:
        solve(Stack(data, order, Threads(1), need), size, method)
        assert need / 3 < tracemalloc.get_traced_memory()[1] < need
    finally:
        tracemalloc.stop()


def test_compare_runs_it_only_by_name():
    rng = np.random.default_rng(0)
    files = saved(mixed(sharing_variance(3, 2, rng, 2000), rng)[0])
    assert "jbss-cum4" not in [row["algorithm"] for row in compare(files, "usual")]
    assert [row["algorithm"] for row in compare(files, algos=["jbss-cum4"])] == ["jbss-cum4"]
