"""What a later study needs of this one, in a small file that outlives the images.

It is a NumPy archive without pickles: a JSON summary, and the liver's surroundings on a coarse grid.
"""

import datetime as dt
import hashlib
import json
import re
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
from inference.domain.findings import Findings
from inference.domain.lesion import Lesion
from inference.domain.organs import Organs
from inference.domain.study import Study
from inference.imaging.grid import Grid, Point
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize

SPACING_MM = (4.0, 3.0, 3.0)
MARGIN_MM = 25.0
# An age is given in whole years, and sometimes as at the time of booking.
BIRTH_YEARS_APART = 2.5
# What anonymisers and scanners write for everyone in place of an ID.
NO_ID = re.compile(r"[\W_0x]*|anon(ym(ous|i[sz]ed)?)?|unknown|none|null|n/?a|no.?id", re.IGNORECASE)


class RecordError(Exception):
    """A record is missing, damaged, or from a later release."""


class Subject(BaseModel, frozen=True):
    """Enough about a patient to tell whether two studies are of the same one."""

    key: str
    """A digest of the patient ID and issuer; empty without an ID."""
    sex: str | None
    birth_year: float | None

    @classmethod
    def of(cls, study: Study) -> "Subject":
        patient = study.patient
        names = [patient.id.strip(), patient.issuer.strip()]
        key = "" if NO_ID.fullmatch(names[0]) else hashlib.sha256(json.dumps(names).encode()).hexdigest()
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


class Record(BaseModel, frozen=True):
    """The summary of an analysed study. It is stored, so its fields keep their names."""

    version: Literal[1] = 1
    subject: Subject
    study_uid: str
    date: dt.date | None
    grid: Grid
    lesions: tuple[PriorLesion, ...] | None
    """None where lesions were not looked for."""
    search_validated: bool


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
    lesions = tuple(_prior_lesion(lesion, tracking_uids[lesion.number]) for lesion in findings.lesions)
    record = Record(
        subject=Subject.of(study),
        study_uid=study.instance_uid,
        date=study.date,
        grid=organs.grid,
        lesions=lesions if findings.search else None,
        search_validated=bool(findings.search and findings.search.validated_on_patients),
    )
    # Registration needs neither units nor more than a thousand grey levels, and these compress well.
    values = np.round(organs.values * (1000 / max(float(np.ptp(organs.values)), 1e-6))).astype(np.int32)
    with path.open("wb") as file:
        summary = np.frombuffer(record.model_dump_json().encode(), np.uint8)
        np.savez_compressed(file, summary=summary, labels=organs.labels, values=values)


def _prior_lesion(lesion: Lesion, tracking_uid: str) -> PriorLesion:
    size, change = lesion.size, lesion.change
    before: tuple[tuple[int, float], ...] = ()
    if change and change.prior_long_axis_mm is not None:
        before = ((change.days, change.prior_long_axis_mm), *change.before)
    return PriorLesion(
        number=lesion.number,
        tracking_uid=tracking_uid,
        centre_mm=size.centre_mm,
        long_axis_mm=size.long_axis.length_mm,
        volume_ml=size.volume_ml,
        before=before,
    )


def read_record(path: Path) -> Record:
    """A record's summary. Raises RecordError if the file cannot be read."""
    with _opened(path) as archive:
        return Record.model_validate_json(archive["summary"].tobytes())


def read_organs(path: Path, record: Record) -> Organs:
    """A record's images and labels. Raises RecordError if the file cannot be read."""
    with _opened(path) as archive:
        return Organs(record.grid, archive["labels"], archive["values"].astype(np.float32))


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with path.open("rb") as file:
            yield np.lib.npyio.NpzFile(file, allow_pickle=False)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise RecordError(f"{path} is not a readable record of an earlier study") from error
