"""Predict who is a patient from connectivity, with the networks learnt inside each fold."""

import nibabel as nib
import numpy as np
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from jbss_cli import JBSS

rng = np.random.default_rng(0)
voxels = np.moveaxis(np.indices((16, 16, 8)), 0, -1)
centres = [(4, 4, 4), (11, 4, 3), (4, 11, 3), (11, 11, 4)]
networks = np.stack([np.exp(-np.square(voxels - each).sum(axis=-1) / 6) for each in centres], -1)


def simulate(is_patient):
    """A scan of 100 volumes. In patients, the first two networks are coupled."""
    courses = rng.standard_normal((4, 100))
    if is_patient:
        courses[1] = 0.6 * courses[0] + 0.8 * courses[1]
    own = networks + 0.03 * rng.standard_normal(networks.shape)
    data = 1000 + 10 * own @ courses + 2 * rng.standard_normal((16, 16, 8, 100))
    return nib.Nifti1Image(data.astype(np.float32), np.diag([4, 4, 4, 1]))


patients = np.arange(24) % 2
images = [simulate(each) for each in patients]

pipeline = make_pipeline(
    JBSS(n_components=4), ConnectivityMeasure(kind="correlation", vectorize=True), RidgeClassifier()
)
accuracy = cross_val_score(pipeline, images, patients, cv=4, error_score="raise").mean()
print(f"Accuracy on held-out subjects: {accuracy:.2f} (chance is 0.50)")
assert accuracy > 0.85
