"""Small DICOM studies of ellipsoids, and findings made by hand to go with them."""

from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.valuerep import format_number_as_ds

from dicom_node.reading.files import find_files
from dicom_node.reading.studies import read_studies
from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card, Validation
from inference.domain.facts import ClinicalFacts
from inference.domain.findings import Adequacy, Comparison, Findings, LesionSearch, VanishedLesion
from inference.domain.lesion import (
    Category,
    Change,
    Feature,
    Grade,
    Lesion,
    LesionType,
    Observation,
    Opinion,
    PhaseValue,
    Verdict,
)
from inference.domain.liver import Band, FibrosisStage, LiverAssessment, SerumScore
from inference.domain.protocol import Agent, Phase, PhaseCall, Protocol
from inference.domain.structures import Structure

BODY, LIVER, SPLEEN, LESION = 10, 100, 130, 200
"""Pixel values. Lesion n has LESION + n, so that the images themselves say where each structure is."""
CLASSES = {
    ("CT", False): uid.CTImageStorage,
    ("CT", True): uid.EnhancedCTImageStorage,
    ("MR", False): uid.MRImageStorage,
    ("MR", True): uid.EnhancedMRImageStorage,
}
DETECTOR = Card(
    name="ct-lesions",
    version="1.2",
    description="",
    trained_on="patients",
    validation=(Validation(on="patients", cohort="test", patients=8, figures={}),),
)
SENSITIVITY = "The detector found 41 of 50 lesions of 10 mm or more."
HCC = {
    "segments": (7, 8),
    "values": (PhaseValue(Phase.ARTERIAL, 35.2, 131.6, 74.4), PhaseValue(Phase.PORTAL, 70.0, 88.4, 112.2)),
    "observations": (
        Observation.of(Feature.NONRIM_APHE, True, "57 HU above liver"),
        Observation.of(Feature.NONPERIPHERAL_WASHOUT, True, "24 HU below liver, where ≥ 10 counts"),
        Observation.of(Feature.CAPSULE, False, "no rim"),
        Observation.unknown(Feature.DELAYED_CENTRAL_ENHANCEMENT, "no delayed phase"),
    ),
    "type": LesionType.HCC,
    "type_reasons": ("nonrim APHE with washout",),
    "grade": Grade(Category.LR_5, False, ("20 mm or more with nonrim APHE and washout",)),
}
CYST = {"segments": (2,), "type": LesionType.CYST, "grade": Grade(Category.LR_1, False, ("a definite cyst",))}
EVERYTHING = HCC | {
    "opinions": (
        Opinion("site-classifier", Verdict.DECIDED, "HCC", (("hcc", 0.876), ("metastasis", 0.124))),
        Opinion("simulated", Verdict.ABSTAINED, "no delayed phase"),
    ),
    "tracking_uid": "2.25.77",
    "change": Change(11.2, 90, ((400, 8.4),)),
}


def balls(count):
    """Centres and radii of up to 48 lesions in the liver. A few are large, and differ in size."""
    if count <= 3:
        return [((-55, 0, 0), 13), ((-15, 15, 10), 9), ((-20, -20, -10), 7)][:count]
    return [((x, y, z), 4.5) for z in (-15, 0, 15) for y in (-21, -7, 7, 21) for x in (-56, -42, -28, -14)][:count]


def paint(points_mm, lesions):
    def inside(centre, radii):
        return (((points_mm - centre) / radii) ** 2).sum(-1) <= 1

    values = np.full(points_mm.shape[:-1], BODY, "<i2")
    values[inside((-35, 0, 0), (55, 50, 38))] = LIVER
    values[inside((60, 20, 0), (18, 24, 20))] = SPLEEN
    for number, (centre, radius) in enumerate(lesions, start=1):
        values[inside(centre, (radius, radius * 0.8, radius))] = LESION + number
    return values


