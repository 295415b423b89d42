import numpy as np
import pytest
from mixtures import exact, random_correlation, simulated, sources_of
from scans import recovery, run
from scipy.ndimage import gaussian_filter1d

from jbss_cli import joint_isi, separate
from jbss_cli.algorithms import accm
from jbss_cli.linalg import correlate, standardise


def misplaced(found, mixing):
    """The largest entry of demixing × mixing away from one signed permutation."""
    gain = np.abs(np.array(found.demixing) @ mixing)
    return np.abs(gain - (gain[0] > 0.5)).max()


def group_sources(found, datasets):
    return (np.array(found.demixing) @ datasets).mean(axis=0)


@pytest.mark.parametrize("seed", range(5))
def test_theorem_1(seed):
    rng = np.random.default_rng(seed)
    datasets, mixing = exact([random_correlation(5, rng, rank=5) for _ in range(4)], rng)
    assert misplaced(separate(datasets, refine=False), mixing) < 1e-8


def test_theorem_1_where_the_leading_eigenvectors_miss_an_scv():
    rng = np.random.default_rng(0)
    covariances = [random_correlation(8, rng, 2, 0.9), random_correlation(8, rng, 2, 0.8)]
    covariances.append(random_correlation(8, rng, 8, 0.3))
    values = np.linalg.eigvalsh(covariances)
    assert values[2].max() < np.sort(values, axis=None)[-3]
    datasets, mixing = exact(covariances, rng)
    assert misplaced(separate(datasets, refine=False), mixing) < 1e-8
    assert joint_isi(separate(datasets, "sumcorr").demixing, mixing) > 0.05


def test_refining_beats_the_published_steps_on_the_paper_model():
    datasets, mixing = simulated(
        model="paper", subjects=30, n_components=6, voxel_size=6, samples=None
    )
    refined, published = (
        joint_isi(separate(datasets, refine=r).demixing, mixing) for r in (True, False)
    )
    assert refined < 0.05 < published


def test_few_datasets_of_high_rank():
    scores = []
    for seed in range(3):
        datasets, mixing = simulated(subjects=10, rank=10, gamma=0.4, samples=10_000, seed=seed)
        scores.append(joint_isi(separate(datasets).demixing, mixing))
    assert np.mean(scores) < 0.1


def test_jade_undoes_the_blend_of_alike_scvs():
    rng = np.random.default_rng(0)
    sources = rng.standard_normal((5, 5000)) ** 3 / 4 + 0.5 * rng.standard_normal((6, 5, 5000))
    mixing = rng.standard_normal((6, 5, 5))
    found = separate(mixing @ sources)
    assert found.details["start"] == "jade"
    assert joint_isi(found.demixing, mixing) < 0.04


@pytest.mark.parametrize(("rank", "size", "bound"), [(1, 4, 0.03), (3, 4, 0.03), (1, 20, 0.1)])
def test_jade_has_nothing_to_add_on_gaussian_sources(rank, size, bound):
    datasets, mixing = simulated(rank=rank, n_components=size, samples=10_000)
    found = separate(datasets)
    assert found.details["start"] != "jade"
    assert joint_isi(found.demixing, mixing) < bound


