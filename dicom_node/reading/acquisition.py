"""What the headers say about how a stack was acquired."""

from collections.abc import Sequence
from datetime import datetime

from dicom_node.reading.attributes import Attributes
from dicom_node.reading.images import Image
from inference.study import Acquisition

ECHO_KINDS = {"SPIN": "SE", "GRADIENT": "GR"}
GE_SEQUENCE_NAME = 0x0019109C


def pass_times(passes: Sequence[Sequence[Image]]) -> list[datetime | None]:
    """When each pass began, by the first kind of time that tells them all apart."""
    for kind in (lambda image: image.time, lambda image: image.triggered_time):
        times = [min(filter(None, map(kind, images)), default=None) for images in passes]
        if len(set(times)) == len(passes) and (len(passes) == 1 or None not in times):
            return times
    return [passes[0][0].time] + [None] * (len(passes) - 1)


def acquisition_of(images: Sequence[Image], time: datetime | None, pass_index: int, pass_count: int) -> Acquisition:
    image = images[len(images) // 2]
    stated = image.attributes
    manufacturer = stated.text("Manufacturer")
    vendor_sequence = stated.text(GE_SEQUENCE_NAME) if manufacturer.upper().startswith("GE") else ""
    return Acquisition(
        series_instance_uid=stated.text("SeriesInstanceUID"),
        series_number=stated.integer("SeriesNumber"),
        series_description=stated.text("SeriesDescription"),
        time=time,
        protocol_name=stated.text("ProtocolName"),
        body_part=stated.text("BodyPartExamined") or _meanings(stated, "AnatomicRegionSequence"),
        manufacturer=manufacturer,
        frame_of_reference_uid=stated.text("FrameOfReferenceUID"),
        image_type=image.image_type,
        slice_thickness_mm=stated.number("SliceThickness"),
        acquisition_number=stated.integer("FrameAcquisitionNumber", "AcquisitionNumber"),
        pass_index=pass_index,
        pass_count=pass_count,
        contrast_agent=_agent(stated),
        injection_time=_injection_time(stated, time or image.study_time),
        kernel=stated.text("ConvolutionKernel"),
        kev=_kev(stated),
        sequence_name=stated.text("SequenceName", "PulseSequenceName") or vendor_sequence,
        scanning_sequence=_scanning_sequence(stated),
        scan_options=_scan_options(stated),
        is_3d={"2D": False, "3D": True}.get(stated.text("MRAcquisitionType")),
        repetition_ms=stated.number("RepetitionTime"),
        echo_ms=image.echo_ms,
        flip_degrees=stated.number("FlipAngle"),
        field_tesla=_tesla(stated.number("MagneticFieldStrength")),
        b_value=image.b_value,
    )


def _meanings(stated: Attributes, keyword: str) -> str:
    return " ".join(code.text("CodeMeaning") for code in stated.items(keyword))


def _agent(stated: Attributes) -> str:
    if stated.text("ContrastBolusAgentAdministered") == "NO":
        return ""
    named = stated.text("ContrastBolusAgent"), _meanings(stated, "ContrastBolusAgentSequence")
    return " ".join(filter(None, named)) or stated.text("ContrastBolusIngredient")


def _injection_time(stated: Attributes, anchor: datetime) -> datetime | None:
    agents = stated.items("ContrastBolusAgentSequence")
    profiles = [profile for agent in agents for profile in agent.items("ContrastAdministrationProfileSequence")]
    return next(
        filter(None, (place.time_near(anchor, "ContrastBolusStartTime") for place in (stated, *profiles))), None
    )


def _kev(stated: Attributes) -> float | None:
    places = stated, *stated.items("MultienergyCTCharacteristicsSequence")
    return next(filter(None, (place.number("MonoenergeticEnergyEquivalent") for place in places)), None)


def _scanning_sequence(stated: Attributes) -> tuple[str, ...]:
    enhanced = (
        ECHO_KINDS.get(stated.text("EchoPulseSequence")),
        stated.text("EchoPlanarPulseSequence") == "YES" and "EP",
    )
    return stated.texts("ScanningSequence") or tuple(kind for kind in enhanced if kind)


def _scan_options(stated: Attributes) -> tuple[str, ...]:
    fat_suppressed = stated.text("SpectrallySelectedSuppression") == "FAT"
    return stated.texts("ScanOptions") + (("FS",) if fat_suppressed else ())


def _tesla(stated: float | None) -> float | None:
    """Old GE scanners state gauss."""
    return stated / 10_000 if stated and stated > 100 else stated