@dataclass(frozen=True)
class Scan:
    """A series that is centred on the origin."""

    modality: str = "CT"
    enhanced: bool = False
    matrix: tuple[int, int] = (67, 93)
    pixel_mm: tuple[float, float] = (1.9, 2.1)
    orientation: tuple[float, ...] = (1, 0, 0, 0, 1, 0)
    heights_mm: tuple[float, ...] = tuple(range(-50, 51, 5))

    def instances(self, lesions, **attributes):
        axes = np.reshape(self.orientation, (2, 3))[::-1] * np.array(self.pixel_mm)[:, None]
        offsets = np.moveaxis(np.indices(self.matrix), 0, -1) @ axes
        corners = [np.array([0, 0, z]) - offsets[-1, -1] / 2 for z in self.heights_mm]
        planes = [paint(corner + offsets, lesions) for corner in corners]
        header = partial(self._header, {"SeriesInstanceUID": uid.generate_uid()} | attributes)
        measures = {"PixelSpacing": _decimals(self.pixel_mm), "SliceThickness": 5}
        orientation = {"ImageOrientationPatient": _decimals(self.orientation)}
        positions = [{"ImagePositionPatient": _decimals(corner)} for corner in corners]
        if not self.enhanced:
            return [
                header(InstanceNumber=number, PixelData=plane.tobytes(), **measures, **orientation, **position)
                for number, (plane, position) in enumerate(zip(planes, positions, strict=True), start=1)
            ]
        shared = _item(PixelMeasuresSequence=[_item(**measures)], PlaneOrientationSequence=[_item(**orientation)])
        own = [_item(PlanePositionSequence=[_item(**position)]) for position in positions]
        frames = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": own}
        return [header(InstanceNumber=1, NumberOfFrames=len(planes), PixelData=np.stack(planes).tobytes(), **frames)]

    def _header(self, attributes, **own):
        instance = _item(
            SOPClassUID=CLASSES[self.modality, self.enhanced],
            SOPInstanceUID=uid.generate_uid(),
            StudyInstanceUID="2.25.1",
            FrameOfReferenceUID="2.25.2",
            SpecificCharacterSet="ISO_IR 100",
            PatientName="Phantöm^Testfall",
            PatientID="P1",
            AccessionNumber="A1",
            StudyDate="20240506",
            StudyTime="101500",
            Modality=self.modality,
            SeriesNumber=4,
            ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
            Rows=self.matrix[0],
            Columns=self.matrix[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=1,
            RescaleSlope=1,
            RescaleIntercept=0,
        )
        instance.update(attributes | own)
        instance.file_meta = FileMetaDataset()
        instance.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        return instance


def save_and_read(instances, folder):
    folder.mkdir(parents=True)
    for index, instance in enumerate(instances):
        instance.save_as(folder / f"{index}.dcm", enforce_file_format=True)
    (source,) = read_studies(find_files(folder))
    return source


def findings_for(source, *descriptions, lesions_at=None, **changes):
    """What a perfect analysis would find in a study of `Scan`s. Lesions without a description are HCCs.

    With `lesions_at`, the anatomy is drawn in patient space and the images are not looked at.
    """
    volume = source.study.volumes[-1]
    points_mm = volume.grid.to_patient(np.moveaxis(np.indices(volume.grid.shape), 0, -1))
    whole = volume.pixels if lesions_at is None else paint(points_mm, lesions_at)
    box = volume.grid.box_around(whole >= LIVER, margin_mm=6)
    grid, values = volume.grid.crop(box), whole[box]
    structures = np.select([values == SPLEEN, values >= LIVER], [Structure.SPLEEN, Structure.LIVER]).astype(np.uint8)
    anatomy = Anatomy(grid, structures, np.maximum(values - LESION, 0).astype(np.uint16))
    lesions = tuple(
        replace(Lesion(number, measure(anatomy.lesions == number, grid)), **(descriptions[number - 1 :] or [HCC])[0])
        for number in np.unique(anatomy.lesions)[1:].tolist()
    )
    call = PhaseCall(volume, Phase.PORTAL, seconds=70.0)
    reference = AlignedVolume(call, values.astype(np.float32))
    liver_ml, spleen_ml = (mask.sum() * grid.voxel_ml for mask in (anatomy.liver, anatomy.spleen))
    findings = Findings(
        protocol=Protocol((call,), Agent.UNKNOWN, call),
        facts=ClinicalFacts(hcc_risk=True),
        aligned=AlignedStudy(grid, volume.modality, Agent.UNKNOWN, reference, (reference,)),
        anatomy=anatomy,
        liver=LiverAssessment(liver_ml, spleen_volume_ml=spleen_ml or None),
        lesions=lesions,
        search=LesionSearch(SENSITIVITY, validated_on_patients=True),
        adequacy=Adequacy(),
        models=(DETECTOR,),
    )
    return replace(findings, **changes)


def with_everything(findings):
    """Adds every optional part that is not a lesion's."""
    stage = FibrosisStage(2, 3, "Scheuer", "hepatitis B", "site-fibrosis", (("cirrhosis", 0.214),), prefix="S")
    liver = replace(
        findings.liver,
        liver_to_spleen_volume_ratio=12.54,
        segment_volumes_ml=(9.6, 50.2, 40.4, 60.1, 70.3, 60.2, 70.1, 78.2),
        left_lobe_ml=150.7,
        right_lobe_ml=278.8,
        segmental_volume_ratio=0.2957,
        normalised_enhancement=0.6149,
        liver_to_spleen_signal_ratio=1.7321,
        unenhanced_liver_hu=31.4,
        unenhanced_spleen_hu=np.float32(47.6),
        fat_fraction_percent=12.34,
        steatosis=np.True_,
        fib4=SerumScore(3.456, Band.HIGH, "AST 80 U/L on 2024-05-01"),
        apri=SerumScore(0.912, Band.INDETERMINATE, "AST 80 U/L on 2024-05-01"),
        fibrosis=stage,
        notes=("Iron was not assessed.",),
    )
    models = (DETECTOR, DETECTOR.model_copy(update={"name": "site-classifier", "version": "3"}))
    comparison = Comparison("2.25.9", date(2024, 2, 6), (VanishedLesion(50, 11.6),))
    return replace(findings, liver=liver, models=models, comparison=comparison, limitations=("No delayed phase.",))


def read_result(results, kind):
    return pydicom.dcmread(next(result.path for result in results if result.kind is kind))


def content_items(item, meaning=None):
    """Everything beneath an SR content item, or what has a concept name with this meaning."""
    found = []
    for child in item.get("ContentSequence", []):
        if meaning is None or meaning in [name.CodeMeaning for name in child.get("ConceptNameCodeSequence", [])]:
            found.append(child)
        found += content_items(child, meaning)
    return found


def all_text(report):
    return "\n".join(item.TextValue for item in content_items(report) if item.ValueType == "TEXT")


def _item(**attributes):
    item = Dataset()
    item.update(attributes)
    return item


def _decimals(values):
    return [format_number_as_ds(round(float(value), 7)) for value in values]
