"""Single images with a place in the patient, from classic and multi-frame instances alike."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
from pydicom import uid

from dicom_node.reading import private
from dicom_node.reading.attributes import Attributes
from dicom_node.reading.files import Instance, UnusableError
from inference.domain.study import Modality
from inference.imaging.grid import Point

MODALITY_OF_CLASS = {
    uid.CTImageStorage: Modality.CT,
    uid.EnhancedCTImageStorage: Modality.CT,
    uid.LegacyConvertedEnhancedCTImageStorage: Modality.CT,
    uid.MRImageStorage: Modality.MR,
    uid.EnhancedMRImageStorage: Modality.MR,
    uid.LegacyConvertedEnhancedMRImageStorage: Modality.MR,
}
MAX_SIDE_PIXELS = 2048  # the largest matrix of any CT scanner
MAX_DISTANCE_MM = 1e5
PIXEL_RANGE_MM = (0.01, 50.0)

GE_B_VALUE_OFFSET = 1e9  # added where a series has several b-values
GE_IMAGE_KINDS = {1: "PHASE", 2: "REAL", 3: "IMAGINARY"}
# The units of maps: of a material, the atomic number, the electron density, a time, a frequency or a share.
MAP_UNIT = re.compile(
    r".*[mu]g ?/? ?(ml|cm|cc).*|z_?eff|edw?|hu_mod|pct|%|percent|s|ms(ec)?|hz|1/s|k?pa|.*mm\^?2/s.*", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class SourceImage:
    """One slice as the scanner stored it: a classic instance, or one frame of a multi-frame instance."""

    instance: Instance
    frame_number: int | None
    attributes: Attributes
    modality: Modality
    shape: tuple[int, int]
    spacing_mm: tuple[float, ...]
    """Between rows, and between columns."""
    orientation: tuple[float, ...]
    position_mm: Point
    study_time: datetime
    """A moment during the scan, which gives a date to the image's times of day."""

    @cached_property
    def instance_number(self) -> int | None:
        return Attributes.of(self.instance.header).integer("InstanceNumber")

    @cached_property
    def time(self) -> datetime | None:
        stated = self.attributes.date_time("FrameAcquisitionDateTime", "AcquisitionDateTime")
        return stated or self.attributes.time_near(self.study_time, "AcquisitionTime")

    @cached_property
    def triggered_time(self) -> datetime | None:
        """The acquisition time plus the trigger time, which is how GE and Philips time the passes of a series."""
        delay_ms = self.attributes.number("TriggerTime")
        if delay_ms is None or not 0 <= delay_ms < timedelta(days=1) / timedelta(milliseconds=1):
            return None
        return (self.time or self.study_time) + timedelta(milliseconds=delay_ms)

    @cached_property
    def image_type(self) -> tuple[str, ...]:
        """Image Type in upper case, with the Dixon or complex component from wherever the vendor keeps it."""
        words = [*self.attributes.texts("FrameType", "ImageType"), *self.attributes.texts("ComplexImageComponent")]
        if self.modality is Modality.MR:
            words += self.attributes.texts(private.SIEMENS_XA_IMAGE_TYPE)
            words.append(GE_IMAGE_KINDS.get(self.attributes.integer(private.GE_IMAGE_KIND) or 0, ""))
        return tuple(dict.fromkeys(word.upper() for word in words if word))

    @property
    def echo_ms(self) -> float | None:
        return self.attributes.number("EffectiveEchoTime", "EchoTime")

    @cached_property
    def map_unit(self) -> str:
        """The unit of a map, such as mg/mL. Empty for Hounsfield units and for MR signal."""
        mappings = self.attributes.items("RealWorldValueMappingSequence")
        codes = [code for mapping in mappings[:1] for code in mapping.items("MeasurementUnitsCodeSequence")]
        units = self.attributes.text("RescaleType"), *(code.text("CodeValue") for code in codes)
        return next(filter(MAP_UNIT.fullmatch, units), "")

    @cached_property
    def philips_scale_slope(self) -> float | None:
        """The factor by which Philips multiplied the signal. None on a map, whose rescale gives its true unit."""
        if self.modality is not Modality.MR or self.map_unit or re.search("ADC|MAP", " ".join(self.image_type)):
            return None
        slope = self.attributes.number(private.PHILIPS_SCALE_SLOPE)
        return slope if slope and slope > 0 else None

    @cached_property
    def b_value(self) -> float | None:
        """The diffusion weighting in s/mm², from the standard attribute or the vendor's own."""
        if self.modality is not Modality.MR:
            return None
        if (stated := self.attributes.number("DiffusionBValue")) is not None:
            return stated
        sequence = self.attributes.texts("ScanningSequence")
        # Unless the sequence is echo-planar, GE keeps other things in the same attribute.
        ge = () if sequence and "EP" not in sequence else (private.GE_B_VALUE,)
        if "GR" in sequence:
            return None
        if (stated := self.attributes.number(*ge, private.SIEMENS_B_VALUE, private.PHILIPS_B_VALUE)) is not None:
            return stated % GE_B_VALUE_OFFSET
        named = re.match(r"\*?ep_b(\d+)", self.attributes.text("SequenceName"))  # Siemens' habit
        return float(named[1]) if named else None

    @property
    def name(self) -> str:
        """How an error message begins to speak of it."""
        return f"Image {self.instance_number or '?'} of series {self.attributes.text('SeriesNumber') or '?'}"


