"""Many senders, random kills of listener and worker, broken transfers and an unreliable PACS.

FAULT_RUN_STUDIES=200 makes it the long run, and FAULT_RUN_SEED draws other faults. The analysis is the quick one.
"""

import os
import random
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from dicom_node.service import operations
from storage.studies import IN_PROGRESS
from storage.tables import State
from tests.support.network import associate, series, wait_for
from tests.support.quick_analysis import CLASSES, told
from tests.support.service import Deployment, kill

STUDIES = int(os.environ.get("FAULT_RUN_STUDIES", 24))
SEED = int(os.environ.get("FAULT_RUN_SEED", 0))
SENDERS = 8
MOST_STUDIES_PER_LIFE = 20


def send_despite_faults(site, study, rng, faults):
    """As a PACS does: what was not acknowledged is sent again. Sometimes it breaks off itself."""
    remaining = list(study)
    deadline = time.monotonic() + 300
    while remaining:
        assert time.monotonic() < deadline, site.log
        association = associate(site.port, study)
        association.dimse_timeout = 10
        while remaining and association.is_established:
            if rng.random() < 0.04:
                faults["aborted associations"] += 1
                association.abort()
                time.sleep(rng.uniform(0, 1))  # often past the quiet period, so that a part is analysed first
                break
            try:
                status = association.send_c_store(remaining[0]).get("Status")
            except RuntimeError:
                break
            if status is None:
                break
            if status != 0xA700:
                remaining.pop(0)
        if not remaining:
            association.release()
        time.sleep(0.2)


def unreliable(rng, faults):
    def answer(event):
        draw = rng.random()
        if draw < 0.1:
            faults["PACS failures"] += 1
            if draw < 0.03:
                event.assoc.dul.socket.socket.shutdown(socket.SHUT_RDWR)
                return 0  # stored, but the answer is lost
            return 0xA700 if draw < 0.07 else 0x0110
        return 0

    return answer


def kill_at_random(site, role, rng, faults, over):
    """Runs the listener or the worker. Kills follow progress, so they meet work whatever the machine's speed."""
    sign_of_progress = {"listen": ": receiving", "work": ": delivering"}[role]
    while True:
        goal = site.log.count(sign_of_progress) + rng.randint(1, MOST_STUDIES_PER_LIFE)
        process = site.start(role)
        while site.log.count(sign_of_progress) < goal and not over.wait(0.1):
            assert process.poll() is None, site.log
        if over.wait(rng.uniform(0, 0.2)):
            return
        kill(process)
        faults[f"{role} kills"] += 1


def test_every_valid_study_ends_with_one_current_set_and_every_bad_one_with_a_reason(tmp_path):
    rng, faults, over = random.Random(SEED), Counter(), threading.Event()
    valid = [series(rng.randint(3, 8), PatientID=f"P{number}") for number in range(STUDIES)]
    mixed = series()
    planted = {
        "crashed": series(StudyDescription="crash"),
        "raised ValueError": series(StudyDescription="raise"),
        "more than one patient": series(1, mixed[0], PatientID="INTRUDER") + mixed,
        "limits.instance_voxels": series(Rows=65535, Columns=65535),
    }
    queue = rng.sample(valid + list(planted.values()), STUDIES + len(planted))
    seeds = [rng.random() for _ in queue]
    with Deployment(tmp_path) as site, ThreadPoolExecutor(2) as killers, ThreadPoolExecutor(SENDERS) as senders:
        site.pacs.answer = unreliable(random.Random(rng.random()), faults)
        site.pacs.start()
        killings = [
            killers.submit(kill_at_random, site, role, random.Random(rng.random()), faults, over)
            for role in ("listen", "work")
        ]

        def settled():
            time.sleep(0.5)
            counts = operations.overview(site.index, site.live.current()).studies
            return not any(counts[state] for state in (*IN_PROGRESS, State.DELIVERING))

        try:
            list(
                senders.map(
                    lambda study, seed: send_despite_faults(site, study, random.Random(seed), faults), queue, seeds
                )
            )
            wait_for(settled, 300 + 5 * STUDIES)
        finally:
            over.set()
        for killing in killings:
            killing.result()

        for study in valid:
            results = site.pacs.of(study)
            replaced = {uid for result in results for uid in told(result)["replaces"]}
            current = [result for result in results if result.SOPInstanceUID not in replaced]
            assert sorted(result.SOPClassUID for result in current) == sorted(CLASSES.values()), site.detail(study)
            assert {told(result)["images"] for result in current} == {len(study)}
            assert site.summary(study).state is State.DELIVERED
            faults["studies first reported in part"] += len(results) > len(current)
        for reason, study in planted.items():
            assert reason in site.summary(study).reason
        faults["objects repeated"] = len(site.pacs.received) - len({r.SOPInstanceUID for r in site.pacs.received})
    print(f"{STUDIES} studies, {sum(map(len, valid))} images, seed {SEED}: {dict(faults)}")  # noqa: T201
    assert all(faults[kind] for kind in ("listen kills", "work kills", "aborted associations", "PACS failures"))
