"""The yardstick for our solver: SimpleITK's rigid and B-spline registration by mutual information.

Of the settings tried on training patients, with demons and neighbourhood correlation, these had the least error.
"""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from inference.domain.structures import Structure

CT_WINDOW_HU = (-150, 250)
LEVELS = ((4.0, 80, 0.6), (2.5, 45, 0.25))
"""Voxel size and node spacing in mm, and the share of voxels sampled."""


def stock_registration(fixed, moving):
    box = fixed.grid.box_around(fixed.labels == Structure.LIVER, 30)
    grid = fixed.grid.crop(box)
    first, second = grid.image(_windowed(fixed.values[box])), moving.grid.image(_windowed(moving.values))
    mask = grid.image(ndimage.maximum_filter(fixed.labels[box] == Structure.LIVER, (3, 7, 7)).astype(np.uint8))
    ours, theirs = (o.grid.to_patient(np.argwhere(o.labels == Structure.LIVER).mean(0)) for o in (fixed, moving))

    rigid = sitk.Euler3DTransform(ours.tolist(), 0, 0, 0, (theirs - ours).tolist())
    method = _method(rigid, mask, 32, [0.4, 0.1])
    method.SetShrinkFactorsPerLevel([4, 2])
    method.SetSmoothingSigmasPerLevel([3, 1.5])
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.05, 40)
    method.SetOptimizerScalesFromPhysicalShift()
    method.Execute(first, second)

    whole = sitk.CompositeTransform([rigid])
    for voxel_mm, node_mm, share in LEVELS:
        moved = sitk.Resample(second, first, whole, useNearestNeighborExtrapolator=True)
        spline = sitk.BSplineTransformInitializer(first, grid.with_spacing((node_mm,) * 3).shape[::-1])
        method = _method(spline, mask, 24, [share])
        method.SetOptimizerAsLBFGSB(1e-9, numberOfIterations=8, maximumNumberOfFunctionEvaluations=13)
        method.Execute(_detail(first, grid, voxel_mm), _detail(moved, grid, voxel_mm))
        whole.AddTransform(spline)
    return whole


def _method(transform, mask, bins, shares):
    method = sitk.ImageRegistrationMethod()
    method.SetInitialTransform(transform)
    method.SetMetricAsMattesMutualInformation(bins)
    method.SetMetricFixedMask(mask)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel(shares, seed=1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    return method


def _windowed(values):
    return (values.clip(*CT_WINDOW_HU) if values.min() < -100 else values).astype(np.float32)


def _detail(image, grid, voxel_mm):
    """With an even local mean and contrast, so that coil shading has no say."""
    coarse = grid.with_spacing((voxel_mm,) * 3)
    values = sitk.Resample(sitk.SmoothingRecursiveGaussian(image, voxel_mm / 2.5), coarse.image(np.zeros(coarse.shape)))
    detail = sitk.GetArrayFromImage(values) - ndimage.gaussian_filter(sitk.GetArrayFromImage(values), 3)
    energy = ndimage.gaussian_filter(detail**2, 3)
    return coarse.image((detail / np.sqrt(energy + np.quantile(energy, 0.15) + 1e-6)).astype(np.float32))