def test_a_slightly_sparser_blend_does_not_beat_real_second_modes():
    """The true sources are a turn of sparser ones, which JADE finds instead."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        sparse = rng.laplace(size=(2, 8000)) * [[0.75], [0.65]]
        shared = [[np.cos(0.3), np.sin(0.3)], [-np.sin(0.3), np.cos(0.3)]] @ sparse
        second = rng.choice([-1, 1], (12, 2, 1)) * rng.standard_normal((2, 8000))
        sources = shared + 0.5 * second + 0.5 * rng.standard_normal((12, 2, 8000))
        mixing = rng.standard_normal((12, 2, 2))
        assert joint_isi(separate(mixing @ sources).demixing, mixing) < 0.045


def test_the_jade_start_is_not_swept_back_to_a_blend(files, cohort):
    found = run(files, n_components=6)
    assert found.summary["details"]["start"] == "jade"
    assert recovery(found.group_maps, cohort) > 0.95


def test_no_cliff_as_a_site_effect_grows():
    """Every network has a second mode of its own, in which two sites differ."""
    rng = np.random.default_rng(0)
    networks, patterns = rng.standard_normal((6, 6000)) ** 3 / 4, rng.standard_normal((2, 6, 6000))
    noise, mixing = 0.5 * rng.standard_normal((12, 6, 6000)), rng.standard_normal((12, 6, 6))
    for effect in (0, 0.4, 0.6, 0.8, 1, 1.2):
        datasets = mixing @ (networks + effect * np.tile(patterns, (6, 1, 1)) + noise)
        ours, plain = (joint_isi(separate(datasets, a).demixing, mixing) for a in ("accm", "jade"))
        assert ours < plain + 0.005


def test_two_stages_keep_a_network_that_is_weaker_than_artefacts():
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((2, 3000))
    datasets = [
        np.vstack([shared * [[1], [0.5]], 3 * rng.standard_normal((2, 3000))]) for _ in range(4)
    ]
    datasets = [each + 0.1 * rng.standard_normal(each.shape) for each in datasets]
    for refine, is_found in ((True, True), (False, False)):
        sources = sources_of(separate(datasets, n_components=2, refine=refine), datasets)
        assert (np.abs(correlate(shared, sources[0])).max(axis=1).min() > 0.9) == is_found


def test_subspace_iteration_on_many_datasets_is_accurate_and_blind_to_order():
    datasets, mixing = simulated(subjects=300, samples=3000)
    found = separate(datasets)
    assert joint_isi(found.demixing, mixing) < 0.02
    backward = sources_of(separate(datasets[::-1]), datasets[::-1])[::-1]
    assert (sources_of(found, datasets) * backward).mean(axis=2).min() > 0.999


@pytest.mark.parametrize(("count", "n_samples"), [(30, 200), (30, 400), (100, 400), (100, 800)])
def test_few_samples_do_not_turn_strong_components_into_noise(count, n_samples):
    """As in parcels or time points, where the stacked dimensions outnumber the samples."""
    rng = np.random.default_rng(7)
    shared = rng.standard_normal((8, n_samples))
    own = np.linspace(1.5, 0.5, 8)[:, None] * shared + rng.standard_normal((count, 8, n_samples))
    noise = 0.3 * rng.standard_normal((count, 40, n_samples))
    datasets = rng.standard_normal((count, 40, 8)) @ own + noise
    found = separate(datasets, n_components=8)
    group = group_sources(found, datasets)
    assert np.abs(np.corrcoef(shared, group)[:8, 8:]).max(axis=1).mean() > 0.8
    assert found.shared_variance[0] > 0.6


@pytest.mark.parametrize("noise_counts_as_signal", [False, True])
def test_sweeps_do_not_trade_clear_components_for_noise(monkeypatch, noise_counts_as_signal):
    """Strong components in few parcels. The weights prevent it, and so does the score alone."""
    if noise_counts_as_signal:
        monkeypatch.setattr(accm, "_weights", lambda values, _: np.ones(len(values)))
    rng = np.random.default_rng(0)
    shared = standardise(rng.laplace(size=(20, 116)))
    own = shared + np.linspace(0.2, 1.2, 20)[:, None] * rng.standard_normal((40, 20, 116))
    datasets = rng.standard_normal((40, 100, 20)) @ standardise(own)
    datasets += rng.standard_normal(datasets.shape)
    found = separate(datasets, n_components=20)
    basis = np.linalg.qr(standardise(group_sources(found, datasets)).T)[0]
    assert np.square(shared @ basis).sum() / shared.size > 0.9
    assert found.stop_reason == ("fixed steps" if noise_counts_as_signal else "tolerance")


@pytest.mark.parametrize("kind", ["smooth", "uneven"])
def test_noise_of_few_dimensions_does_not_displace_networks(kind):
    """Among many subjects it is very dependent, although no two of them correlate much."""
    rng = np.random.default_rng(1)
    shared, noise = standardise(rng.laplace(size=(3, 400))), rng.standard_normal((200, 30, 400))
    if kind == "smooth":
        noise = gaussian_filter1d(noise, 3)
    else:
        noise *= rng.lognormal(0, 0.7, 400)
    own = standardise(shared + rng.standard_normal((200, 3, 400)))
    datasets = rng.standard_normal((200, 30, 3)) @ own + standardise(noise)
    found = separate(datasets, n_components=3)
    group = group_sources(found, datasets)
    assert np.abs(correlate(shared, group)).max(axis=1).min() > 0.8
    assert found.details["confined"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("size", [12, 20])
def test_a_shared_response_is_not_cut_into_bumps(size, seed):
    """Time courses: a few smooth samples, of which some blends always look sparse."""
    rng = np.random.default_rng(seed)
    blocks = standardise(gaussian_filter1d(np.arange(120) // 10 % 2 * 1.0, 1))
    noise = standardise(gaussian_filter1d(rng.standard_normal((12, 80, 120)), 1.5))
    datasets = rng.standard_normal((12, 80, 1)) * blocks + noise
    datasets += 0.3 * rng.standard_normal(datasets.shape)
    found = group_sources(separate(datasets, n_components=size), datasets)
    assert np.abs(correlate(blocks[None], found)).max() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_good_start_is_not_judged_only_after_noise_has_spoilt_it(seed):
    """Smooth Gaussian sources, which only their unequal agreement tells apart."""
    rng = np.random.default_rng(seed)

    def smooth(*shape, width):
        return standardise(gaussian_filter1d(rng.standard_normal((*shape, 400)), width))

    shared = smooth(8, width=2)
    sources = standardise(shared + np.linspace(0.3, 1.4, 8)[:, None] * smooth(40, 8, width=2))
    datasets = rng.standard_normal((40, 60, 8)) @ sources + smooth(40, 60, width=1)
    found = group_sources(separate(datasets, n_components=8), datasets)
    assert np.abs(correlate(shared, found)).max(axis=1).mean() > 0.8


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_samples", "own"), [(400, 0.7), (400, 0.02), (1000, 0.02)])
def test_alike_sources_are_not_blended_when_n_is_too_high(n_samples, own, seed):
    """Correlations cannot tell them apart, and JADE on all N lets the noise in."""
    rng = np.random.default_rng(seed)
    shared = standardise(rng.laplace(size=(5, n_samples)))
    sources = shared + own * rng.standard_normal((30, 5, n_samples))
    datasets = rng.standard_normal((30, 60, 5)) @ sources + rng.standard_normal((30, 60, n_samples))
    found = separate(datasets, n_components=20)
    assert np.abs(correlate(shared, group_sources(found, datasets))).max(axis=1).mean() > 0.95
