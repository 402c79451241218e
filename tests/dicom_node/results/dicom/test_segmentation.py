import random
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dicom_node.reading.segmentation import read_segmentation
from dicom_node.results.dicom.segmentation import build_segmentation
from dicom_node.results.kinds import ResultKind
from dicom_node.results.outlines import label_map, list_outlines
from dicom_node.results.result_set import ResultSet
from dicom_node.results.stack import Stack
from dicom_node.results.writer import write_results
from inference.detection.size import measure
from inference.domain.lesion import Lesion
from inference.domain.veins import Vein
from tests.support.analysed import (
    BODY,
    LESION,
    LIVER,
    SPLEEN,
    Scan,
    all_text,
    balls,
    content_items,
    findings_for,
    read_result,
    save_and_read,
)
from tests.support.drawn_veins import with_veins

TURNS = [(1, 0, 0, 0, 1, 0), (0, 1, 0, 1, 0, 0)]


@st.composite
def scans(draw):
    """Flipped, transposed, oblique and tilted, with non-square pixels, in any order, with gaps or uneven steps."""
    axes = np.reshape(draw(st.sampled_from(TURNS)), (2, 3)) * [[draw(st.sampled_from([1, -1]))] for _ in range(2)]
    degrees = [draw(st.sampled_from([0, 0, -12, 7.3])) for _ in range(3)]
    steps = draw(st.sampled_from([[5], [4, 4, 4, 4, 8], [3, 3, 5.5, 4.2]]))
    heights = (np.cumsum(np.resize(steps, 17)) - 45).tolist()
    random.Random(draw(st.integers(0, 3))).shuffle(heights)
    return Scan(
        enhanced=draw(st.booleans()),
        matrix=(draw(st.integers(51, 58)), draw(st.integers(59, 64))),
        pixel_mm=(draw(st.sampled_from([3.0, 3.3])), draw(st.sampled_from([2.9, 3.0]))),
        orientation=tuple(Rotation.from_euler("xyz", degrees, degrees=True).apply(axes).ravel()),
        heights_mm=tuple(heights),
    )


def source_frames(instances):
    """By UID and frame number: the pixels and the position."""
    frames = {}
    for instance in instances:
        if "PerFrameFunctionalGroupsSequence" not in instance:
            frames[instance.SOPInstanceUID, None] = instance.pixel_array, instance.ImagePositionPatient
        for index, group in enumerate(instance.get("PerFrameFunctionalGroupsSequence", [])):
            position = group.PlanePositionSequence[0].ImagePositionPatient
            frames[instance.SOPInstanceUID, index + 1] = instance.pixel_array[index], position
    return frames


def repaint(seg, frames):
    """The source images as the SEG's segments describe them."""
    values = {"Liver": LIVER, "Spleen": SPLEEN} | {f"Lesion {n}": LESION + n for n in range(1, 50)}
    painted = {key: np.full((seg.Rows, seg.Columns), BODY) for key in frames}
    for mask, group in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        (image,) = group.DerivationImageSequence[0].SourceImageSequence
        key = image.ReferencedSOPInstanceUID, image.get("ReferencedFrameNumber")
        assert group.PlanePositionSequence[0].ImagePositionPatient == pytest.approx(frames[key][1], abs=1e-4)
        assert (painted[key][mask > 0] == BODY).all(), "segments overlap"
        segment = seg.SegmentSequence[group.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1]
        painted[key][mask > 0] = values[segment.SegmentLabel]
    return painted


def segmentation_of(findings, source):
    stack = Stack(findings.aligned.reference.call.volume, source)
    planes = stack.lay(label_map(findings), findings.anatomy.grid)
    result_set = ResultSet("key", stack.instances[0])
    return build_segmentation(planes, list_outlines(findings, "id"), stack, result_set, ResultKind.SEG)


