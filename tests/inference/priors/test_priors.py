import json
from dataclasses import replace
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from inference.board.response import baseline
from inference.detection.size import measure
from inference.domain.board import Board, ResponseCriteria
from inference.domain.category import Category
from inference.domain.facts import ClinicalFacts
from inference.domain.findings import LesionSearch, UndetectedLesion, VanishedLesion
from inference.domain.lesion import Feature, Lesion
from inference.domain.protocol import Phase
from inference.domain.study import Modality, Patient
from inference.domain.timeline import Timeline, TimePoint
from inference.domain.treatment import Basis, Response, Treatment, TreatmentKind
from inference.domain.veins import Veins
from inference.priors import compare, comparison, evidence, fingerprints, write_record
from inference.priors.matching import Ball, match
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.phantom.build import COARSE_MM, phantom_body
from inference.training.simulation.protocols import THREE_PHASE
from inference.training.simulation.study import simulate
from inference.training.simulation.tissues import draw_exam
from tests.support.nodules import describe

SEARCH = LesionSearch("", validated_on_patients=True)
PATIENT = Patient("P-4711", "CLINIC", 60, "F")
FIRST_DAY = date(2024, 1, 10)


@pytest.fixture(scope="module")
def scan():
    """Scans one patient on any day. `sizes_mm` has a diameter, or None, for each of four places in the liver."""
    body = phantom_body(np.random.default_rng(1), COARSE_MM).cropped()
    exam = draw_exam(Modality.CT, np.random.default_rng(1))

    def run(sizes_mm, centres_mm=None, kind=LesionKind.HCC):
        rng = np.random.default_rng(2)
        designs = [draw_design(rng, kind, size_mm, 1.0) for size_mm in sizes_mm]
        return simulate(body, exam, THREE_PHASE, designs, rng, centres_mm=centres_mm)

    places = [lesion.centre_mm for lesion in run([32] * 4).lesions]

    def scan(day, sizes_mm, shift_mm=(0, 0, 0), kind=LesionKind.HCC):
        sizes, centres = zip(*((mm, place) for mm, place in zip(sizes_mm, places, strict=True) if mm), strict=True)
        made = run(sizes, centres, kind)
        grid = replace(body.grid, origin_mm=tuple(np.add(body.grid.origin_mm, shift_mm)))
        numbers = made.anatomy.lesions
        return SimpleNamespace(
            study=replace(made.study, instance_uid=f"1.{day}", patient=PATIENT, date=FIRST_DAY + timedelta(day)),
            aligned=replace(made.aligned, grid=grid),
            anatomy=replace(made.anatomy, grid=grid),
            lesions=tuple(Lesion(each.number, measure(numbers == each.number, grid)) for each in made.lesions),
            search=SEARCH,
            board=Board(),
            veins=Veins(),
            review=None,
            rejected_earlier=(),
            sheet=None,
        )

    return scan


def record(found, path, **changes):
    uids = {
        lesion.number: lesion.tracking_uid or f"{found.study.instance_uid}.{lesion.number}" for lesion in found.lesions
    }
    write_record(found, replace(found.study, **changes), uids, path)
    return path


def follow(found, *records, **changes):
    return compare(found.lesions, found.aligned, found.anatomy, replace(found.study, **changes), records)


def missing(found, number):
    """As a detector that misses this lesion would have it."""
    anatomy = replace(found.anatomy, lesions=np.where(found.anatomy.lesions == number, 0, found.anatomy.lesions))
    lesions = tuple(lesion for lesion in found.lesions if lesion.number != number)
    return SimpleNamespace(**vars(found) | {"anatomy": anatomy, "lesions": lesions})


