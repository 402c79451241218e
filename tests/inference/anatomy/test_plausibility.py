"""A real patient is turned, mirrored and operated on, and the shipped organ network outlines the result."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

from dicom_node.reading.files import find_files
from dicom_node.reading.studies import read_studies
from inference.anatomy.organs import find_organs
from inference.anatomy.plausibility import why_implausible
from inference.domain.found_organs import FoundOrgans
from inference.domain.structures import Structure
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.models.library import Library

FAT_HU = -90


def find(volume):
    return find_organs(volume, Library(None))


@pytest.fixture(scope="module")
def patient(shared):
    (source,) = read_studies(find_files(shared / "data/studies/crlm_1004"))
    return find(source.study.volumes[0])


def verdict(patient, values):
    values = np.ascontiguousarray(values, np.float32)
    volume = Volume(Modality.CT, replace(patient.grid, shape=values.shape), lambda: values)
    return why_implausible(volume, find(volume), find)


@pytest.mark.parametrize(
    ("turn", "reason"),
    [
        (partial(np.flip, axis=2), "situs inversus"),
        (partial(np.flip, axis=(1, 2)), "prone"),
        (partial(np.rot90, axes=(1, 2)), "on one side"),
        (partial(np.rot90, axes=(2, 1)), "on one side"),
    ],
)
def test_anatomy_against_the_headers_is_refused(patient, turn, reason):
    assert reason in verdict(patient, turn(patient.values))


@pytest.mark.parametrize("degrees", [0, 45, -45])
def test_a_rolled_patient_is_analysed(patient, degrees):
    assert verdict(patient, ndimage.rotate(patient.values, degrees, (1, 2), False, order=1, cval=-1000)) is None


def test_a_left_lobe_without_right_lobe_and_spleen_is_analysed(patient):
    liver = patient.labels == Structure.LIVER
    right = liver & (np.arange(liver.shape[2]) < np.quantile(np.nonzero(liver)[2], 0.65))
    removed = ndimage.binary_dilation(right | (patient.labels == Structure.SPLEEN))
    assert verdict(patient, np.where(removed, FAT_HU, patient.values)) is None


def test_a_huge_tumour_is_analysed(patient):
    liver = patient.labels == Structure.LIVER
    offsets_mm = (np.moveaxis(np.indices(liver.shape), 0, -1) - np.argwhere(liver).mean(0)) * patient.grid.spacing_mm
    assert verdict(patient, patient.values - 70 * (liver & (np.linalg.norm(offsets_mm, axis=-1) < 75))) is None


def test_the_dome_or_the_tip_alone_is_analysed(patient):
    low, high = np.quantile(np.nonzero(patient.labels == Structure.LIVER)[0], (0.2, 0.75)).astype(int)
    assert verdict(patient, patient.values[:low]) is None
    assert verdict(patient, patient.values[high:]) is None


@pytest.mark.parametrize(
    ("liver", "spleen", "reason"),
    [
        (np.s_[5:20, 10:20, 5:15], np.s_[10:17, 20:25, 28:33], None),
        (np.s_[5:20, 10:20, 25:35], np.s_[10:17, 20:25, 5:10], "spleen is to the right"),
        (np.s_[5:11, 10:16, 5:10], np.s_[10:17, 20:25, 28:33], "180 mL"),
        (np.s_[0:6, 10:16, 5:10], np.s_[10:17, 20:25, 28:33], None),
    ],
)
def test_side_and_size_with_a_network_that_knows_every_pose(liver, spleen, reason):
    grid = Grid((30, 30, 40), (10.0, 10.0, 10.0))
    labels = np.zeros(grid.shape, np.uint8)
    labels[liver], labels[spleen] = Structure.LIVER, Structure.SPLEEN
    odds = np.where(labels == Structure.LIVER, 4.0, -4.0)
    organs = FoundOrgans(grid, labels, labels, odds, None, -odds)
    found = why_implausible(Volume(Modality.CT, grid, lambda: labels), organs, lambda _: organs)
    assert reason in found if reason else found is None
