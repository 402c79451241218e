"""Many senders, kills of listener and worker, full disks, database outages and an unreliable PACS.

Some studies also meet a mishap of their own, from tests/support/stories.py. `/health` and `liver-node check` are asked
during the faults and after them. FAULT_RUN_STUDIES=1000 makes it the long run, and FAULT_RUN_SEED draws other faults.
The analysis is the quick one.
"""

import gc
import os
import random
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack

import pytest

from dicom_node.service import operations
from storage.studies import IN_PROGRESS
from storage.tables import State
from tests.support import quick_analysis, stories
from tests.support.bad_day import IDLE_SECONDS, BadDay
from tests.support.network import free_port, series
from tests.support.postgresql import postgresql_server
from tests.support.quick_analysis import CLASSES, told
from tests.support.service import Deployment
from tests.support.site_faults import obey_file_modes

STUDIES = int(os.environ.get("FAULT_RUN_STUDIES", 24))
SEED = int(os.environ.get("FAULT_RUN_SEED", 0))
IS_LONG = STUDIES >= 100
SENDERS = 32 if IS_LONG else 10
OUTAGE_SECONDS = 10 if IS_LONG else 2
MISHAPS_OF_EACH_KIND = max(1, STUDIES // 60)
BAD_STUDIES = {
    "crashed": {"StudyDescription": "crash"},
    "raised ValueError": {"StudyDescription": "raise"},
    "limits.instance_voxels": {"Rows": 65535, "Columns": 65535},
}
FAULTS = [
    *("listen kills", "work kills", "fatal errors", "replayed failures"),
    *("aborted associations", "stalled images", "images refused"),
    *("PACS failures", "hangs on a SEG", "wrong peers", "removed peers"),
    *("full disks", "read-only folders", "damaged indexes", "forgotten studies"),
]
FAULTS_OF_A_SERVER = ["database outages", "databases not in UTF-8"]


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, unavailable):
    with ExitStack() as stack:
        yield stack.enter_context(postgresql_server(unavailable)) if request.param == "postgresql" else None


@pytest.fixture
def site(tmp_path, database, monkeypatch):
    monkeypatch.setattr("dicom_node.analysis.runner", quick_analysis, raising=False)  # `check` loads no networks
    with Deployment(
        tmp_path,
        node={"incomplete_wait_minutes": 0.03} | ({"database_url": database.url} if database else {}),
        console={"port": free_port()},
        retention={"history_days": stories.HISTORY_DAYS},
        limits={"worker_silence_seconds": 9, "idle_seconds": IDLE_SECONDS, "associations": 2 * SENDERS},
    ) as site:
        site.pacs.start()
        gc.freeze()  # pynetdicom collects often
        yield site
        gc.unfreeze()


