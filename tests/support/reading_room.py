"""A bench on which studies are reviewed. The liver is simulated, and the test says what the detector finds in it."""

from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from unittest.mock import patch

import numpy as np
import pydicom

from dicom_node.analysis import runner
from dicom_node.results.kinds import Status
from dicom_node.service import operations, patient_facts, reviews
from inference import pipeline
from inference.detection import drawing
from inference.detection.detect import DetectorResult, lesion_model
from inference.domain.detection import Detection, DrawnLesions
from inference.domain.edits import Edit, EditKind
from inference.domain.facts import ClinicalFacts
from inference.domain.protocol import Protocol
from inference.domain.review import Seen
from inference.domain.study import Modality, Patient
from inference.lesions import characterise
from inference.models.library import Library
from inference.priors import fingerprints
from inference.review.moving import moved
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.phantom.build import COARSE_MM, phantom_body
from inference.training.simulation.protocols import THREE_PHASE
from inference.training.simulation.study import simulate
from inference.training.simulation.tissues import draw_exam
from storage.tables import StudyRow
from tests.support import quick_analysis
from tests.support.network import PATIENT_ID, free_port, series
from tests.support.service import Bench

FIRST_DAY = date(2024, 1, 10)
HCC, CYST = LesionKind.HCC, LesionKind.CYST
ANNA, BEN = "anna (console)", "ben (console)"
USUAL = ((HCC, 30), (HCC, 22), (CYST, 18))
EMPTY_PLACE = 3


@cache
def _patient():
    body = phantom_body(np.random.default_rng(1), COARSE_MM).cropped()
    exam, rng = draw_exam(Modality.CT, np.random.default_rng(1)), np.random.default_rng(2)
    made = simulate(body, exam, THREE_PHASE, [draw_design(rng, HCC, 32, 1.0) for _ in range(4)], rng)
    return body, exam, [lesion.centre_mm for lesion in made.lesions]


def place(index):
    """One of four places in the liver."""
    return tuple(map(float, _patient()[2][index]))


@cache
def scan(*lesions):
    """The patient with a lesion, given by kind and diameter, in each of the first places."""
    body, exam, places = _patient()
    rng = np.random.default_rng(2)
    designs = [draw_design(rng, kind, size_mm, 1.0) for kind, size_mm in lesions]
    return simulate(body, exam, THREE_PHASE, designs, rng, centres_mm=places[: len(lesions)])


def outline(made, index):
    """The true mask of the lesion at a place."""
    lesions, grid = made.anatomy.lesions, made.anatomy.grid
    return lesions == lesions[tuple(np.rint(grid.to_index(place(index))).astype(int))]


def ball(made, index, diameter_mm):
    grid = made.anatomy.grid
    points_mm = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    return np.linalg.norm(points_mm - place(index), axis=-1) <= diameter_mm / 2


def detected(made, *places):
    return [ball(made, index, 14) if index == EMPTY_PLACE else outline(made, index) for index in places]


def study(room, *places, lesions=USUAL, day=0):
    return room.study(scan(*lesions), detected(scan(*lesions), *places), day)


def diameter(index, length_mm):
    return tuple(tuple(np.add(place(index), (side * length_mm / 2, 0, 0)).tolist()) for side in (-1, 1))


def shown(review):
    return {each.number: Seen.of(each.lesion) for each in review.draft.lesions if each.is_listed}


def reported(case):
    return {each.number: Seen.of(each) for each in case.findings.lesions}


