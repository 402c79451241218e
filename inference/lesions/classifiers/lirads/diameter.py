"""A lesion's diameter along its principal axis."""

import numpy as np
from scipy import ndimage

from inference.imaging.masks import largest_part

STEP_VOXELS = 0.1


def principal_diameter_mm(mask: np.ndarray, voxel_mm: float) -> float:
    """The length of the mask's largest part, along its major axis through the centroid."""
    if not mask.any():
        return 0.0
    mask = largest_part(mask)
    voxels = np.argwhere(mask)
    centroid = voxels.mean(0)
    axis = np.linalg.eigh((voxels - centroid).T @ (voxels - centroid)).eigenvectors[:, -1]
    reach = float(np.linalg.norm(mask.shape))
    along = np.arange(-reach, reach, STEP_VOXELS)
    line = centroid[:, None] + axis[:, None] * along
    inside = along[ndimage.map_coordinates(mask.astype(np.float32), line, order=1, mode="grid-constant") >= 0.5]
    return float(np.ptp(inside) + STEP_VOXELS) * voxel_mm if len(inside) else 0.0
