"""Studies that name the wrong patient, or lack images."""

import errno
import os
import random

import pytest
from pydicom import uid
from sqlalchemy import delete
from sqlalchemy.exc import OperationalError

from dicom_node.service import operations
from dicom_node.service.operations import OperationError
from storage.tables import ImageRow, State
from tests.support import commands
from tests.support.network import (
    PATIENT_ID,
    as_patient,
    associate,
    large_image,
    midway,
    send,
    send_cut_short,
    series,
    wait_for,
)
from tests.support.quick_analysis import told

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIRST = {"PatientID": "0", "PatientName": "First^Case", "PatientSex": "F", "PatientBirthDate": "19500101"}


def rerun(bench, study):
    operations.rerun(bench.index, bench.summary(study).id, actor="test")
    bench.examine()
    bench.deliver()


def send_to_a_low_disk(bench, images):
    bench.configure(limits={"free_disk_mb": 2**40})
    assert {response.Status for response in send(bench.port, images)} == {0xA700}
    bench.configure(limits={"free_disk_mb": 1})


def end_the_wait(bench):
    bench.configure(node={"incomplete_wait_minutes": 0})
    bench.examine()
    bench.deliver()


def test_nothing_is_sent_once_part_of_a_study_has_come_under_another_id(bench):
    bench.send(study := series(PatientID="WRONG"))
    bench.examine()
    bench.send(as_patient(study[:1], PatientID="RIGHT"))
    bench.deliver()  # within the quiet period
    bench.examine()
    bench.deliver()
    assert (bench.summary(study).state, bench.pacs.received) == (State.HELD, [])
    with pytest.raises(OperationError, match="is held"):
        operations.resend(bench.index, bench.live.current(), 1, actor="test")
    bench.process(as_patient(study[1:], PatientID="RIGHT"))
    assert [result.PatientID for result in bench.pacs.received] == ["RIGHT"] * 4
    assert not operations.list_studies(bench.index, "WRONG")


def test_results_under_a_name_that_was_since_corrected_cannot_be_re_sent(bench):
    bench.send(study := series(**FIRST))
    bench.examine()
    bench.process(as_patient(study, PatientName="Second^Case", StudyDescription="head"))  # so it gets no new results
    with pytest.raises(OperationError, match="are outdated"):
        operations.resend(bench.index, bench.live.current(), 1, actor="test")
    bench.process(study)
    assert (bench.summary(study).state, len(bench.pacs.received)) == (State.DELIVERED, 4)


def test_results_that_were_withheld_go_out_when_the_correction_is_undone(bench):
    bench.send(study := series())
    bench.examine()
    bench.process(as_patient(study[:1], PatientID="MISTAKE"))
    bench.process(study[:1])
    assert (len(bench.jobs), len(bench.pacs.received)) == (1, 4)


@pytest.mark.parametrize(
    ("other", "state"),
    [
        ({"PatientName": "Second^Case"}, State.HELD),
        ({"PatientSex": "M"}, State.HELD),
        ({"PatientBirthDate": "19900101"}, State.HELD),
        ({"PatientName": "FIRST^CASE^^=一^号", "SpecificCharacterSet": "ISO_IR 192"}, State.DELIVERED),
        ({"PatientSex": "U", "PatientBirthDate": ""}, State.DELIVERED),
    ],
)
def test_another_name_sex_or_birth_date_under_one_id_holds_the_study(bench, other, state):
    study = series(**FIRST)
    bench.process(study + series(1, study[0], **FIRST | other))
    assert bench.summary(study).state is state


def test_a_study_of_two_patients_is_found_by_either_and_shows_both(bench):
    study = series(**FIRST)
    bench.process(study + series(1, study[0], PatientID="2", PatientName="Second^Case", AccessionNumber="ACC-2"))
    for search in ("0", "2", "ACC-1", "ACC-2"):
        shown = commands.run("studies", "show", search, config=bench.path).stdout
        assert "First, Case" in shown and "Second, Case" in shown


def test_the_order_of_corrections_survives_the_loss_of_file_times(bench):
    bench.process(study := series(8))
    for patient in ("SECOND", "THIRD", "SECOND"):
        bench.process(as_patient(study, PatientID=patient))
    for seed in range(4):
        for time, path in enumerate(random.Random(seed).sample(bench.images(study), 24)):
            os.utime(path, (time, time))
        rerun(bench, study)
    assert (len(bench.pacs.received), bench.pacs.received[-1].PatientID) == (16, "SECOND")
    assert bench.summary(study).state is State.DELIVERED


def test_one_stale_copy_does_not_undo_a_correction_and_an_unknown_order_holds_the_study(bench):
    bench.process(study := series())
    bench.process(corrected := as_patient(study, PatientID="RIGHT"))
    bench.process(study[:1])
    assert bench.summary(study).state is State.HELD
    bench.process(corrected)
    with bench.index.write() as session:
        session.execute(delete(ImageRow))
    rerun(bench, study)
    assert "not known which came last" in bench.summary(study).reason
    assert len(bench.pacs.received) == 8


