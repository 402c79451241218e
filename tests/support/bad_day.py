"""A node under faults, and the senders' and the administrator's ways of carrying on through them."""

import itertools
import random
import socket
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import httpx
from pydicom import uid
from sqlalchemy.exc import SQLAlchemyError

from tests.support import commands
from tests.support.network import HOST, associate
from tests.support.service import full_disk, kill

PATIENCE_SECONDS = 600
IDLE_SECONDS = 6
A700 = 0xA700


class BadDay:
    """Kills and outages follow the studies' progress, so they meet work whatever the machine's speed.

    Locks are taken in this order: `settings`, `outages`, and then the listener's or the worker's.
    """

    def __init__(self, site, database, seed):
        self.site, self.database, self.faults = site, database, Counter()
        self.all_told, self.over = threading.Event(), threading.Event()
        self.title, self.stories_ended, self.longest_answer_seconds = "LIVER_AI", 0, 0
        self.barred, self.hanging = set(), set()
        """The UIDs of the studies whose results the PACS does not take, and of those on whose SEG it will hang."""
        self.settings, self.outages = threading.Lock(), threading.Lock()
        """The first is held to change the configuration or run a command, the second to cause or ward off an outage."""
        self._turns = {"listen": threading.Lock(), "work": threading.Lock()}
        self._processes, self._killed, self._outage_end, self._rng = {}, set(), 0, random.Random(seed)
        self.failures = []
        site.pacs.answer = self._answer

    @contextmanager
    def noting_failure(self, what):
        """The day goes on, so that one run shows all that is wrong."""
        try:
            yield
        except Exception:  # noqa: BLE001 - the test fails at its end
            self.failures.append(what)
            print(f"Failed: {what}\n{traceback.format_exc()}", file=sys.__stderr__)

    def _answer(self, event):
        study_uid, draw = event.dataset.StudyInstanceUID, self._rng.random()
        if study_uid in self.barred:
            return A700
        if study_uid in self.hanging and event.request.AffectedSOPClassUID == uid.SegmentationStorage:
            self.hanging.discard(study_uid)
            self.faults["hangs on a SEG"] += 1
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
            with self._turns[role]:
                self._processes[role] = process = self.site.start(role)
            while self.stories_ended < goal and process.poll() is None and not self.over.wait(0.2):
                pass
            if self.over.wait(rng.uniform(0, 0.3)):
                return
            with self.stopped(role):
                if process not in self._killed:
                    assert process.returncode and self._outage_end > began, self.site.log[-5000:]
                    self.faults["starts that an outage failed"] += 1

    @contextmanager
    def stopped(self, role):
        """Kills the listener or the worker, which starts again when the context ends."""
        with self._turns[role]:
            if (process := self._processes.get(role)) and process.poll() is None:
                self._killed.add(process)
                kill(process)
                self.faults[f"{role} kills"] += 1
            yield

    def restart(self, role):
        with self.stopped(role):
            pass

    @contextmanager
    def listener_spared(self):
        """The listener is up and stays up, so that it can be asked during a fault that would fail its start."""
        while self.until(self.health):
            with self._turns["listen"]:
                if self.health():
                    yield
                    return

    @contextmanager
    def outage(self, kind):
        """A fault of the whole node, during which a start may fail. There is one at a time."""
        with self.outages:
            self._outage_end = float("inf")
            try:
                yield
            finally:
                self._outage_end = time.monotonic()
            self.faults[kind] += 1

    def keep_failing(self, rng, most_stories, seconds):
        """Stops the database and fills the disk in turn, each at least once. Without a server, it is the disk."""
        for turn in itertools.count():
            goal = self.stories_ended + rng.randint(most_stories // 2, most_stories)
            while self.stories_ended < goal and not self.all_told.wait(0.2):
                pass
            if self.all_told.is_set() and turn >= 2:
                return
            stops = self.database and turn % 2 == 0
            with self.outage("database outages" if stops else "full disks"), ExitStack() as fault:
                with self.listener_spared():
                    if stops:
                        self.database.stop()
                        fault.callback(self.database.start)
                    else:
                        fault.enter_context(full_disk(*self._processes.values()))
                    end = time.monotonic() + seconds
                    self.health_says("cannot be used" if stops else "cannot be")
                time.sleep(max(0, end - time.monotonic()))

    def health(self):
        """The answer to `/health`, or None while the listener is down."""
        with suppress(httpx.TransportError):
            url = f"http://{HOST}:{self.site.live.current().console.port}/health"
            return httpx.get(url, trust_env=False, verify=False, timeout=60)

    def health_says(self, words):
        """`/health` must not pass now, and must name this fault once no graver one hides it."""

        def names_it():
            answer = self.health()
            assert not answer or answer.status_code == 503, f"/health passes, and should say {words!r}"
            return answer and words in answer.text

        self.until(names_it)

    def command(self, *words, **options):
        """Runs `liver-node`, which takes over this process's output meanwhile."""
        assert self.settings.locked()
        return commands.run(*words, **{"config": self.site.path} | options)

    def check_says(self, subject, words="", **options):
        """`liver-node check` must fail now, at this subject."""
        lines = self.command("check", exit_code=1, **options).stdout.splitlines()
        assert any(line.split()[:2] == ["failed", subject] and words in line for line in lines), lines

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
                if (status := self.store(association, remaining[0])) is None or not until(status):
                    break
                remaining.pop(0)
            association.release()
            if not remaining:
                return
            assert not self.over.is_set()
            assert time.monotonic() < deadline, self.site.log[-5000:]
            time.sleep(1)

    def store(self, association, image):
        """The status of the answer, or None without one."""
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
            time.sleep(min(0.3 + waited / 4, 2))

    def do(self, action):
        self.until(lambda: [action()])

    def reaches(self, study, state):
        return self.until(lambda: (summary := self.site.summary(study)).state is state and summary, study)