@settings(max_examples=30)
@given(scans())
def test_a_mask_lands_on_the_same_anatomy_whatever_the_orientation_order_and_spacing(tmp_path_factory, scan):
    instances = scan.instances(balls(2))
    source = save_and_read(instances, tmp_path_factory.mktemp("scan") / "in")
    findings = findings_for(source, lesions_at=balls(2))
    seg, frames = segmentation_of(findings, source), source_frames(instances)

    shared = seg.SharedFunctionalGroupsSequence[0]
    assert shared.PlaneOrientationSequence[0].ImageOrientationPatient == pytest.approx(scan.orientation, abs=1e-6)
    assert shared.PixelMeasuresSequence[0].PixelSpacing == pytest.approx(scan.pixel_mm)
    painted = repaint(seg, frames)
    found, true = (np.array(planes) for planes in ([*painted.values()], [pixels for pixels, _ in frames.values()]))
    if "resampled" not in " ".join(source.study.volumes[0].flaws):
        assert np.array_equal(found, true)
    for value in (LIVER, SPLEEN, LESION + 1):
        assert ((found == value) & (true == value)).sum() >= 0.8 * max((true == value).sum(), (found == value).sum())

    stack = Stack(source.study.volumes[0], source)
    for lesion in findings.lesions:
        ends = lesion.size.long_axis.start_mm, lesion.size.long_axis.end_mm
        frame = stack.frame_at(ends[0])
        columns_and_rows = np.array([stack.image_coordinates(end, frame) for end in ends])
        column, row = columns_and_rows.mean(0).astype(int)
        assert frames[frame.sop_instance_uid, frame.frame_number][0][row, column] == LESION + lesion.number
        length_mm = np.linalg.norm(np.diff(columns_and_rows, axis=0) * scan.pixel_mm[::-1])
        assert length_mm == pytest.approx(lesion.size.long_axis.length_mm, abs=0.01)


def test_orientations_that_differ_in_the_last_decimal(tmp_path):
    instances = Scan().instances(balls(1))
    instances[3].ImageOrientationPatient = [1, 1e-6, 0, -1e-6, 1, 0]
    source = save_and_read(instances, tmp_path / "in")
    seg = segmentation_of(findings_for(source), source)
    assert len(seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence) == len(instances)


def test_one_volume_of_an_enhanced_instance_that_holds_two(tmp_path):
    scan = Scan("MR", enhanced=True)
    (instance,) = replace(scan, heights_mm=scan.heights_mm * 2).instances(balls(1))
    source = save_and_read([instance], tmp_path / "in")
    seg = segmentation_of(findings_for(source), source)
    groups = seg.PerFrameFunctionalGroupsSequence
    numbers = {group.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber for group in groups}
    assert min(numbers) > len(scan.heights_mm)


def test_segments_are_numbered_without_gaps_and_keep_their_colours(source):
    findings = findings_for(source)
    numbers = findings.anatomy.lesions
    later = replace(
        findings,
        anatomy=replace(findings.anatomy, lesions=np.choose(numbers, [0, 0, 300, 3]).astype(np.uint16)),
        lesions=(replace(findings.lesions[1], number=300), findings.lesions[2]),
    )
    before, after = (segmentation_of(each, source).SegmentSequence for each in (findings, later))
    assert [(segment.SegmentNumber, segment.SegmentLabel) for segment in after] == [
        (1, "Liver"),
        (2, "Spleen"),
        (3, "Lesion 3"),
        (4, "Lesion 300"),
    ]
    assert after[2].RecommendedDisplayCIELabValue == before[4].RecommendedDisplayCIELabValue
    assert len({tuple(segment.RecommendedDisplayCIELabValue) for segment in before}) == 5


def test_a_lesion_on_a_missing_slice_is_reported_without_an_empty_segment(tmp_path):
    source = save_and_read(Scan(heights_mm=(*range(-50, 0, 5), *range(5, 51, 5))).instances([]), tmp_path / "in")
    findings = findings_for(source, lesions_at=[((-35, 0, 0), 3)])
    results = write_results(findings, source, tmp_path, "id")
    assert [each.SegmentLabel for each in read_result(results, ResultKind.SEG).SegmentSequence] == ["Liver", "Spleen"]
    assert len(content_items(read_result(results, ResultKind.MEASUREMENTS), "Volume")) == 3


def test_a_lesion_of_one_voxel_at_the_edge_of_the_crop(healthy, tmp_path):
    findings = findings_for(healthy)
    numbers = np.zeros_like(findings.anatomy.lesions)
    numbers[0, 0, -1] = 1
    lesion = Lesion(1, measure(numbers > 0, findings.anatomy.grid))
    findings = replace(findings, anatomy=replace(findings.anatomy, lesions=numbers), lesions=(lesion,))
    seg = read_result(write_results(findings, healthy, tmp_path, "id"), ResultKind.SEG)
    assert seg.pixel_array[-1].sum() == 1


