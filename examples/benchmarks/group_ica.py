"""The usual alternative: group ICA, and dual regression for each subject."""

from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn.decomposition import CanICA
from picard import picard


def masked(path: Path, mask: Path) -> np.ndarray:
    return nib.load(path).get_fdata(dtype="float32")[nib.load(mask).get_fdata() > 0].T


def canica(files: list[Path], mask: Path, size: int) -> np.ndarray:
    """With nilearn's defaults, which smooth by 6 mm and threshold the maps."""
    model = CanICA(
        mask=mask, n_components=size, n_init=1, random_state=0, standardize="zscore_sample"
    )
    return model.fit(files).components_


def infomax(files: list[Path], mask: Path, size: int) -> np.ndarray:
    """Two stages of PCA as in GIFT, then Infomax's solution as Picard finds it."""
    reduced = np.vstack([_whitened(_centred(masked(path, mask)), 3 * size // 2) for path in files])
    return picard(_whitened(reduced, size).astype(float), ortho=False, random_state=0)[2]


def dual_regression(group: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A subject's maps and time courses."""
    data = _centred(data)
    courses = data @ np.linalg.pinv(group - group.mean(axis=1, keepdims=True))
    return np.linalg.pinv(courses) @ data, courses


def _centred(data: np.ndarray) -> np.ndarray:
    data = data - data.mean(axis=0)
    return data - data.mean(axis=1, keepdims=True)


def _whitened(data: np.ndarray, size: int) -> np.ndarray:
    values, vectors = np.linalg.eigh(data @ data.T)
    return (vectors[:, -size:] / np.sqrt(values[-size:])).T @ data
