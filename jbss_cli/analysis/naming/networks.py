"""Templates of the known networks, from the 300 nodes of Seitzman et al. that nilearn ships."""

from importlib.resources import files

import numpy as np

from jbss_cli.analysis.naming.verdict import LEAD, STRONG, Match
from jbss_cli.linalg import Array, correlate

_SIGMA_MM = 9.0
_CORTICAL = {
    "visual": ("Visual",),
    "sensorimotor": ("SomatomotorDorsal",),
    "lateral sensorimotor": ("SomatomotorLateral",),
    "auditory": ("Auditory",),
    "default mode": ("DefaultMode", "ParietoMedial"),
    "frontoparietal": ("FrontoParietal",),
    "dorsal attention": ("DorsalAttention",),
    "salience": ("Salience", "CinguloOpercular"),
    "language": ("VentralAttention",),
}
_DEEP = {"medial temporal": (3, 4), "basal ganglia": (5,), "thalamus": (6,), "cerebellum": (7,)}
"""By the nodes' anatomical codes, since these come apart from their cortical networks."""
_GOOD, _GOOD_IF_DEEP = 0.4, 0.6
"""One compact structure correlates with whatever lies beside it, so it needs more."""
_ONE_SIDED = 0.8


def match_networks(
    maps: Array, shares: Array, places: Array, inside: Array, *, has_depths: bool
) -> list[Match]:
    """N×T maps over 3×T MNI coordinates. Only samples `inside` the brain are compared.

    Without `has_depths` the samples are cortex alone, whose medial wall lies beside the thalamus.
    """
    names, templates = _templates(places[:, inside])
    similarity = correlate(np.maximum(maps[:, inside], 0), templates)
    families = np.array([name.split()[-1] for name in names])
    has_sides = 1 - _ONE_SIDED < np.mean(places[0] < 0) < _ONE_SIDED
    lefts, rights, matches = shares @ (places[0] < 0), shares @ (places[0] > 0), []
    for row, left, right in zip(similarity, lefts, rights):
        name, r = names[row.argmax()], float(row.max())
        is_clear = r >= STRONG or r - row[families != families[row.argmax()]].max() >= LEAD
        is_good = bool(is_clear and r >= (_GOOD_IF_DEEP if name in _DEEP else _GOOD))
        is_good &= has_depths or name not in _DEEP or name == "medial temporal"
        why = Match.shortfall
        if r >= _GOOD and not is_good:
            why = "matches two networks alike" if not is_clear else f"may only border on the {name}"
        if has_sides and max(left, right) >= _ONE_SIDED:
            name = f"{'left' if left > right else 'right'} {name}"
        matches.append(Match(name, r, is_good, shortfall=why))
    return matches


def _templates(places: Array) -> tuple[list[str], Array]:
    """A network has several: the whole, the parts that it often splits into, and their sides."""
    data = files("nilearn").joinpath("datasets", "data")
    table, codes = (
        data.joinpath(f"seitzman_2018_ROIs_{name}.txt").read_text().splitlines()[1:]
        for name in ("300inVol_MNI_allInfo", "anatomicalLabels")
    )
    nodes, network = np.loadtxt(table, "f4", usecols=(0, 1, 2)), np.loadtxt(table, str, usecols=5)
    anatomy, (x, y, _) = np.loadtxt(codes), nodes.T
    members = {name: np.isin(network, own) & (anatomy < 3) for name, own in _CORTICAL.items()}
    members |= {name: np.isin(anatomy, own) for name, own in _DEEP.items()}
    parts = [
        *members.items(),
        ("anterior default mode", members["default mode"] & (y > 10)),
        ("posterior default mode", members["default mode"] & (y < -35)),
        ("frontoparietal", members["frontoparietal"] & (y > 0)),
        ("visual", members["visual"] & (abs(x) < 22)),
        ("visual", members["visual"] & (abs(x) > 22)),
        ("visual", members["visual"] & (y < -85)),
        ("sensorimotor", members["sensorimotor"] & (abs(x) < 25)),
        ("sensorimotor", members["sensorimotor"] & (abs(x) > 25)),
    ]
    sided = [(name, own & side) for name, own in parts for side in (True, x < 0, x > 0)]

    places = places.astype(np.float32)
    blobs = (
        nodes @ places
        - np.square(places).sum(axis=0) / 2
        - np.square(nodes).sum(axis=1)[:, None] / 2
    )
    blobs = np.exp(np.maximum(blobs / _SIGMA_MM**2, -20))
    # Nodes are denser in some places than in others, which says nothing about a network.
    maps = np.tanh(np.array([own for _, own in sided], np.float32) @ blobs)
    return [name for name, _ in sided], maps