@dataclass
class Case:
    """One study in the room, and what its latest analysis found."""

    room: "ReadingRoom"
    images: list
    made: object
    masks: list
    drawn: list | None = None
    findings: object = None

    @property
    def id(self):
        return self.room.summary(self.images).id

    @property
    def numbers(self):
        return [each.number for each in self.findings.lesions]

    @property
    def state(self):
        with self.room.index.read() as session:
            return session.get(StudyRow, self.id).review.state

    def at(self, index):
        """The reported lesion at a place."""
        number = self.findings.anatomy.lesions[
            tuple(np.rint(self.made.anatomy.grid.to_index(place(index))).astype(int))
        ]
        return next((each for each in self.findings.lesions if each.number == number), None)

    def show(self):
        return reviews.show(self.room.index, self.id, actor=ANNA)

    def edit(self, kind, lesion=None, actor=ANNA, seen=None, request=None, **fields):
        edit = Edit(EditKind(kind), lesion, **fields)
        return reviews.record(self.room.index, self.id, edit, seen or self.show().version, actor=actor, request=request)

    def undo(self, edit_id):
        return reviews.undo(self.room.index, self.id, edit_id, actor=ANNA)

    def sign(self, actor=ANNA):
        reviews.sign_off(self.room.index, self.id, self.show().version, actor=actor)
        self.room.work()

    def rerun(self, masks=None, drawn=None):
        """As with another model, or a person's SEG."""
        self.masks, self.drawn = self.masks if masks is None else masks, drawn
        operations.rerun(self.room.index, self.id, actor="test")
        self.room.work()


class ReadingRoom(Bench):
    """The real stages from the detector's lesions on, without classifiers and without the DICOM results."""

    def __init__(self, folder):
        super().__init__(folder, console={"port": free_port(), "users": {}})
        self.cases = {}
        patient_facts.set_facts(self.index, PATIENT_ID, "", ClinicalFacts(hcc_risk=True), actor="test")

    def study(self, made, masks, day=0):
        images = series(1, StudyDate=f"{FIRST_DAY + timedelta(day):%Y%m%d}")
        case = self.cases[images[0].StudyInstanceUID] = Case(self, images, made, masks)
        self.send(images)
        self.work()
        return case

    def work(self):
        for _ in self.cases:
            self.examine()
        self.deliver()

    def run(self, job, limits):
        header = pydicom.dcmread(job.files[0], stop_before_pixels=True)
        case, day = self.cases[header.StudyInstanceUID], date.fromisoformat(header.StudyDate)
        patient = Patient(header.PatientID, "", 60, "F")
        study = replace(
            case.made.study, instance_uid=header.StudyInstanceUID, patient=patient, date=day, facts=job.facts
        )
        sizes = [int(mask.sum()) for mask in (*case.masks, *(case.drawn or ()))]
        basis = repr((header.PatientID, job.facts, sizes, fingerprints(job.priors, study)))
        identity = repr((basis, job.review and job.review.step))
        if identity == job.current_identity:
            return runner.Outcome(Status.UNCHANGED, identity=identity)
        case.findings = _analyse(case, study, pipeline.AnalysisOptions(True, False, job.priors, (), job.review, basis))
        self.jobs.append(job)
        with patch.object(runner, "write_slices"):
            kept = runner._keep(case.findings, type("Source", (), {"study": study}), job, identity)
        return replace(kept, results=quick_analysis.run(replace(job, priors=(), current_identity=None)).results)


def _analyse(case, study, wanted):
    aligned, library = case.made.aligned, Library(None)
    protocol = Protocol(tuple(each.call for each in aligned.volumes), aligned.agent, aligned.reference.call)
    signed, _ = moved(wanted.review, protocol, aligned, None) if wanted.review else ([], [])
    drawn = []
    if case.drawn is not None:
        labels = sum((mask * number for number, mask in enumerate(case.drawn, start=1)), 0 * case.made.anatomy.lesions)
        drawn = [DrawnLesions(aligned.reference.call.volume, labels, 700)]
    with _without_networks(case, lesion_model(aligned.modality, library).card):
        drawn_study = drawing.draw(aligned, None, library, with_lesions=True, drawn=drawn, signed=signed)
        return pipeline.interpret(study, protocol, aligned, drawn_study, library, wanted)


@contextmanager
def _without_networks(case, card):
    anatomy = case.made.anatomy
    found = tuple(Detection(box := anatomy.grid.box_around(mask), mask[box], 1.0, ()) for mask in case.masks)

    def outlined(aligned, organs, liver, lesions, library):
        return replace(anatomy, lesions=lesions), [], []

    with (
        patch.object(
            drawing, "detect_with_outside", return_value=(DetectorResult(found, anatomy.liver, None, card), ())
        ),
        patch.object(drawing, "outside_limitations", return_value=[]),
        patch.object(drawing, "outline_anatomy", outlined),
        patch.object(characterise, "consult", lambda lesions, *_: ([[] for _ in lesions], ())),
    ):
        yield
