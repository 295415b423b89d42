"""A task study: find the network that follows a task, and test its response between groups."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.glm.first_level import compute_regressor

import jbss_cli

TR, VOLUMES = 2.0, 120

rng = np.random.default_rng(0)
voxels = np.moveaxis(np.indices((16, 16, 8)), 0, -1)
centres = [(4, 4, 4), (11, 4, 3), (4, 11, 3), (11, 11, 4)]
networks = np.stack([np.exp(-np.square(voxels - each).sum(axis=-1) / 6) for each in centres], -1)
people = pd.DataFrame({"participant_id": range(1, 17), "group": ["control", "expert"] * 8})

# Simulated scans and BIDS events. One network responds to faces, and more so in experts.
(study := Path("task_study")).mkdir(exist_ok=True)
for number, group in people.to_numpy():
    shown = rng.permutation(["face", "house"] * 4)
    events = pd.DataFrame({"onset": 10 + 28 * np.arange(8), "duration": 12, "trial_type": shown})
    faces = events[shown == "face"].assign(trial_type=1).to_numpy().T
    response = compute_regressor(faces, "glover", TR * np.arange(VOLUMES))[0][:, 0]
    courses = rng.standard_normal((4, VOLUMES))
    courses[0] += (4 if group == "expert" else 2) * response
    data = 1000 + 10 * networks @ courses + 2 * rng.standard_normal((16, 16, 8, VOLUMES))
    image = nib.Nifti1Image(data.astype(np.float32), np.diag([4, 4, 4, 1]))
    image.to_filename(study / f"sub-{number:02d}_task-faces_bold.nii.gz")
    events.to_csv(study / f"sub-{number:02d}_task-faces_events.tsv", sep="\t", index=False)

scans = sorted(study.glob("*_bold.nii.gz"))
result = jbss_cli.run(
    scans, study / "networks", n_components=4, tr=TR, detrend=True, overwrite=True
)
best = jbss_cli.task(result, study / "task", contrast="face - house", overwrite=True)["components"][
    0
]
print(f"{best['component']} follows the task, with an R² of {best['r_squared']:.2f}")

tested = jbss_cli.group_stats(
    result,
    study / "groups",
    participants=people,
    contrast="group",
    features=study / "task" / "features.tsv",
    overwrite=True,
)
differing = [row["feature"] for row in tested["features"] if row["p_fwe"] <= 0.05]
print("The groups differ in:", ", ".join(differing))
assert f"{best['component']}:face - house" in differing
