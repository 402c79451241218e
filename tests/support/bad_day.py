"""A node under faults, and the senders' and the administrator's ways of carrying on through them."""

import random
import socket
import threading
import time
from collections import Counter

from pydicom import uid
from sqlalchemy.exc import SQLAlchemyError

from tests.support.network import associate
from tests.support.service import full_disk, kill

PATIENCE_SECONDS = 600
IDLE_SECONDS = 6
A700 = 0xA700


class BadDay:
    """Kills and outages follow the studies' progress, so they meet work whatever the machine's speed."""

    def __init__(self, site, seed):
        self.site, self.faults, self.over = site, Counter(), threading.Event()
        self.title, self.stories_ended, self.longest_answer_seconds = "LIVER_AI", 0, 0
        self.barred, self.hanging = set(), set()
        """The UIDs of the studies whose results the PACS does not take, and of those on whose SEG it will hang."""
        self.settings = threading.Lock()
        self._processes, self._outages, self._rng = {}, [], random.Random(seed)
        site.pacs.answer = self._answer

    def _answer(self, event):
        study_uid, draw = event.dataset.StudyInstanceUID, self._rng.random()
        if study_uid in self.barred:
            return A700
        if study_uid in self.hanging and event.request.AffectedSOPClassUID == uid.SegmentationStorage:
            self.hanging.discard(study_uid)
            self.over.wait(IDLE_SECONDS + 1)
            return A700
        if draw < 0.06:
            self.faults["PACS failures"] += 1
            if draw < 0.02:
                event.assoc.dul.socket.socket.shutdown(socket.SHUT_RDWR)
                return 0  # stored, but the answer is lost
            return A700 if draw < 0.04 else 0x0110
        return 0

    def keep_killing(self, role, rng, most_stories):
        """Runs the listener or the worker, and starts it again as systemd would."""
        while True:
            goal, began = self.stories_ended + rng.randint(1, most_stories), time.monotonic()
            self._processes[role] = process = self.site.start(role)
            while self.stories_ended < goal and process.poll() is None and not self.over.wait(0.2):
                pass
            if self.over.wait(rng.uniform(0, 0.3)):
                return
            if process.poll() is None:
                kill(process)
                self.faults[f"{role} kills"] += 1
            else:
                assert process.returncode and any(end > began for end in self._outages), self.site.log[-5000:]
                self.faults["starts that an outage failed"] += 1

    def keep_failing(self, database, rng, most_stories, seconds):
        """Fills the disk and stops the database in turn. Without a server, it is the disk each time."""
        while True:
            goal = self.stories_ended + rng.randint(most_stories // 2, most_stories)
            while self.stories_ended < goal:
                if self.over.wait(0.2):
                    return
            self._outages.append(float("inf"))
            if database and len(self._outages) % 2:
                database.stop()
                time.sleep(seconds)
                database.start()
                self.faults["database outages"] += 1
            else:
                with full_disk(*self._processes.values()):
                    time.sleep(seconds)
                self.faults["full disks"] += 1
            self._outages[-1] = time.monotonic()

    def send(self, images, rng, until=lambda status: status != A700):
        """As a PACS does: what was not acknowledged is sent again. Sometimes it breaks off itself."""
        remaining, deadline = list(images), time.monotonic() + PATIENCE_SECONDS
        while True:
            association = associate(self.site.port, images, called=self.title)
            association.dimse_timeout = 60
            while remaining and association.is_established:
                if rng.random() < 0.04:
                    self.faults["aborted associations"] += 1
                    association.abort()
                    time.sleep(rng.uniform(0, 1))  # often past the quiet period, so that a part is analysed first
                    break
                if (status := self._store(association, remaining[0])) is None or not until(status):
                    break
                remaining.pop(0)
            association.release()
            if not remaining:
                return
            assert time.monotonic() < deadline, self.site.log[-5000:]
            time.sleep(1)

    def _store(self, association, image):
        began = time.monotonic()
        try:
            status = association.send_c_store(image).get("Status")
        except RuntimeError:
            return None
        if status is not None:
            self.longest_answer_seconds = max(self.longest_answer_seconds, time.monotonic() - began)
        self.faults["images refused"] += status == A700
        return status

    def until(self, condition, study=None):
        """Calls `condition` until it is true, through any outage of the database."""
        began = time.monotonic()
        while True:
            try:
                if value := condition():
                    return value
            except SQLAlchemyError:
                pass
            assert not self.over.is_set()
            waited = time.monotonic() - began
            assert waited < PATIENCE_SECONDS, study and self.site.detail(study)
            time.sleep(min(0.5 + waited / 2, 5))

    def do(self, action):
        self.until(lambda: [action()])

    def reaches(self, study, state):
        return self.until(lambda: (summary := self.site.summary(study)).state is state and summary, study)
