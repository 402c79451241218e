"""Reads from the headers when and how a stack was acquired."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from dicom_node.reading.attributes import Attributes
from dicom_node.reading.images import SourceImage
from inference.domain.study import Acquisition

ECHO_KINDS = {"SPIN": "SE", "GRADIENT": "GR"}
ENERGY_RANGE = (30, 200)  # of every CT scanner, in kV and in keV
NAMED_KEV = re.compile(r"(?<![\d.])(\d{2,3})[ _-]?kev", re.IGNORECASE)


def shared_times(series: Iterable[Sequence[SourceImage]]) -> set[datetime]:
    """Acquisition times that several series share although their trigger times differ.

    GE can store each pass as a series of its own, and stamp them all with the time of the first.
    """
    triggered = defaultdict(set)
    for image in (images[0] for images in series if images):
        triggered[image.time].add(image.triggered_time or image.time)
    return {time for time, moments in triggered.items() if time and len(moments) > 1}


def pass_times(passes: Sequence[Sequence[SourceImage]], shared: Collection[datetime]) -> list[datetime | None]:
    """When each pass of a series began: by acquisition time, or by trigger time if only that tells them apart."""
    kinds = (lambda image: image.time, lambda image: image.triggered_time or image.time)
    for kind in kinds[::-1] if passes[0][0].time in shared else kinds:
        times = [min(filter(None, map(kind, images)), default=None) for images in passes]
        if len(set(times)) == len(passes) and (len(passes) == 1 or None not in times):
            return times
    return [passes[0][0].time] + [None] * (len(passes) - 1)


def acquisition_of(
    images: Sequence[SourceImage], time: datetime | None, pass_index: int, pass_count: int
) -> Acquisition:
    """The acquisition parameters of one stack, read from its middle image."""
    image = images[len(images) // 2]
    stated = image.attributes
    return Acquisition(
        series_instance_uid=stated.text("SeriesInstanceUID"),
        series_number=stated.integer("SeriesNumber"),
        series_description=stated.text("SeriesDescription"),
        time=time,
        protocol_name=stated.text("ProtocolName"),
        body_part=stated.text("BodyPartExamined") or _meanings(stated, "AnatomicRegionSequence"),
        manufacturer=stated.text("Manufacturer"),
        frame_of_reference_uid=stated.text("FrameOfReferenceUID"),
        image_type=image.image_type,
        map_unit=image.map_unit,
        slice_thickness_mm=stated.number("SliceThickness"),
        acquisition_number=stated.integer("FrameAcquisitionNumber", "AcquisitionNumber"),
        pass_index=pass_index,
        pass_count=pass_count,
        contrast_agent=_agent(stated),
        injection_time=_injection_time(stated, time or image.study_time),
        kernel=stated.text("ConvolutionKernel"),
        kvp=_energy([stated.number("KVP")]),
        kev=_kev(stated),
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
    """The energy of a virtual monoenergetic image. Many scanners give it only in the series' name."""
    places = stated, *stated.items("MultienergyCTCharacteristicsSequence")
    named = NAMED_KEV.findall(f"{stated.text('SeriesDescription')} {stated.text('ImageComments')}")
    return _energy([*(place.number("MonoenergeticEnergyEquivalent") for place in places), *map(float, named)])


def _energy(stated: Iterable[float | None]) -> float | None:
    return next((value for value in stated if value and ENERGY_RANGE[0] <= value <= ENERGY_RANGE[1]), None)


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
    """The field strength in tesla. Old GE scanners state it in gauss."""
    return stated / 10_000 if stated and stated > 100 else stated
