"""What a later study needs of this one, in a small file that outlives the images.

It is a NumPy archive without pickles: a JSON summary, the liver's surroundings on a coarse grid for registration, and
the liver alone in each phase.
"""

import datetime as dt
import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.board import LiverResponse
from inference.domain.findings import Findings
from inference.domain.lesion import EarlierVerdict, Lesion
from inference.domain.organs import Organs
from inference.domain.patient_id import is_stand_in
from inference.domain.protocol import Phase
from inference.domain.ranking import is_tumour
from inference.domain.review import RejectedFinding
from inference.domain.structures import Structure
from inference.domain.study import Modality, Study
from inference.domain.timeline import Timeline, TimePoint
from inference.domain.treatment import Response, Treatment
from inference.domain.veins import TumourInVein, Vein
from inference.imaging.grid import Grid, Point
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize
from inference.imaging.statistics import median
from inference.priors.matching import Ball
from inference.priors.rejections import to_remember
from inference.priors.snapshot import PhaseImage, Snapshot, Technique, blood_levels, take_snapshot

SPACING_MM = (4.0, 3.0, 3.0)
MARGIN_MM = 25.0
# A phase is stored in bytes, in steps well below its noise. Whatever lies beyond their range stands out anyway.
DARKEST, STEP, NO_VALUE = -60.0, 2.0, 255
# In the portal phase the aorta is half as bright again as the liver: before it far more, and later hardly brighter.
PORTAL_AORTA_TO_LIVER = (1.3, 2.0)
USUAL_PORTAL_AORTA_HU = 160.0
# An age is given in whole years, and sometimes as at the time of booking.
BIRTH_YEARS_APART = 2.5


class RecordError(Exception):
    """A record is missing, damaged, or from a later release."""


def id_key(patient_id: str, issuer: str) -> str:
    """A digest of a patient ID and its issuer. Empty for an ID that names nobody."""
    names = [patient_id.strip(), issuer.strip()]
    return "" if is_stand_in(patient_id) else hashlib.sha256(json.dumps(names).encode()).hexdigest()


class Subject(BaseModel, frozen=True):
    """Enough about a patient to tell whether two studies are of the same one."""

    key: str
    """From `id_key`."""
    sex: str | None
    birth_year: float | None

    @classmethod
    def of(cls, study: Study) -> "Subject":
        patient = study.patient
        key = id_key(patient.id, patient.issuer)
        born = None if patient.age_years is None or study.date is None else round(study.date.year - patient.age_years)
        return cls(key=key, sex=patient.sex if patient.sex in ("F", "M") else None, birth_year=born)

    def has_id_of(self, other: "Subject") -> bool:
        return bool(self.key) and self.key == other.key

    def contradicts(self, other: "Subject") -> bool:
        """One ID is sometimes given to several people, by an anonymiser or in an emergency."""
        if self.sex and other.sex and self.sex != other.sex:
            return True
        return bool(
            self.birth_year and other.birth_year and abs(self.birth_year - other.birth_year) > BIRTH_YEARS_APART
        )


class PriorLesion(BaseModel, frozen=True):
    """A lesion as a record keeps it."""

    number: int
    tracking_uid: str
    centre_mm: Point
    long_axis_mm: float
    volume_ml: float
    before: tuple[tuple[int, float], ...]
    """Its long axis in earlier studies: days before this one and mm, the latest first."""
    comparable_days: int = 0
    """How far back those sizes are comparable with this one."""
    timeline: Timeline | None = None
    """None in older records, which know only its sizes."""
    treatment: Treatment | None = None
    may_live: bool = True
    """It was a tumour, and not shown to be dead. Older records do not say."""
    verdict: EarlierVerdict | None = None
    is_unsized: bool = False
    outline_mm: float | None = None
    """As `Lesion.outline_mm`."""

    def timeline_until(self, day: dt.date) -> Timeline:
        """Its timeline, given the date of the record's study."""
        sizes = (*self.before[::-1], (0, self.long_axis_mm))
        return self.timeline or Timeline(tuple(TimePoint(day - dt.timedelta(ago), round(mm)) for ago, mm in sizes))


class StoredPhases(BaseModel, frozen=True):
    """What the archive's arrays `phases` and `lesions` hold."""

    grid: Grid
    modality: Modality
    techniques: tuple[Technique, ...]


class Record(BaseModel, frozen=True):
    """The summary of an analysed study. It is stored, so its fields keep their names."""

    version: Literal[1] = 1
    subject: Subject
    study_uid: str
    date: dt.date | None
    grid: Grid
    lesions: tuple[PriorLesion, ...] | None
    """None where lesions were not looked for."""
    phases: StoredPhases | None = None
    """None in the records of release 0.1.0."""
    responses: tuple[LiverResponse, ...] | None = None
    """None in older records."""
    baselines: tuple[LiverResponse, ...] = ()
    tumour_in_vein: TumourInVein = TumourInVein.NOT_ASSESSABLE
    patent: tuple[Vein, ...] = ()
    rejected: tuple[RejectedFinding, ...] = ()
    """What readers rejected in this study or an earlier one."""


def coarse_organs(aligned: AlignedStudy, anatomy: Anatomy) -> Organs:
    """The liver and its surroundings on the coarse grid on which two studies are registered."""
    box = anatomy.grid.box_around(anatomy.liver, MARGIN_MM)
    fine = anatomy.grid.crop(box)
    grid = fine.with_spacing(SPACING_MM)
    values = resize(aligned.reference.values[box], grid.shape)
    labels = resample_labels(anatomy.structures[box].astype(np.uint8), fine, grid)
    return Organs(grid, labels, np.nan_to_num(values))


