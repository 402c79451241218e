"""Reads a cohort's NIfTI files into the orientation of DICOM volumes (LPS)."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.training.prepared import SIMULATION_NOTE
from inference.training.reader import UnreadableCaseError


def is_nifti(path: Path) -> bool:
    """Whether the file is named as a NIfTI file is."""
    return path.name.lower().endswith((".nii", ".nii.gz"))


def read_volume(path: Path, modality: Modality) -> tuple[Volume, bool]:
    """Returns the volume, and whether this project simulated it."""
    image, description = _image(path)
    volume = Volume(modality, Grid.of(image), lambda: sitk.GetArrayViewFromImage(image).astype(np.float32))
    return volume, description == SIMULATION_NOTE


def read_labels(path: Path) -> tuple[np.ndarray, Grid]:
    """Returns a mask's whole numbers and its grid."""
    image = _image(path)[0]
    values = sitk.GetArrayFromImage(image)
    labels = values.astype(np.uint16)
    if not np.array_equal(labels, values):
        raise UnreadableCaseError(f"{path.name} holds values that are not whole numbers from 0 up.")
    return labels, Grid.of(image)


def _image(path: Path) -> tuple[sitk.Image, str]:
    try:
        image = sitk.ReadImage(path)
    except RuntimeError as error:
        raise UnreadableCaseError(f"{path.name} is damaged, or is no NIfTI image.") from error
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise UnreadableCaseError(f"{path.name} is not a single 3D volume. Give each pass its own file.")
    return sitk.DICOMOrient(image, "LPS"), image.GetMetaData("descrip") if image.HasMetaDataKey("descrip") else ""