def images_of(instance: Instance, study_time: datetime) -> list[SourceImage]:
    """The slices of an instance. Raises `UnusableError` if it is no greyscale CT or MR image with a geometry."""
    whole = Attributes.of(instance.header)
    modality = MODALITY_OF_CLASS.get(instance.header.SOPClassUID)
    if modality is None:
        raise UnusableError(f"not a CT or MR image ({uid.UID(instance.header.SOPClassUID).name})")
    if whole.integer("SamplesPerPixel") != 1 or whole.text("PhotometricInterpretation") == "PALETTE COLOR":
        raise UnusableError("not a greyscale image")
    frames = whole.frames()
    count = whole.integer("NumberOfFrames") or 1
    if count != max(len(frames), 1):
        raise UnusableError(f"NumberOfFrames is {count}, but {len(frames)} frames are described")
    shape = _shape(instance, whole, count)
    numbered: list[tuple[int | None, Attributes]] = [*enumerate(frames, start=1)] or [(None, whole)]
    return [
        SourceImage(instance, number, frame, modality, shape, *geometry_of(frame), study_time)
        for number, frame in numbered
    ]


def geometry_of(image: Attributes) -> tuple[tuple[float, ...], tuple[float, ...], Point]:
    """The pixel spacing, the orientation and the position."""
    spacing_mm = image.numbers("PixelSpacing")
    orientation = image.numbers("ImageOrientationPatient")
    position_mm = image.numbers("ImagePositionPatient")
    if len(position_mm) != 3 or max(map(abs, position_mm)) > MAX_DISTANCE_MM:
        raise UnusableError("no valid ImagePositionPatient")
    if len(orientation) != 6 or not _is_orthonormal(np.reshape(orientation, (2, 3))):
        raise UnusableError("no valid ImageOrientationPatient")
    if len(spacing_mm) != 2 or not PIXEL_RANGE_MM[0] <= min(spacing_mm) <= max(spacing_mm) <= PIXEL_RANGE_MM[1]:
        raise UnusableError("no valid PixelSpacing")
    x, y, z = position_mm
    return spacing_mm, orientation, (x, y, z)


def _is_orthonormal(vectors: np.ndarray) -> bool:
    return bool(np.abs(vectors @ vectors.T - np.eye(2)).max() < 0.02)


def _shape(instance: Instance, whole: Attributes, frames: int) -> tuple[int, int]:
    rows, columns = whole.integer("Rows") or 0, whole.integer("Columns") or 0
    if not 0 < min(rows, columns) <= max(rows, columns) <= MAX_SIDE_PIXELS:
        raise UnusableError(f"{rows} x {columns} pixels, where each side must be 1 to {MAX_SIDE_PIXELS}")
    syntax = instance.syntax
    if not syntax.is_transfer_syntax:
        raise UnusableError("an unknown transfer syntax")
    plain_bytes = frames * rows * columns * (whole.integer("BitsAllocated") or 0) // 8
    if instance.pixel_bytes < (1 if syntax.is_compressed else plain_bytes):
        raise UnusableError(f"the file is too short for {frames} x {rows} x {columns} pixels")
    return rows, columns