def released(path):
    """The record as release 0.1.0 wrote it, with the reference image alone."""
    with np.load(path) as archive:
        summary = json.loads(archive["summary"].tobytes()) | {"search_validated": True}
        arrays = {"labels": archive["labels"], "values": archive["values"].astype(np.int32)}
    for field in ("phases", "responses", "baselines", "tumour_in_vein", "patent"):
        del summary[field]
    for lesion in summary["lesions"]:
        for field in ("comparable_days", "timeline", "treatment", "may_live"):
            del lesion[field]
    np.savez(path, summary=np.frombuffer(json.dumps(summary).encode(), np.uint8), **arrays)
    return path


def with_phases(found, *phases):
    volumes = tuple(volume for volume in found.aligned.volumes if volume.call.phase in phases)
    return SimpleNamespace(**vars(found) | {"aligned": replace(found.aligned, volumes=volumes, reference=volumes[-1])})


@pytest.fixture(scope="module")
def first(scan):
    return scan(0, [16, 20, 22, None])


@pytest.fixture(scope="module")
def second(scan):
    return scan(120, [None, 20, 36, 15], shift_mm=(15, -40, 700))


def test_lesions_keep_their_numbers_in_another_frame_of_reference(first, second, tmp_path):
    compared = follow(second, record(first, tmp_path / "first"))
    same, grown, new = compared.lesions
    assert [(each.number, each.tracking_uid) for each in compared.lesions] == [(2, "1.0.2"), (3, "1.0.3"), (4, None)]
    assert (same.change.prior_long_axis_mm, same.change.days) == (first.lesions[1].size.long_axis.length_mm, 120)
    assert new.change.is_new
    assert compared.comparison.vanished == (VanishedLesion(1, first.lesions[0].size.long_axis.length_mm),)
    assert np.array_equal(compared.anatomy.lesions == 3, second.anatomy.lesions == 2)
    assert compared.limitations == ()

    for lesion, has_grown in ((same, False), (grown, True), (new, False)):
        found = describe(lesion, second.aligned, compared.anatomy, ClinicalFacts(hcc_risk=True))
        assert (
            any(each.feature is Feature.THRESHOLD_GROWTH and each.present for each in found.observations) is has_grown
        )


def test_a_third_study_inherits_the_history_and_reuses_no_number(scan, first, tmp_path):
    records = [record(first, tmp_path / "first")]
    middle = scan(80, [16, None, None, None])
    middle.lesions = follow(middle, *records).lesions
    records.append(record(middle, tmp_path / "middle"))
    old, new = follow(scan(170, [26, None, None, 20]), *records).lesions
    assert (old.number, old.tracking_uid, old.change.days, old.change.before[0][0]) == (1, "1.0.1", 90, 170)
    assert new.number == 4


@pytest.mark.parametrize(
    ("then", "now"),
    [
        pytest.param({"patient": replace(PATIENT, id="P-4712")}, {}, id="another ID"),
        pytest.param({"patient": replace(PATIENT, issuer="")}, {}, id="another issuer"),
        pytest.param({"patient": Patient(" ")}, {"patient": Patient(" ")}, id="no ID"),
        pytest.param({"patient": Patient("Anonymous")}, {"patient": Patient("Anonymous")}, id="a stand-in for an ID"),
        pytest.param({"patient": replace(PATIENT, sex="M")}, {}, id="another sex"),
        pytest.param({"patient": replace(PATIENT, age_years=40)}, {}, id="another age"),
        pytest.param({"date": date(2025, 1, 1)}, {}, id="later"),
        pytest.param({"date": FIRST_DAY}, {"date": FIRST_DAY}, id="the same day"),
        pytest.param({"date": None}, {}, id="no date"),
        pytest.param({}, {"instance_uid": "1.0"}, id="the same study"),
    ],
)
def test_what_is_never_compared(first, second, tmp_path, then, now):
    compared = follow(second, record(first, tmp_path / "first", **then), **now)
    assert (compared.comparison, compared.lesions) == (None, second.lesions)


