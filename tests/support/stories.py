"""What can happen to one study in the fault run. Each story sends its study and returns what must come of it."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import psycopg
from sqlalchemy import text, update

from dicom_node.service import housekeeping, operations
from storage import studies
from storage.tables import DeliveryRow, State, StudyRow, now
from tests.support import site_faults
from tests.support.bad_day import A700, IDLE_SECONDS
from tests.support.network import HOST, as_patient, associate, free_port, large_image, midway, send_cut_short, series
from tests.support.service import ROOT

HISTORY_DAYS = 1096


@dataclass(frozen=True)
class Expected:
    """The study's state, and the one current set of results that the PACS must hold of these images."""

    images: list
    state: State | None = State.DELIVERED
    """None if the node must have forgotten the study."""
    missing: int = 0
    has_results: bool = True
    never_in_part: bool = False
    earlier_patient_id: str | None = None
    """Results that were delivered before a correction name this one."""
    other_patient_id: str | None = None
    """The study must name two patients, and be found by this ID too."""


def _uid(study):
    return study[0].StudyInstanceUID


def _run(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)


def _rerun(day, study):
    day.do(lambda: operations.rerun(day.site.index, day.site.summary(study).id, actor="test"))


def _has_all_analysed(day, study):
    def condition():
        summary = day.site.summary(study)
        return summary.state is State.DELIVERING and summary.images == len(study)

    day.until(condition, study)


def _have_refused(day, images, rng):
    """The disk limit refuses them, and with them whatever else is being sent."""
    day.until(day.health)
    with day.settings:
        day.site.configure(limits={"free_disk_mb": 2**40})
        try:
            day.send(images, rng, until=lambda status: status == A700)
            day.health_says("The disk is nearly full")
        finally:
            day.site.configure(limits={"free_disk_mb": 1})


def _refused_by(day, study, rng, kind, fault, problem, subject):
    """A fault of the node refuses two of the images. They come again once it is mended."""
    day.send(study[2:], rng)
    with day.settings, day.outage(kind), day.listener_spared(), fault:
        day.send(study[:2], rng, until=lambda status: status == A700)
        day.health_says(problem)
        day.check_says(subject)
    day.send(study[:2], rng)
    return Expected(study)


@contextmanager
def _waiting_for_a_dead_peer(day, study, rng):
    """Delivers the study, and sends its results once more to a new peer that never answers. Yields that one's name."""
    day.send(study, rng)
    number = day.reaches(study, State.DELIVERED).id
    peer = f"dead{number}"
    with day.settings, day.outages:
        day.command("peers", "add", peer, "--ae-title", "DEAD", "--host", HOST, "--port", free_port())
        day.command("studies", "resend", "-n", number, "--peer", peer)
        assert day.site.summary(study).state is State.DELIVERING
        with day.listener_spared():  # `check` takes a stall for a failure only while the node runs
            yield peer


def plain(day, study, rng):
    day.send(study, rng)
    return Expected(study)


def refused_whole(day, study, rng):
    """Nothing is acknowledged. A refusal that the index could not take is lost in a kill, so it is sent again."""

    def is_recorded():
        day.send(study, rng)
        return operations.list_studies(day.site.index, _uid(study))

    day.until(is_recorded)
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
    study = as_patient(study, PatientID="0", PatientSex="F", PatientBirthDate="19500101")
    other = rng.choice([{"PatientName": "Second^Case"}, {"PatientSex": "M"}, {"PatientBirthDate": "19600202"}])
    day.send(study + series(2, study[0], **other), rng)
    day.reaches(study, State.HELD)
    day.barred.discard(_uid(study))
    return Expected(study, State.HELD, has_results=False, other_patient_id="0")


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
    return Expected(study, State.HELD, other_patient_id="INTRUDER")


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


def still_streaming(day, study, rng):
    """One image stalls on its way for longer than the node waits for a missing one, while the others are all there."""
    image, unsent = large_image(study[0]), list(study)

    def stall():
        for _ in range(5 * IDLE_SECONDS):
            if day.site.index.files.absences(_uid(study)):
                if unsent:
                    day.send(unsent, rng)
                    unsent.clear()
                day.over.wait(3)
                return
            day.over.wait(0.25)

    def arrives():
        association = associate(day.site.port, [image], called=day.title)
        association.dimse_timeout = None
        midway(association, stall)
        status = day.store(association, image)
        association.release()
        return status == 0

    day.until(arrives)
    assert not unsent
    day.faults["stalled images"] += 1
    return Expected([*study, image], never_in_part=True)


def index_damaged(day, study, rng):
    if day.database:
        damage = site_faults.damaged_postgresql(day.database)
    else:
        damage = site_faults.damaged_sqlite(day.site.index.files.root / "index.sqlite")
    return _refused_by(day, study, rng, "damaged indexes", damage, "The index cannot be written to", "database")


def incoming_read_only(day, study, rng):
    fault = site_faults.read_only(day.site.index.files.incoming)
    return _refused_by(day, study, rng, "read-only folders", fault, "Permission denied", "disk")


