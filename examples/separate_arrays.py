"""Separate arrays in memory, and score three algorithms against the known mixing."""

import numpy as np

from jbss_cli import joint_isi, separate

rng = np.random.default_rng(0)
n_datasets, n_sources, n_samples = 12, 4, 10_000

# Source n of every dataset draws on the same three latent signals, each with its own weights.
latent = rng.standard_normal((n_sources, 3, n_samples))
sources = np.einsum("knr,nrt->knt", rng.standard_normal((n_datasets, n_sources, 3)), latent)
sources += rng.standard_normal(sources.shape)
sources /= sources.std(axis=2, keepdims=True)
mixing = rng.standard_normal((n_datasets, n_sources, n_sources))

for algo in ("sumcorr", "accm", "iva-g"):
    result = separate(mixing @ sources, algo=algo)
    print(f"{algo:8} joint-ISI {joint_isi(result.demixing, mixing):.3f}")
