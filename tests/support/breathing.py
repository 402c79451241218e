"""Known breathing-like deformations, and the error that a registration leaves of them."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from inference.domain.organs import Organs
from inference.domain.structures import Structure
from inference.imaging.grid import Grid
from inference.imaging.resampling import resample, resample_labels


def liver_points(organs, count=1500):
    voxels = np.argwhere(organs.labels == Structure.LIVER)
    return organs.grid.to_patient(voxels[np.random.default_rng(0).choice(len(voxels), count)])


def breath(organs, largest_mm, rng):
    """A descent that is deepest at the dome and the back, a slight turn, and random smooth bulges."""
    grid = organs.grid.with_spacing((8.0, 8.0, 8.0))
    liver = liver_points(organs)
    offsets = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) - liver.mean(0)
    depth = 0.7 + 0.3 * np.tanh((offsets[..., 2] + 0.5 * offsets[..., 1]) / 80)
    field = rng.choice([-1, 1]) * depth[..., None] * np.array([0.1, 0.3, 1.0])
    field += np.cross(rng.normal(0, 0.001, 3), offsets)
    bulges = ndimage.gaussian_filter(rng.normal(size=field.shape), (4, 4, 4, 0), mode="wrap")
    field += 0.12 * bulges / bulges.std()
    in_liver = field[tuple(np.rint(grid.to_index(liver)).astype(int).clip(0, np.array(grid.shape) - 1).T)]
    return sitk.DisplacementFieldTransform(grid.image(field * largest_mm / np.linalg.norm(in_liver, axis=1).max()))


def deformed(organs, transform):
    """A fixed volume whose true transform to `organs` is the given one."""
    grid = organs.grid
    values = resample(organs.values, grid, grid, transform=transform, outside=float(organs.values.min()))
    return Organs(grid, resample_labels(organs.labels, grid, grid, transform=transform), values)


def misdrawn(organs, rng, error_mm=2.5):
    """The same volume with outlines as wrong as a network's, so that they cannot give the answer away."""
    grid = organs.grid.with_spacing((8.0, 8.0, 8.0))
    field = ndimage.gaussian_filter(rng.normal(size=(*grid.shape, 3)), (1.5, 1.5, 1.5, 0))
    wobble = sitk.DisplacementFieldTransform(grid.image(field * error_mm / field.std()))
    return Organs(
        organs.grid, resample_labels(organs.labels, organs.grid, organs.grid, transform=wobble), organs.values
    )


def errors_mm(points, found, truth):
    return np.array([np.linalg.norm(np.subtract(found.TransformPoint(p), truth.TransformPoint(p))) for p in points])


def liver_dice(fixed, moving, transform):
    """Where both volumes reach."""
    theirs = resample(
        (moving.labels == Structure.LIVER).astype(np.float32), moving.grid, fixed.grid, transform=transform
    )
    ours, theirs = (fixed.labels == Structure.LIVER)[np.isfinite(theirs)], theirs[np.isfinite(theirs)] > 0.5
    return 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())


def read_organs(image_path, label_path, structures):
    """A real scan with its published outlines, on the organ network's grid."""
    image = sitk.ReadImage(image_path, sitk.sitkFloat32)
    source = Grid.of(image)
    published = sitk.GetArrayFromImage(sitk.ReadImage(label_path))
    labels = np.zeros(published.shape, np.uint8)
    for number, structure in structures.items():
        labels[published == number] = structure
    grid = source.with_spacing((4.0, 2.0, 2.0))
    return Organs(grid, resample_labels(labels, source, grid), resample(sitk.GetArrayFromImage(image), source, grid))


def ct_pair(folder, rng):
    """A portal CT, and the same with nine tenths of its enhancement gone, a bright aorta and fresh noise."""
    numbers = {6: Structure.LIVER, 1: Structure.SPLEEN, 8: Structure.AORTA, 9: Structure.VENA_CAVA}
    portal = read_organs(folder / "image.nii.gz", folder / "label.nii.gz", numbers)
    values = np.where(portal.values > 40, 40 + (portal.values - 40) / 10, portal.values)
    values += 250 * (portal.labels == Structure.AORTA) + rng.normal(0, 10, values.shape)
    return portal, Organs(portal.grid, portal.labels, values.astype(np.float32))


def mr_organs(folder, sequence):
    labels = folder / ("t2_label.nii.gz" if sequence == "t2" else "t1_label.nii.gz")
    return read_organs(folder / f"{sequence}.nii.gz", labels, {1: Structure.LIVER, 4: Structure.SPLEEN})