def test_a_lesion_that_a_detector_missed_is_neither_new_nor_gone(first, second, tmp_path):
    compared = follow(missing(second, 2), record(missing(first, 2), tmp_path / "a"))
    missed_then, new = compared.lesions
    assert (missed_then.change.doubt, new.change.is_new) == (evidence.SHOWS, True)
    assert [each.number for each in compared.comparison.vanished] == [1]
    assert compared.comparison.undetected == (
        UndetectedLesion(3, first.lesions[2].size.long_axis.length_mm, evidence.SHOWS),
    )


def test_sizes_from_unlike_phases_make_no_growth_now_or_later(scan, first, second, tmp_path):
    records = [record(with_phases(first, Phase.ARTERIAL), tmp_path / "a")]
    middle = with_phases(second, Phase.PORTAL)
    middle.lesions = (compared := follow(middle, *records)).lesions
    middle.anatomy = compared.anatomy
    assert {lesion.change.doubt for lesion in middle.lesions} == {evidence.UNLIKE}
    assert compared.comparison.vanished == ()

    last = follow(second, record(middle, tmp_path / "b"), date=FIRST_DAY + timedelta(150), instance_uid="1.150")
    change = last.lesions[1].change
    assert ([days for days, _ in change.history], [days for days, _ in change.comparable_history]) == ([30, 150], [30])


def test_a_released_record_serves_for_what_its_portal_image_shows(scan, tmp_path):
    then = scan(0, [20, 20, 20, None], kind=LesionKind.CYST)
    now = scan(90, [None, 20, 34, 20], kind=LesionKind.CYST)
    compared = follow(now, released(record(missing(then, 2), tmp_path / "a.npz")))
    grown, missed_then, new = compared.lesions
    assert (grown.tracking_uid, grown.change.doubt) == ("1.0.3", "")
    assert (missed_then.change.doubt, new.change.is_new) == (evidence.SHOWS, True)
    assert [each.number for each in compared.comparison.vanished] == [1]


def test_a_released_record_of_another_phase_gives_numbers_and_sizes_only(first, second, tmp_path):
    compared = follow(second, released(record(with_phases(first, Phase.ARTERIAL), tmp_path / "a.npz")))
    assert [each.tracking_uid for each in compared.lesions] == ["1.0.2", "1.0.3", None]
    assert compared.lesions[1].change.prior_long_axis_mm == first.lesions[2].size.long_axis.length_mm
    assert {each.change.doubt for each in compared.lesions} == {evidence.UNRECORDED}
    assert compared.comparison.vanished == ()


def test_only_earlier_studies_of_the_patient_identify_a_comparison(first, second, tmp_path):
    earlier, revised = record(first, tmp_path / "a"), record(missing(first, 1), tmp_path / "b")
    others = [record(first, tmp_path / "c", date=date(2025, 1, 1)), record(first, tmp_path / "d", patient=Patient("X"))]
    assert fingerprints(others, second.study) == []
    assert fingerprints([*others, earlier], second.study) == fingerprints([record(first, tmp_path / "e")], second.study)
    assert fingerprints([revised], second.study) != fingerprints([earlier], second.study)


def test_lesions_that_merge_have_neither_vanished_nor_grown(scan, tmp_path):
    now = scan(90, [None, None, 36, None])
    size = now.lesions[0].size
    halves = tuple(
        Lesion(number, replace(size, centre_mm=tuple(np.add(size.centre_mm, (x_mm, 0, 0))), volume_ml=3))
        for number, x_mm in ((1, -8), (2, 8))
    )
    then = SimpleNamespace(**vars(now) | {"lesions": halves})
    compared = follow(now, record(then, tmp_path / "a", date=FIRST_DAY, instance_uid="1.0"))
    assert compared.comparison.vanished == ()
    assert compared.lesions[0].change.prior_long_axis_mm == pytest.approx(size.long_axis.length_mm + 16, abs=1)


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "pickled", "newer"])
def test_an_unreadable_record_is_reported_and_skipped(first, second, tmp_path, damage):
    path = record(first, tmp_path / "first.npz")
    with np.load(path) as archive:
        summary = json.loads(archive["summary"].tobytes()) | {"version": 2}
    match damage:
        case "missing":
            path.unlink()
        case "empty" | "cut":
            path.write_bytes(path.read_bytes()[: 0 if damage == "empty" else 5000])
        case "pickled":
            np.savez(path, summary=np.array([{}]))
        case "newer":
            np.savez(path, summary=np.frombuffer(json.dumps(summary).encode(), np.uint8))
    compared = follow(second, path)
    assert compared.comparison is None
    assert "could not be read" in compared.limitations[0]