def test_thirty_lesions_on_six_hundred_slices_cost_only_the_frames_that_they_lie_on(tmp_path):
    scan = Scan(matrix=(64, 80), pixel_mm=(2.2, 2.2), heights_mm=tuple(np.arange(600) / 2 - 150))
    source = save_and_read(scan.instances(balls(30)), tmp_path / "in")
    findings = findings_for(source)
    tracemalloc.start()
    seg = segmentation_of(findings, source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    pixels = source.study.volumes[0].pixels
    assert len(seg.SegmentSequence) == 32
    assert seg.NumberOfFrames == sum(len(np.unique(plane[plane >= LIVER])) for plane in pixels)
    assert len(seg.PixelData) == seg.NumberOfFrames * pixels[0].size / 8
    assert peak < 32 * pixels.size / 2, "as much as half a volume for each segment"


def masks_by_name(result, grid):
    read = read_segmentation(result.path, grid)
    return {name: read.labels == number for number, name in read.names.items()}


def test_a_thrombus_is_a_segment_of_its_own_and_neither_a_lesion_nor_liver(source, tmp_path):
    findings = with_veins(findings_for(source))
    results = write_results(findings, source, tmp_path, "id")
    seg, masks = read_result(results, ResultKind.SEG), masks_by_name(results[0], findings.anatomy.grid)
    assert list(masks)[2:] == ["Lesion 1", "Lesion 2", "Lesion 3", "Thrombus 1", "Thrombus 2"]
    for number in (1, 2):
        assert np.array_equal(masks[f"Thrombus {number}"], findings.veins.thrombus_numbers == number)
    assert seg.pixel_array.sum() == sum(mask.sum() for mask in masks.values()), "no overlap"
    lesion, thrombus = seg.SegmentSequence[2], seg.SegmentSequence[5]
    assert thrombus.SegmentedPropertyTypeCodeSequence[0].CodeValue == "396339007"
    assert thrombus.SegmentedPropertyCategoryCodeSequence != lesion.SegmentedPropertyCategoryCodeSequence
    assert [region.CodeValue for region in thrombus.AnatomicRegionSequence] == ["73931004", "32764006"]


def test_a_thrombus_without_a_voxel_on_the_grid_is_still_in_the_text(source, tmp_path):
    findings = with_veins(findings_for(source))
    findings.veins.thrombus_numbers[findings.veins.thrombus_numbers == 1] = 0
    results = write_results(findings, source, tmp_path, "id")
    assert list(masks_by_name(results[0], findings.anatomy.grid))[-2:] == ["Lesion 3", "Thrombus 2"]
    assert "Thrombus 1" in all_text(read_result(results, ResultKind.TEXT))


def test_segments_without_tumour_and_veins_come_in_a_second_seg_on_request(source, tmp_path):
    findings = with_veins(findings_for(source))
    usual = write_results(findings, source, tmp_path / "usual", "id")
    *same, second = write_results(findings, source, tmp_path / "asked", "id", anatomy_seg=True)
    assert [result.sop_instance_uid for result in same] == [result.sop_instance_uid for result in usual]
    assert second.kind is ResultKind.ANATOMY
    assert second.series_instance_uid not in {result.series_instance_uid for result in usual}

    anatomy, veins = findings.anatomy, findings.veins.labels
    masks = masks_by_name(second, anatomy.grid)
    main_veins = ["Main portal vein", "Right portal vein", "Inferior vena cava"]
    assert list(masks) == ["Segment II", "Segment VII", *main_veins, "Other veins in the liver"]
    is_vein = anatomy.veins.kinds > 0
    assert np.array_equal(masks["Other veins in the liver"], is_vein & anatomy.liver & (veins == 0))
    assert np.array_equal(masks["Segment VII"], (anatomy.segments == 7) & (anatomy.lesions == 0) & ~is_vein)
    assert np.array_equal(masks["Right portal vein"], veins == Vein.RIGHT_PORTAL)


def test_a_study_without_segments_or_veins_gets_no_second_seg(source, tmp_path):
    results = write_results(findings_for(source), source, tmp_path, "id", anatomy_seg=True)
    assert ResultKind.ANATOMY not in {result.kind for result in results}