def live_through(day, plot, rng):
    """Tells each story under the faults, and returns what each expects once nothing is under way."""

    def tell(story, study, seed):
        expected = None
        with day.noting_failure(f"{story.__name__} of {study[0].PatientID}"):
            expected = story(day, study, random.Random(seed))
            if expected.state:
                day.until(lambda: day.site.summary(study).state not in IN_PROGRESS, study)
        day.stories_ended += 1
        return expected

    def is_settled():
        counts = operations.overview(day.site.index, day.site.live.current()).studies
        return not any(counts[state] for state in (*IN_PROGRESS, State.DELIVERING))

    def tell_all(seeds, outages):
        with ThreadPoolExecutor(SENDERS) as senders:
            try:
                told = [senders.submit(tell, *each, seed) for each, seed in zip(plot, seeds, strict=True)]
                for story in as_completed(told):
                    story.result()
                day.all_told.set()
                outages.result()
                with day.noting_failure("the end of the day"):
                    day.until(is_settled)
                    day.until(lambda: (answer := day.health()) and answer.status_code == 200)
                    with day.settings:
                        day.command("check")
                return [expected for story in told if (expected := story.result())]
            except BaseException as error:
                errors.append(error)
                raise
            finally:
                end()
                senders.shutdown(cancel_futures=True)

    def end():
        day.all_told.set()
        day.over.set()

    per_life, per_outage, errors = max(16, STUDIES // 8), max(8, STUDIES // 10), []
    with ThreadPoolExecutor(4, initializer=obey_file_modes) as pool:
        parts = [
            pool.submit(day.keep_killing, "listen", random.Random(rng.random()), per_life),
            pool.submit(day.keep_killing, "work", random.Random(rng.random()), per_life),
            outages := pool.submit(day.keep_failing, random.Random(rng.random()), per_outage, OUTAGE_SECONDS),
            pool.submit(tell_all, [rng.random() for _ in plot], outages),
        ]
        done, _ = wait(parts, return_when=FIRST_EXCEPTION)
        end()
        if errors := errors + [part.exception() for part in done if part.exception()]:
            raise errors[0]  # the others only follow from the day's early end
        return parts[-1].result()


def check_the_node(site, expected):
    """Returns what the node knows of the study."""
    study = expected.images
    study_uid, patient_id = study[0].StudyInstanceUID, study[0].PatientID
    if not expected.state:
        assert not operations.list_studies(site.index, study_uid)
        assert not site.index.files.study_folder(study_uid).exists()
        assert not site.holds(str(study[0].PatientName))
        return None
    detail = site.detail(study)
    assert (detail.study.state, detail.study.patient_id) == (expected.state, patient_id), detail
    assert not (expected.has_results and detail.analyses[-1].wrong_patient), detail
    if other := expected.other_patient_id:
        assert sorted(patient.patient_id for patient in detail.patients) == sorted([patient_id, other]), detail
        assert study_uid in [found.uid for found in operations.list_studies(site.index, other, limit=STUDIES)]
    return detail


def check(site, expected, results):
    study, patient_id, detail = expected.images, expected.images[0].PatientID, check_the_node(site, expected)
    assert {result.PatientID for result in results} <= {patient_id, expected.earlier_patient_id}, detail
    if not expected.has_results:
        assert not results, detail
        return
    replaced = {uid for result in results for uid in told(result)["replaces"]}
    current = [result for result in results if result.SOPInstanceUID not in replaced]
    assert sorted(result.SOPClassUID for result in current) == sorted(CLASSES.values()), detail
    for result in results if expected.never_in_part else current:
        made_of = result.PatientID, told(result)["images"], told(result)["missing"]
        assert made_of == (patient_id, len(study), expected.missing), detail


def test_no_study_is_lost_doubled_misfiled_or_stuck(site, database):
    rng = random.Random(SEED)
    day = BadDay(site, database, rng.random())
    chosen = list(stories.MISHAPS) * MISHAPS_OF_EACH_KIND
    chosen += [stories.plain] * (STUDIES - len(chosen))
    plot = [(story, series(rng.randint(3, 5), PatientID=f"P{number}")) for number, story in enumerate(chosen)]
    bad = {
        reason: series(PatientID="BAD", PatientName="Deleted^Soon", **cause) for reason, cause in BAD_STUDIES.items()
    }
    plot += [(stories.refused_whole if "limits" in reason else stories.plain, study) for reason, study in bad.items()]
    rng.shuffle(plot)

    expectations = [each for each in live_through(day, plot, rng) if each.images[0].PatientID != "BAD"]

    received = {}
    for result in site.pacs.received:
        received.setdefault(result.StudyInstanceUID, {})[result.SOPInstanceUID] = result
    for reason, study in bad.items():
        with day.noting_failure(f"the study that {reason}"):
            failed = site.summary(study)
            assert (failed.state, reason in failed.reason) == (State.FAILED, True), failed
            operations.delete(site.index, failed.id, actor="test")
    for expected in expectations:
        with day.noting_failure(f"the results of {expected.images[0].PatientID}"):
            check(site, expected, list(received.pop(expected.images[0].StudyInstanceUID, {}).values()))

    day.faults["objects repeated"] = len(site.pacs.received) - len({r.SOPInstanceUID for r in site.pacs.received})
    day.faults["stalled workflows"] = site.log.count("which had stalled")
    ends = Counter(str(expected.state or "forgotten") for expected in expectations)
    print(  # noqa: T201
        f"{len(expectations)} studies, seed {SEED}, {MISHAPS_OF_EACH_KIND} of each of {len(stories.MISHAPS)} mishaps: "
        f"{dict(ends)}; {dict(day.faults)}; longest answer {day.longest_answer_seconds:.1f} s"
    )
    assert not day.failures
    assert not received
    assert not site.holds("Deleted^Soon")
    assert not operations.overview(site.index, site.live.current()).pending_deliveries
    assert "The node cannot go on" not in site.log
    assert not [kind for kind in FAULTS + FAULTS_OF_A_SERVER * bool(database) if not day.faults[kind]]