def test_a_record_is_small_and_holds_no_patient_id(first, tmp_path):
    path = record(first, tmp_path / "first")
    assert path.stat().st_size < 700_000
    with np.load(path) as archive:
        assert PATIENT.id.encode() not in archive["summary"].tobytes()


def test_neighbours_are_paired_as_a_whole_and_a_good_pair_is_not_broken_up():
    def balls(*x_mm):
        return [Ball((x, 0, 0), 0.5) for x in x_mm]

    assert match(balls(0, 12), balls(16, 4)) == {0: 1, 1: 0}
    assert match(balls(0, 14), balls(0, -14)) == {0: 0}
    assert match(balls(0), balls(30)) == match(balls(0), []) == {}


def test_a_record_hands_on_treatment_history_response_and_a_picture(first, tmp_path):
    treatment = Treatment(Basis.RECORDED, TreatmentKind.ABLATION, FIRST_DAY - timedelta(30))
    points = (
        TimePoint(FIRST_DAY - timedelta(60), 19, Category.LR_5),
        TimePoint(FIRST_DAY, 16, None, Response.VIABLE, 11),
    )
    treated = replace(first.lesions[0], treatment=treatment, timeline=Timeline(points, appeared=True))
    responses = (baseline(ResponseCriteria.RECIST, {1: 19}, FIRST_DAY),)
    earlier = SimpleNamespace(**vars(first) | {"lesions": (treated, *first.lesions[1:]), "board": Board(responses)})
    later = {"instance_uid": "1.90", "date": FIRST_DAY + timedelta(90)}
    path = record(earlier, tmp_path / "a.npz")

    compared = follow(first, path, **later)
    same = compared.lesions[0]
    assert (same.treatment, same.timeline, compared.past.responses) == (treatment, treated.timeline, responses)
    assert compared.lesions[1].treatment is None
    arterial = next(each for each in same.earlier_images if each.phase is Phase.ARTERIAL)
    assert same.earlier_images[0].phase is Phase.PORTAL
    assert np.allclose(np.argwhere(arterial.outline).mean(0), (np.array(arterial.values.shape) - 1) / 2, atol=1.5)
    assert np.nanmedian(arterial.values[arterial.outline]) > np.nanmedian(arterial.values) + 15

    from_release = follow(first, released(path), **later)
    assert from_release.past.responses is None
    assert from_release.lesions[0].timeline.points == (TimePoint(FIRST_DAY, treated.size.rounded_mm),)


def test_a_record_under_a_merged_id_is_a_prior(first, tmp_path):
    path = record(first, tmp_path / "a.npz")
    renamed = replace(PATIENT, id="other")
    later = replace(first.study, instance_uid="1.90", date=FIRST_DAY + timedelta(90))
    assert not fingerprints([path], replace(later, patient=renamed))
    assert fingerprints([path], replace(later, patient=replace(renamed, merged_ids=((PATIENT.id, PATIENT.issuer),))))


def test_a_study_that_cannot_be_registered_uses_no_number_again(first, tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "register", lambda *_: SimpleNamespace(fits=False))
    found = follow(first, record(first, tmp_path / "first.npz"), instance_uid="1.90", date=FIRST_DAY + timedelta(90))
    assert found.numbers_restart and [each.number for each in found.lesions] == [4, 5, 6]
    assert np.array_equal(found.anatomy.lesions == 4, first.anatomy.lesions == 1)
