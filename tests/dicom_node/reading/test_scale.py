"""What stored values mean."""

import numpy as np
import pytest
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from inference.domain.study import UnreadablePixelsError
from tests.support.dicom_files import item, read_back, series

RADIUS = np.hypot(*np.indices((3, 32, 32))[1:] - 15.5)
HU = np.select([RADIUS < 3, RADIUS < 10], [300, 60], -1024).astype(np.int16)
SIGNAL = (HU + 1024).astype(np.uint16)
CORNERS = RADIUS > 16
RESCALE = {"RescaleSlope": 1, "RescaleIntercept": -1024}


def volume_of(instances, folder):
    (volume,) = read_back(instances, folder).study.volumes
    return volume


def set_text(instance, keyword, text):
    instance[keyword] = RawDataElement(Tag(keyword), "DS", len(text), text, 0, False, True)
    instance.set_original_encoding(False, True, "iso8859")


@pytest.mark.filterwarnings("ignore")
def test_a_decimal_comma(tmp_path):
    instances = series(SIGNAL, range(3), **RESCALE)
    for instance in instances:
        set_text(instance, "RescaleIntercept", b"-1024,00")
    assert np.array_equal(volume_of(instances, tmp_path).pixels, HU)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("text", [b"", b"N/A "])
def test_a_slice_without_a_readable_rescale_takes_that_of_the_others(text, tmp_path):
    instances = series(SIGNAL, range(3), **RESCALE)
    set_text(instances[1], "RescaleIntercept", text)
    assert np.array_equal(volume_of(instances, tmp_path / "same").pixels, HU)
    instances[2].RescaleIntercept = -1000
    with pytest.raises(UnreadablePixelsError, match="Image 2 of series 2 has no readable rescale"):
        _ = volume_of(instances, tmp_path / "differing").pixels


@pytest.mark.parametrize(
    ("dtype", "stored", "padding"),
    [
        (np.uint16, 63536, {"PixelPaddingValue": ("US", 63536)}),
        (np.uint16, 63536, {"PixelPaddingValue": ("SS", -2000)}),
        (np.int16, 32767, {"PixelPaddingValue": ("SS", 32767)}),
        (np.uint16, 4090, {"PixelPaddingValue": ("US", 4095), "PixelPaddingRangeLimit": ("US", 4000)}),
        (np.uint16, 1324, {"PixelPaddingValue": ("US", 1324)}),  # which tissue has too
    ],
)
@pytest.mark.parametrize("modality", ["CT", "MR"])
def test_padding_is_air(modality, dtype, stored, padding, tmp_path):
    rescale, wanted = (RESCALE, HU) if modality == "CT" else ({}, SIGNAL)
    instances = series(np.where(CORNERS, stored, SIGNAL).astype(dtype), range(3), modality, **rescale)
    for instance in instances:
        for keyword, (vr, value) in padding.items():
            instance.add_new(keyword, vr, value)
    assert np.array_equal(volume_of(instances, tmp_path).pixels, wanted)


@pytest.mark.parametrize(
    ("modality", "stored", "stated", "wanted"),
    [
        ("MR", 4095 - SIGNAL, {"BitsStored": 12, "HighBit": 11}, SIGNAL),
        ("MR", 2000 - SIGNAL, {}, SIGNAL),
        ("MR", SIGNAL, {}, SIGNAL),
        ("CT", SIGNAL, RESCALE, HU),
        ("CT", 4095 - SIGNAL, {"RescaleSlope": -1, "RescaleIntercept": 3071}, HU),
        ("CT", 4095 - SIGNAL, {"BitsStored": 12, "HighBit": 11, **RESCALE}, HU),
    ],
)
def test_monochrome1_is_inverted_only_where_air_is_bright(modality, stored, stated, wanted, tmp_path):
    instances = series(stored, range(3), modality)
    for instance in instances:
        instance.update({"PhotometricInterpretation": "MONOCHROME1", **stated})
    assert np.array_equal(volume_of(instances, tmp_path).pixels, wanted)


@pytest.mark.parametrize(
    ("stated", "unit"),
    [
        ({"RescaleType": "HU"}, ""),
        ({"RescaleType": "US"}, ""),
        ({"RescaleType": "normalized"}, ""),
        ({"RescaleType": "MGML"}, "MGML"),
        ({"RescaleType": "100ug/cm3"}, "100ug/cm3"),
        ({"RescaleType": "Z_EFF"}, "Z_EFF"),
        ({"RealWorldValueMappingSequence": [item(MeasurementUnitsCodeSequence=[item(CodeValue="mg/mL")])]}, "mg/mL"),
    ],
)
def test_the_unit_of_a_map(stated, unit, tmp_path):
    assert volume_of(series(HU, range(3), **stated), tmp_path).acquisition.map_unit == unit


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(("creator", "block"), [(True, 0x10), (True, 0x14), (False, 0x10)])
@pytest.mark.parametrize(("image_type", "factor"), [("M", 1), ("ADC", 4 * 1.5)])
def test_philips_scale_slope_is_undone_except_on_a_map(image_type, factor, creator, block, syntax, tmp_path):
    stated = {
        "Manufacturer": "Philips",
        "RescaleSlope": 1.5,
        "RescaleIntercept": 0,
        "ImageType": ["DERIVED", image_type],
    }
    instances = series(SIGNAL * 4, range(3), "MR", **stated)
    for instance in instances:
        instance.file_meta.TransferSyntaxUID = syntax
        if creator:
            instance.add_new((0x2005, block), "LO", "Philips MR Imaging DD 001")
        instance.add_new((0x2005, block << 8 | 0x0E), "FL", 4.0)
    assert np.allclose(volume_of(instances, tmp_path).pixels, SIGNAL * factor)


@pytest.mark.parametrize(
    ("manufacturer", "creator", "block", "b_value"),
    [
        ("SIEMENS", "SIEMENS MR HEADER", 0x12, 800),
        ("", "SIEMENS MR HEADER", 0x10, 800),
        ("SIEMENS", "AN ARCHIVE", 0x10, None),
    ],
)
def test_a_private_attribute_is_found_by_its_creator(manufacturer, creator, block, b_value, tmp_path):
    instances = series(SIGNAL, range(3), "MR", Manufacturer=manufacturer)
    for instance in instances:
        instance.add_new((0x0019, block), "LO", creator)
        instance.add_new((0x0019, block << 8 | 0x0C), "IS", 800)
    assert volume_of(instances, tmp_path).acquisition.b_value == b_value
