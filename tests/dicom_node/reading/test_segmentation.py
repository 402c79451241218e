from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid
from pydicom.pixels import pack_bits

from dicom_node.reading.segmentation import SegmentationError, read_segmentation
from inference.imaging.grid import Grid
from tests.support.dicom_files import enhanced, item, marked, save, series

GRID = Grid((3, 6, 8), (5.0, 1.0, 2.0), (10.0, 20.0, 30.0))


@pytest.fixture
def seg(tmp_path):
    """A lesion inside a liver, on frames that are cropped to 2 x 3 and run backwards from voxel (1, 4, 5)."""
    planes = np.array([[[1, 0, 0], [0, 0, 0]], [[1, 1, 1], [1, 1, 0]]], np.uint16)
    frames = series(planes, [GRID.point((1, 4, 5))] * 2, orientation=(-1, 0, 0, 0, -1, 0), spacing_mm=(1, 2))
    for number, frame in enumerate(frames, start=1):
        frame.ReferencedSegmentNumber = number
    whole = enhanced(frames, {"SegmentIdentificationSequence": ["ReferencedSegmentNumber"]})
    whole.BitsAllocated, whole.BitsStored, whole.HighBit, whole.PixelData = 1, 1, 0, pack_bits(planes)
    whole.SOPClassUID = uid.SegmentationStorage
    whole.SegmentSequence = [item(SegmentNumber=1, SegmentLabel="Lesion"), item(SegmentNumber=2, SegmentLabel="Liver")]
    return save([whole], tmp_path)[0]


def test_frames_land_by_their_geometry_and_the_smaller_segment_wins(seg):
    found = read_segmentation(seg, GRID)
    assert found.names == {1: "Lesion", 2: "Liver"}
    assert found.labels[1, 3:5, 3:6].tolist() == [[0, 2, 2], [2, 2, 1]]
    assert np.count_nonzero(found.labels) == 5


def test_a_segmentation_of_other_slices_is_refused(seg):
    with pytest.raises(SegmentationError, match="do not lie in the slices"):
        read_segmentation(seg, replace(GRID, origin_mm=(10.0, 20.0, 300.0)))


def test_other_files_are_refused(tmp_path):
    with pytest.raises(SegmentationError, match="no DICOM Segmentation"):
        read_segmentation(save(series(marked(1), [0]), tmp_path)[0], GRID)
    with pytest.raises(SegmentationError, match="missing"):
        read_segmentation(tmp_path / "nothing.dcm", GRID)
