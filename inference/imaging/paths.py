"""Distances along winding paths."""

import numpy as np
import SimpleITK as sitk

from inference.imaging.grid import Grid

UNREACHED = 1e4


def travel_times(speed: np.ndarray, start: np.ndarray, grid: Grid, most: float = UNREACHED) -> np.ndarray:
    """From the mask `start` to each voxel, by the quickest way. At a speed of 1 they are millimetres.

    A voxel of speed 0 cannot be crossed. One that takes longer than `most` gets `most`.
    """
    marching = sitk.FastMarchingImageFilter()
    marching.SetTrialPoints(np.argwhere(start)[:, ::-1].tolist())
    marching.SetStoppingValue(most)
    times = marching.Execute(grid.image(speed.astype(np.float32).clip(min=1e-3 / most)))
    return np.asarray(np.minimum(sitk.GetArrayViewFromImage(times), most), np.float32)
