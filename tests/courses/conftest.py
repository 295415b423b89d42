from pathlib import Path

import numpy as np
import pytest

MAPS = np.random.default_rng(0).laplace(size=(8, 600)) ** 3
MAPS /= MAPS.std(axis=1, keepdims=True)


@pytest.fixture
def as_scans():
    """Saves each subject's time courses as a matrix of 600 features that they mix."""

    def save(courses, name="sub-{:02d}_bold.npy", noise=0.05):
        files = [Path(name.format(k + 1)) for k in range(len(courses))]
        for k, (path, own) in enumerate(zip(files, courses)):
            data = own @ MAPS[: own.shape[1]]
            np.save(path, 1000 + data + noise * np.random.default_rng(k).normal(size=data.shape))
        return files

    return save
