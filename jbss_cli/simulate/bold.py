"""What a scanner gives: variable networks, artefacts and noise on a large baseline."""

import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.linalg import Array, standardise, symmetric_power
from jbss_cli.options import Simulation
from jbss_cli.simulate.maps import Canvas, brain
from jbss_cli.simulate.model import Model, Subject

_BASELINE = 1000.0
_NETWORKS = 16
_RESPONSE_SECONDS = 3.0
_EFFECT_RADIUS_MM = 15.0


def in_second_group(index: int) -> bool:
    return index % 2 == 1


def bold_model(options: Simulation, rng: np.random.Generator) -> Model:
    grid, mask, given = brain(options)
    canvas = Canvas(grid, mask)
    size = options.n_components or (_NETWORKS if given is None else len(given))
    if given is not None and size > len(given):
        raise DataError(f"{options.sources} has {len(given)} maps, so -n can be at most that.")
    networks = standardise(canvas.networks(size, rng) if given is None else given[:size])
    baseline = _BASELINE * (1 + 0.05 * np.tanh(canvas.fields(1, rng)[0]))
    coupling = rng.standard_normal((size, 3)) * 0.3
    covariance = np.eye(size) + coupling @ coupling.T
    colouring = symmetric_power(covariance, 0.5)
    region = _quiet_region(canvas, networks)

    def draw(index: int, rng: np.random.Generator) -> Subject:
        maps = canvas.displace(networks, 1.0, rng)
        maps *= 1 + 0.3 * canvas.fields(size, rng)
        maps = standardise(maps) + 0.4 * canvas.fields(size, rng)
        courses = _time_courses(size + options.artefacts, options, rng)
        courses[:size] = standardise(colouring @ courses[:size])
        courses *= rng.uniform(0.5, 1.5, (len(courses), 1))
        if in_second_group(index):
            maps[0, region] += options.group_effect
        artefacts = standardise(canvas.fields(options.artefacts, rng) ** 3)
        data = rng.standard_normal((options.volumes, len(baseline)), np.float32)
        data *= options.noise
        data += courses.T.astype(np.float32) @ np.concatenate([maps, artefacts])
        data += baseline
        return Subject(data, courses[:size].T * maps.std(axis=1), standardise(maps))

    record = {"maps": "synthetic" if given is None else "given"}
    if options.group_effect:
        record["effect_centre_mm"] = canvas.millimetres[:, region].mean(axis=1).tolist()
    return Model(grid, mask, draw, record, options.tr)


def _quiet_region(canvas: Canvas, networks: Array) -> Array:
    """A ball that no network claims, for the patients' first network to spread into.

    At a network's peak, subjects' gains and displacements would drown any plausible effect.
    """
    places, claimed = canvas.millimetres, np.square(networks).sum(axis=0)
    centres = places.T[:: max(1, len(claimed) // 100), :, None]
    balls = [np.linalg.norm(places - centre, axis=0) <= _EFFECT_RADIUS_MM for centre in centres]
    inner = sorted(balls, key=np.count_nonzero)[len(balls) // 2 :]
    return min(inner, key=lambda ball: claimed[ball].mean())


def _time_courses(count: int, options: Simulation, rng: np.random.Generator) -> Array:
    from scipy.ndimage import gaussian_filter1d

    white = rng.standard_normal((count, options.volumes))
    return standardise(gaussian_filter1d(white, _RESPONSE_SECONDS / options.tr, axis=1))
