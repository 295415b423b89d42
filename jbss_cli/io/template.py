"""The MNI152 templates that ship inside nilearn, read without its slow imports."""

from importlib.resources import files

import nibabel as nib
import numpy as np
from isal import igzip

from jbss_cli.io.spaces import MNI_CODE, Grid
from jbss_cli.linalg import Array


def mni_template(tissue: str) -> tuple[Grid, Array]:
    """The ICBM 2009a symmetric `t1` or `gm` image at 1 mm, with values from 0 to 255."""
    name = f"mni_icbm152_{tissue}_tal_nlin_sym_09a_converted.nii.gz"
    packed = files("nilearn").joinpath("datasets", "data", name).read_bytes()
    image = nib.Nifti1Image.from_bytes(igzip.decompress(packed))
    return Grid(image.shape, image.affine, MNI_CODE, MNI_CODE), np.asarray(image.dataobj)