def restarted_on_a_database_that_is_not_utf8(day, study, rng):
    """It happens in the middle of the study. On SQLite, nothing does."""
    day.send(study[:2], rng)
    if day.database:
        encoding, name = rng.choice(["LATIN1", "SQL_ASCII"]), study[0].PatientID.lower()
        wrong, refusal = day.site.path.with_name(f"{name}.toml"), f"has the encoding {encoding}"
        with day.settings, day.outages, day.stopped("listen"):
            with closing(psycopg.connect(day.database.url, autocommit=True)) as server:
                server.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
            url = f"{day.database.url.rpartition('/')[0]}/{name}"
            wrong.write_text(day.site.path.read_text().replace(day.database.url, url))
            ended = _run(Path(sys.executable).with_name("liver-node"), "listen", "--config", wrong)
            assert (ended.returncode, refusal in ended.stderr, "Traceback" in ended.stderr) == (1, True, False), ended
            day.check_says("database", refusal, config=wrong)
        day.faults["databases not in UTF-8"] += 1
    day.send(study[2:], rng)
    return Expected(study)


def worker_dies_of_an_error_and_hangs(day, study, rng):
    def meets_the_error():
        day.send(study, rng)
        ended = _run(sys.executable, "-m", "tests.support.doomed_node", "work", day.site.path)
        assert ended.returncode == 1, ended
        return "The node cannot go on" in ended.stderr  # or an outage failed its start

    day.until(day.health)
    with day.stopped("work"):
        day.until(meets_the_error)
        day.until(lambda: (answer := day.health()) and "No worker is running" in answer.text)
    day.faults["fatal errors"] += 1
    return Expected(study)


def failed_step_replayed(day, study, rng):
    """The worker dies just after DBOS has recorded a step's failure. No kill is that exact, so the row is planted."""
    index, failure = day.site.index, json.dumps({"name": "OperationalError", "message": "database or disk is full"})
    schema = "dbos." if day.database else ""
    plant = text(f"""
        INSERT INTO {schema}operation_outputs (workflow_uuid, function_id, function_name, error, serialization)
        SELECT workflow_uuid, 1, 'Worker._examine', :failure, 'portable_json' FROM {schema}workflow_status
        WHERE workflow_uuid LIKE :workflows AND status = 'PENDING' ON CONFLICT DO NOTHING
    """)

    def is_replayed():
        workflows = f"analyse-{day.site.summary(study).id}-"
        if re.search(rf"{workflows}\d+ broke off \(PortableWorkflowError\)", day.site.log):
            return True
        with index.write() as session:
            planted = session.execute(plant, {"failure": failure, "workflows": f"{workflows}%"}).rowcount
        if planted:
            day.restart("work")
        return False

    with tempfile.TemporaryDirectory() as folder:
        gate = Path(folder, "gate")
        day.send(study := as_patient(study, StudyDescription=f"gate {gate}"), rng)
        day.until(is_replayed, study)
        gate.touch()
        day.reaches(study, State.DELIVERED)
    day.faults["replayed failures"] += 1
    return Expected(study)


def past_the_history_limit(day, study, rng):
    patient_id, index = f"OLD-{study[0].PatientID}", day.site.index
    day.send(study := as_patient(study, PatientID=patient_id, PatientName=f"Forgotten^{patient_id}"), rng)
    number = day.reaches(study, State.DELIVERED).id
    with day.outages:
        with day.stopped("work"), index.write() as session:  # a worker looks at its start, and then only seldom
            long_ago = now() - timedelta(days=HISTORY_DAYS + 1)
            session.execute(update(StudyRow).where(StudyRow.id == number).values(last_received_at=long_ago))
        day.until(lambda: not operations.list_studies(index, _uid(study)))
    day.faults["forgotten studies"] += 1
    return Expected(study, state=None)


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
    with _waiting_for_a_dead_peer(day, study, rng) as peer:
        with day.site.index.write() as session:  # as after hours of trying
            studies.lock_or_create(session, _uid(study))  # or an attempt that is beginning writes its own count over it
            session.execute(update(DeliveryRow).where(DeliveryRow.peer == peer).values(attempts=200))
        day.health_says(f"failed to reach {peer} ")
        day.check_says("progress", f"failed to reach {peer} ")
        day.command("studies", "withdraw", _uid(study), "--peer", peer)
        day.command("peers", "remove", peer)
    day.faults["wrong peers"] += 1
    return Expected(study)


def peer_removed(day, study, rng):
    with _waiting_for_a_dead_peer(day, study, rng) as peer:
        day.command("peers", "remove", peer)
        day.health_says(f"{peer}, which is no longer listed")
        day.check_says("progress", f"{peer}, which is no longer listed")
        day.command("peers", "withdraw", peer)
    day.faults["removed peers"] += 1
    return Expected(study)


def pacs_hangs_on_the_seg(day, study, rng):
    day.hanging.add(_uid(study))
    return plain(day, study, rng)


def clock_set_back(day, study, rng):
    day.send(study, rng)
    day.do(lambda: day.site.set_clock_back(study))
    if rng.random() < 0.5:
        _rerun(day, study)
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
    still_streaming,
    index_damaged,
    incoming_read_only,
    restarted_on_a_database_that_is_not_utf8,
    worker_dies_of_an_error_and_hangs,
    failed_step_replayed,
    past_the_history_limit,
    image_lost,
    result_file_lost,
    sent_to_the_wrong_peer,
    peer_removed,
    pacs_hangs_on_the_seg,
    clock_set_back,
    node_renamed,
)