@pytest.mark.parametrize("other", [{"PatientID": "2"}, {"PatientName": "Second^Case"}, {"PatientSex": "M"}])
def test_another_patients_images_under_a_purged_studys_uid_are_no_correction(bench, other):
    bench.process(study := series(**FIRST))
    bench.purge()
    bench.process(series(5, study[0], **FIRST | other))
    detail = bench.detail(study)
    assert (detail.study.state, detail.study.patient_id, len(detail.patients)) == (State.HELD, "0", 2)
    assert [analysis.wrong_patient for analysis in detail.analyses] == [False]
    assert "patient corrected" not in [step.name for step in detail.steps]


def test_the_same_images_under_another_id_are_a_correction_even_after_the_purge(bench):
    bench.process(study := series())
    bench.purge()
    bench.process(as_patient(study, PatientID="RIGHT"))
    assert [analysis.wrong_patient for analysis in bench.detail(study).analyses] == [True, False]


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_a_study_waits_for_refused_images_and_is_analysed_whole_when_they_come(bench, syntax):
    study = series()
    late = [*series(1, study[0]), large_image(study[0])]
    for image in late:
        image.file_meta.TransferSyntaxUID = syntax
    send_to_a_low_disk(bench, late)
    bench.process(study)
    waiting = bench.summary(study)
    assert (waiting.state, waiting.reason) == (State.WAITING, "2 of its images were refused, cut short or lost")
    bench.process(late)
    assert [(told(result)["images"], told(result)["missing"]) for result in bench.pacs.received] == [(5, 0)] * 4


def test_if_they_do_not_come_it_is_held_and_a_re_run_says_what_is_missing(bench):
    bench.send(study := series())
    send_to_a_low_disk(bench, series(2, study[0]))
    end_the_wait(bench)
    assert (bench.summary(study).state, bench.jobs) == (State.HELD, [])
    rerun(bench, study)
    assert [told(result)["missing"] for result in bench.pacs.received] == [2] * 4


def test_a_refused_second_copy_is_not_missed_but_a_refused_correction_holds_the_study(bench):
    bench.send(study := series())
    bench.examine()
    send_to_a_low_disk(bench, study)
    assert bench.summary(study).state is State.DELIVERING
    send_to_a_low_disk(bench, as_patient(study, PatientID="RIGHT"))
    end_the_wait(bench)
    rerun(bench, study)
    assert (bench.summary(study).state, bench.pacs.received) == (State.HELD, [])


def test_an_image_that_can_never_be_taken_delays_nothing_and_the_results_say_so(bench):
    study = series()
    assert send(bench.port, series(1, study[0], Rows=512))[0].Status == 0xC000
    bench.process(study)
    assert [told(result)["missing"] for result in bench.pacs.received] == [1] * 4


@pytest.mark.parametrize("disk_fails_too", [False, True])
def test_images_that_are_refused_while_the_index_fails_are_not_forgotten(bench, monkeypatch, disk_fails_too):
    def fail(error):
        def call(*_):
            raise error

        return call

    bench.send(study := series())
    bench.examine()
    with monkeypatch.context() as patch:
        patch.setattr("storage.index.Index.write", fail(OperationalError("", {}, OSError())))
        if disk_fails_too:
            patch.setattr("storage.files.mark_absent", fail(OSError(errno.ENOSPC, "")))
        assert send(bench.port, series(1, study[0]))[0].Status == 0xA700
        bench.reception.catch_up()
        assert bench.reception.is_behind
    if disk_fails_too:  # else the mark is enough, even if the listener dies
        bench.reception.catch_up()
        assert not bench.reception.is_behind
    bench.deliver()
    end_the_wait(bench)
    assert (bench.summary(study).state, bench.pacs.received) == (State.HELD, [])


@pytest.mark.parametrize("lose", [os.unlink, lambda path: os.truncate(path, 200)])
def test_a_study_that_has_lost_an_image_is_held(bench, lose):
    bench.send(study := series(5))
    with bench.index.read() as session:
        wait_for(lambda: session.rollback() or session.query(ImageRow).count() == 5)
    lose(bench.images(study)[0])
    bench.send(series(2, study[0]))
    end_the_wait(bench)
    assert bench.summary(study).reason.startswith("1 of its images was refused, cut short or lost")
    bench.process(study)
    assert [told(result)["images"] for result in bench.pacs.received] == [7] * 4


def test_a_study_waits_for_an_image_whose_transfer_broke_off(bench):
    bench.send(study := series())
    send_cut_short(bench.port, large_image(study[0]))
    wait_for(lambda: "broke off" in bench.detail(study).steps[-1].detail)
    end_the_wait(bench)
    assert (bench.summary(study).state, bench.jobs) == (State.HELD, [])


def test_an_image_that_is_still_streaming_keeps_its_study_waiting(bench):
    bench.send(study := series())
    due_at, image, seen = bench.summary(study).due_at, large_image(study[0]), []

    def stall():
        wait_for(lambda: bench.summary(study).due_at > due_at)
        bench.examine()
        seen.append(bench.summary(study).state)

    association = associate(bench.port, [image])
    midway(association, stall)
    assert association.send_c_store(image).Status == 0
    association.release()
    assert (seen, bench.jobs) == ([State.WAITING], [])
    bench.examine()
    assert (len(bench.jobs[0].files), bench.jobs[0].missing_images, bench.summary(study).patient_id) == (
        4,
        0,
        PATIENT_ID,
    )
