"""What can happen to one study in the fault run. Each story sends its study and returns what must come of it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import update

from dicom_node.service import housekeeping, operations
from dicom_node.service.operations import OperationError
from storage.tables import State, StudyRow, now
from tests.support.bad_day import A700
from tests.support.network import as_patient, large_image, send_cut_short, series


@dataclass(frozen=True)
class Expected:
    """The study's state, and the one current set of results that the PACS must hold of these images."""

    images: list
    state: State = State.DELIVERED
    missing: int = 0
    has_results: bool = True
    never_in_part: bool = False
    earlier_patient_id: str | None = None
    """Results that were delivered before a correction name this one."""


def _uid(study):
    return study[0].StudyInstanceUID


def _rerun(day, study):
    day.do(lambda: operations.rerun(day.site.index, day.site.summary(study).id, actor="test"))


def _has_all_analysed(day, study):
    def condition():
        summary = day.site.summary(study)
        return summary.state is State.DELIVERING and summary.images == len(study)

    day.until(condition, study)


def _have_refused(day, images, rng):
    """The disk limit refuses them, and with them whatever else is being sent."""
    with day.settings:
        day.site.configure(limits={"free_disk_mb": 2**40})
        try:
            day.send(images, rng, until=lambda status: status == A700)
        finally:
            day.site.configure(limits={"free_disk_mb": 1})


def plain(day, study, rng):
    day.send(study, rng)
    return Expected(study)


def corrected_while_results_wait(day, study, rng):
    day.barred.add(_uid(study))
    day.send(as_patient(study, PatientID="WRONG"), rng)
    _has_all_analysed(day, study)
    day.send(study[:1], rng)
    day.reaches(study, State.HELD)
    day.barred.discard(_uid(study))
    day.over.wait(3)
    day.send(study[1:], rng)
    return Expected(study)


def corrected_and_file_times_lost(day, study, rng):
    wrong = as_patient(study, PatientID=f"WRONG-{study[0].PatientID}")
    day.send(wrong, rng)
    day.reaches(study, State.DELIVERED)
    day.send(study, rng)
    day.reaches(study, State.DELIVERED)
    for path in day.site.images(study):
        os.utime(path, (0, rng.randrange(10**9)))
    _rerun(day, study)
    return Expected(study, earlier_patient_id=wrong[0].PatientID)


def two_people_under_one_id(day, study, rng):
    day.barred.add(_uid(study))
    study = as_patient(study, PatientID="0", PatientSex="F")
    other = rng.choice([{"PatientName": "Second^Case"}, {"PatientSex": "M"}])
    day.send(study + series(2, study[0], **other), rng)
    day.reaches(study, State.HELD)
    day.barred.discard(_uid(study))
    return Expected(study, State.HELD, has_results=False)


def another_patient_after_the_purge(day, study, rng):
    day.send(study, rng)
    number, index = day.reaches(study, State.DELIVERED).id, day.site.index

    def purge():
        with index.write() as session:
            settled = StudyRow.id == number, StudyRow.settled_at.is_not(None)
            session.execute(update(StudyRow).where(*settled).values(settled_at=now() - timedelta(days=8)))
        housekeeping.purge(day.site.live.current(), index)
        return day.site.summary(study).purged_at

    day.until(purge, study)
    day.send(series(8, study[0], PatientID="INTRUDER"), rng)
    return Expected(study, State.HELD)


def refused_and_sent_again(day, study, rng):
    _have_refused(day, study[:2], rng)
    day.send(study[2:], rng)
    day.reaches(study, State.HELD)
    day.send(study[:2], rng)
    return Expected(study, never_in_part=True)


def refused_and_analysed_on_request(day, study, rng):
    _have_refused(day, study[:2], rng)
    day.send(study[2:], rng)
    day.reaches(study, State.HELD)
    _rerun(day, study)
    return Expected(study[2:], missing=2, never_in_part=True)


def with_a_damaged_image(day, study, rng):
    day.send(series(1, study[0], Rows=512) + study, rng)
    return Expected(study, missing=1)


def cut_short(day, study, rng):
    image = large_image(study[0])

    def is_missed():
        send_cut_short(day.site.port, image, called=day.title)
        day.over.wait(0.5)
        return day.site.index.files.absences(_uid(study))

    day.until(is_missed)
    day.send(study, rng)
    day.reaches(study, State.HELD)
    day.send([image], rng)
    return Expected([*study, image], never_in_part=True)


def image_lost(day, study, rng):
    day.send(study, rng)
    day.reaches(study, State.DELIVERED)
    day.site.images(study)[0].unlink()
    day.send(late := series(1, study[0]), rng)
    day.reaches(study, State.HELD)
    day.send(study, rng)
    return Expected(study + late)


def result_file_lost(day, study, rng):
    day.barred.add(_uid(study))
    day.send(study, rng)
    _has_all_analysed(day, study)
    day.until(lambda: day.site.detail(study)).analyses[-1].results[0].path.unlink()
    day.barred.discard(_uid(study))
    return Expected(study)


def sent_to_the_wrong_peer(day, study, rng):
    day.send(study, rng)
    number, site = day.reaches(study, State.DELIVERED).id, day.site
    day.do(lambda: operations.resend(site.index, site.live.current(), number, actor="test", peer="nowhere"))
    with suppress(OperationError):  # the first try took effect just as the database stopped
        day.do(lambda: operations.withdraw(site.index, number, actor="test", peer="nowhere"))
    return Expected(study)


def pacs_hangs_on_the_seg(day, study, rng):
    day.hanging.add(_uid(study))
    return plain(day, study, rng)


def clock_set_back(day, study, rng):
    day.send(study, rng)
    day.do(lambda: day.site.set_clock_back(study))
    return Expected(study)


def node_renamed(day, study, rng):
    day.send(study, rng)
    with day.settings:
        day.title = f"LIVER_{rng.randrange(10**6)}"
        day.site.configure(node={"ae_title": day.title})
    return Expected(study)


MISHAPS = (
    corrected_while_results_wait,
    corrected_and_file_times_lost,
    two_people_under_one_id,
    another_patient_after_the_purge,
    refused_and_sent_again,
    refused_and_analysed_on_request,
    with_a_damaged_image,
    cut_short,
    image_lost,
    result_file_lost,
    sent_to_the_wrong_peer,
    pacs_hangs_on_the_seg,
    clock_set_back,
    node_renamed,
)
