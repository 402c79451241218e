from datetime import timedelta

import numpy as np
import pytest

from tests.support.dicom_files import enhanced, marked, read_back, series

HEIGHTS = np.arange(8) * 5.0


def one_series(*stacks, modality="CT"):
    """Each stack is its heights and attributes; its pixels begin with 100 times its index."""
    return [
        series(marked(len(heights), 100 * index), heights, modality, SeriesInstanceUID="1.2.5", **attributes)
        for index, (heights, attributes) in enumerate(stacks)
    ]


def contents(stacks, folder):
    """For each volume: the stacks that its slices came from, and their count."""
    volumes = read_back([instance for stack in stacks for instance in stack], folder).study.volumes
    return [(*np.unique(volume.pixels[:, 0, 0] // 100).tolist(), len(volume.frames)) for volume in volumes]


@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("AcquisitionNumber", (2, 3)),
        ("TemporalPositionIdentifier", (1, 2)),
        ("AcquisitionTime", ("120030", "120110")),
        ("TriggerTime", (0, 30000)),
        ("EchoTime", (2.3, 4.6)),
        ("DiffusionBValue", (50, 800)),
        ("ImageType", (["DERIVED", "PRIMARY", "F"], ["DERIVED", "PRIMARY", "W"])),
    ],
)
def test_a_tag_splits_a_series_whatever_the_instance_numbers(keyword, values, tmp_path):
    stacks = one_series(
        (HEIGHTS, {keyword: values[0], "first_number": 50}), (HEIGHTS, {keyword: values[1]}), modality="MR"
    )
    assert contents(stacks, tmp_path) == [(0, 8), (1, 8)]


@pytest.mark.parametrize("second", [np.arange(-4, 12) * 5.0, HEIGHTS + 2.5, HEIGHTS + 1.3, HEIGHTS[::-1]])
@pytest.mark.parametrize("tag", [{}, {"AcquisitionNumber": 2}])
def test_ct_passes_need_not_share_their_positions(second, tag, tmp_path):
    stacks = one_series((HEIGHTS, dict.fromkeys(tag, 1)), (second, {"first_number": 9, **tag}))
    assert contents(stacks, tmp_path) == [(0, 8), (1, len(second))]


@pytest.mark.parametrize("keyword", ["AcquisitionNumber", "TriggerTime"])
@pytest.mark.parametrize("passes", [1, 2])
def test_a_tag_that_changes_inside_a_stack_does_not_split_it(keyword, passes, tmp_path):
    stacks = one_series(*[(HEIGHTS, {"first_number": 1 + 8 * index}) for index in range(passes)])
    for number, instance in enumerate(instance for stack in stacks for instance in stack):
        setattr(instance, keyword, number // 2)
    assert contents(stacks, tmp_path) == [(index, 8) for index in range(passes)]


def test_interleaved_mr_breath_holds_are_one_volume(tmp_path):
    stacks = one_series((HEIGHTS, {"AcquisitionNumber": 1}), (HEIGHTS + 2.5, {"AcquisitionNumber": 2}), modality="MR")
    assert contents(stacks, tmp_path) == [(0, 1, 16)]


def test_passes_numbered_place_by_place(tmp_path):
    stacks = one_series(*[(HEIGHTS, {})] * 3, modality="MR")
    for index, stack in enumerate(stacks):
        for place, instance in enumerate(stack):
            instance.InstanceNumber = 3 * place + index + 1
    assert contents(stacks, tmp_path) == [(0, 8), (1, 8), (2, 8)]


def test_a_pass_that_has_only_begun_to_arrive_does_not_mix_with_another(tmp_path):
    stacks = one_series((HEIGHTS, {"AcquisitionNumber": 1}), (HEIGHTS[:3], {"AcquisitionNumber": 2}))
    assert contents(stacks, tmp_path) == [(0, 8), (1, 3)]


@pytest.mark.parametrize("tagged", [False, True])
@pytest.mark.parametrize("extra", [np.arange(20) * 5.0 + 300, np.array([110.0, 115])], ids=["neck", "dome"])
def test_a_scan_of_something_else_does_not_cost_the_passes_of_its_series(extra, tagged, tmp_path):
    liver = np.arange(20)[::-1] * 5.0
    stacks = one_series(
        *(
            (heights, {"AcquisitionNumber": index} if tagged else {"first_number": 1 + 20 * index})
            for index, heights in enumerate((liver, liver, extra[::-1]))
        )
    )
    assert contents(stacks, tmp_path) == [(0, 20), (1, 20), (2, len(extra))]


def test_passes_that_nothing_tells_apart_are_refused(tmp_path):
    first, second = one_series((HEIGHTS, {}), (HEIGHTS, {}))
    source = read_back(first + second, tmp_path)
    assert not source.study.volumes
    assert "tell their passes apart" in source.problems[0]


def test_one_repeated_slice_does_not_break_the_stack(tmp_path):
    assert contents(one_series((HEIGHTS, {}), (HEIGHTS[3:4], {"first_number": 99})), tmp_path) == [(0, 8)]


@pytest.mark.parametrize("study_time", ["235000", "000500", "120000", ""])
def test_times_that_cross_midnight_keep_their_order(study_time, tmp_path):
    before, after = one_series(
        (HEIGHTS, {"AcquisitionTime": "235950", "StudyTime": study_time, "first_number": 9}),
        (HEIGHTS, {"AcquisitionTime": "000030", "StudyTime": study_time}),
    )
    first, second = read_back(before + after, tmp_path).study.volumes
    assert first.pixels[0, 0, 0] == 0
    assert second.acquisition.time - first.acquisition.time == timedelta(seconds=40)


def test_reference_pictures_are_left_out(tmp_path):
    stack, coronal, bare = one_series((HEIGHTS, {}), ([0], {"orientation": (1, 0, 0, 0, 0, -1)}), ([5], {}))
    del bare[0].ImagePositionPatient
    source = read_back(stack + coronal + bare, tmp_path)
    assert [volume.grid.shape[0] for volume in source.study.volumes] == [8]
    assert len(source.problems) == 2


def test_enhanced_frames_are_pooled_and_split_by_echo_and_time(tmp_path):
    stacks = one_series(
        *[(HEIGHTS, {"EffectiveEchoTime": ms, "TemporalPositionIndex": t}) for t in (1, 2) for ms in (2.3, 4.6)],
        modality="MR",
    )
    macros = {"MREchoSequence": ["EffectiveEchoTime"], "FrameContentSequence": ["TemporalPositionIndex"]}
    halves = [enhanced([i for stack in stacks for i in stack[half]], macros) for half in (np.s_[:4], np.s_[4:])]
    assert contents([halves], tmp_path) == [(0, 8), (1, 8), (2, 8), (3, 8)]


@pytest.mark.parametrize(
    ("manufacturer", "tag", "vr", "values"),
    [
        ("GE MEDICAL SYSTEMS", 0x00431039, "IS", ([1000000050, 8, 0, 0], [1000000800, 8, 0, 0])),
        ("GE MEDICAL SYSTEMS", 0x00431039, "UN", (b"50\\8\\0\\0", b"800\\8\\0\\0 ")),
        ("SIEMENS", 0x0019100C, "IS", (50, 800)),
        ("SIEMENS", 0x00180024, "SH", ("*ep_b50t", "*ep_b800t")),
        ("Philips", 0x20011003, "FL", (50, 800)),
    ],
)
def test_the_vendors_b_values(manufacturer, tag, vr, values, tmp_path):
    stacks = one_series(*[(HEIGHTS, {"Manufacturer": manufacturer})] * 2, modality="MR")
    for stack, value in zip(stacks, values, strict=True):
        for instance in stack:
            instance.add_new(tag, vr, value)
    volumes = read_back(stacks[0] + stacks[1], tmp_path).study.volumes
    assert [volume.acquisition.b_value for volume in volumes] == [50, 800]


@pytest.mark.parametrize(("sequence", "b_value"), [(["EP", "SE"], 2), ("SE", None), ("RM", None), ("GR", None)])
def test_ges_private_attribute_is_a_b_value_only_in_echo_planar_images(sequence, b_value, tmp_path):
    (stack,) = one_series((HEIGHTS, {"Manufacturer": "GE", "ScanningSequence": sequence}), modality="MR")
    for instance in stack:
        instance.add_new(0x00431039, "IS", [2, 0, 0, 0])
    assert read_back(stack, tmp_path).study.volumes[0].acquisition.b_value == b_value