def write_record(findings: Findings, study: Study, tracking_uids: Mapping[int, str], path: Path) -> None:
    """Saves the record of an analysed study. `tracking_uids` are those in the results, by lesion number."""
    organs = coarse_organs(findings.aligned, findings.anatomy)
    snapshot = take_snapshot(findings.aligned, findings.anatomy)
    techniques = tuple(image.technique for image in snapshot.images)
    lesions = tuple(_prior_lesion(lesion, tracking_uids[lesion.number]) for lesion in findings.lesions)
    record = Record(
        subject=Subject.of(study),
        study_uid=study.instance_uid,
        date=study.date,
        grid=organs.grid,
        lesions=lesions if findings.search else None,
        phases=StoredPhases(grid=snapshot.grid, modality=snapshot.modality, techniques=techniques),
        responses=findings.board.responses,
        baselines=findings.board.baselines,
        tumour_in_vein=findings.veins.tumour_in_vein,
        patent=findings.veins.patent,
        rejected=to_remember(findings, study.date),
    )
    # Registration needs neither units nor more than a thousand grey levels, and these compress well.
    values = np.round(organs.values * (1000 / max(float(np.abs(organs.values).max()), 1e-6))).astype(np.int16)
    steps = np.clip((np.array([image.values for image in snapshot.images]) - DARKEST) / STEP, 0, NO_VALUE - 1)
    phases = np.nan_to_num(steps.round(), nan=NO_VALUE).astype(np.uint8)
    with path.open("wb") as file:
        summary = np.frombuffer(record.model_dump_json().encode(), np.uint8)
        np.savez_compressed(
            file, summary=summary, labels=organs.labels, values=values, phases=phases, lesions=snapshot.lesions
        )


def _prior_lesion(lesion: Lesion, tracking_uid: str) -> PriorLesion:
    size, change = lesion.size, lesion.change
    return PriorLesion(
        number=lesion.number,
        tracking_uid=tracking_uid,
        centre_mm=size.centre_mm,
        long_axis_mm=size.long_axis.length_mm,
        volume_ml=size.volume_ml,
        before=change.history if change else (),
        comparable_days=max((days for days, _ in change.comparable_history), default=0) if change else 0,
        timeline=lesion.timeline if lesion.timeline.points else None,
        treatment=lesion.treatment,
        may_live=is_tumour(lesion) and lesion.response is not Response.NONVIABLE,
        is_unsized=lesion.is_unsized,
        outline_mm=lesion.outline_mm,
        verdict=lesion.confirmation.verdict if lesion.confirmation else _unless_rejected(lesion.earlier_verdict),
    )


def _unless_rejected(verdict: EarlierVerdict | None) -> EarlierVerdict | None:
    """A rejection ends once a lesion is listed at its place."""
    return None if verdict and verdict.rejected else verdict


def read_record(path: Path) -> Record:
    """A record's summary. Raises RecordError if the file cannot be read."""
    with _opened(path) as archive:
        return Record.model_validate_json(archive["summary"].tobytes())


def read_organs(path: Path, record: Record) -> Organs:
    """A record's images and labels. Raises RecordError if the file cannot be read."""
    with _opened(path) as archive:
        return Organs(record.grid, archive["labels"], archive["values"].astype(np.float32))


def read_snapshot(path: Path, record: Record) -> Snapshot:
    """A record's phases and lesions. Raises RecordError if the file cannot be read."""
    if record.phases is None:
        return _snapshot_of_reference(read_organs(path, record), record.lesions or ())
    with _opened(path) as archive:
        values = (np.where(each == NO_VALUE, np.nan, DARKEST + STEP * each) for each in archive["phases"])
        images = tuple(map(PhaseImage, record.phases.techniques, (each.astype(np.float32) for each in values)))
        return Snapshot(record.phases.grid, record.phases.modality, archive["lesions"], images)


def _snapshot_of_reference(organs: Organs, lesions: tuple[PriorLesion, ...]) -> Snapshot:
    """What a record without phases can show: its lesions as balls, and its one image if that is a portal phase CT.

    The image has lost its units and its name, but not its zero, so the vessels still tell the phase.
    """
    grid, in_liver = organs.grid, organs.labels == Structure.LIVER
    points_mm, numbers = grid.to_patient(np.argwhere(in_liver)), np.zeros(np.count_nonzero(in_liver), np.uint16)
    for lesion in lesions:
        radius_mm = Ball(lesion.centre_mm, lesion.volume_ml).radius_mm
        numbers[np.linalg.norm(points_mm - lesion.centre_mm, axis=1) <= radius_mm] = lesion.number
    outlines = np.zeros(grid.shape, np.uint16)
    outlines[in_liver] = numbers

    liver, (aorta, vein) = median(organs.values[in_liver]), blood_levels(organs.values, organs.labels)
    is_ct = organs.values.min() < -abs(liver)  # fat or air
    least, most = (ratio * liver for ratio in PORTAL_AORTA_TO_LIVER)
    if not (is_ct and aorta and vein and least <= aorta <= most and vein > liver):
        return Snapshot(grid, Modality.CT if is_ct else Modality.MR, outlines, ())
    scale = USUAL_PORTAL_AORTA_HU / aorta
    # The slices' own thickness is lost too. The usual 5 mm and the grid's 4 mm add up to about 6.
    technique = Technique(
        phase=Phase.PORTAL, slice_mm=6.0, liver=liver * scale, aorta=aorta * scale, portal_vein=vein * scale
    )
    return Snapshot(
        grid, Modality.CT, outlines, (PhaseImage(technique, np.where(in_liver, organs.values * scale, np.nan)),)
    )


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with path.open("rb") as file:
            yield np.lib.npyio.NpzFile(file, allow_pickle=False)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise RecordError(f"{path} is not a readable record of an earlier study") from error
