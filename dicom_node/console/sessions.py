"""Passwords and sessions. Both follow the configuration at once: a changed or removed password ends its sessions."""

import hmac
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from dicom_node.admin import passwords
from dicom_node.config import LiveConfig

IDLE_SECONDS = 30 * 60
LONGEST_SECONDS = 12 * 3600
FAILURES_ALLOWED = 5
PAUSE_SECONDS = 60


class TooManyFailures(Exception):
    """This address has given too many wrong passwords for this name, and must wait."""


@dataclass
class Session:
    """One logged-in browser."""

    user: str
    secret: str = field(repr=False)
    """What the configuration held for the user at the login."""
    began: float
    used: float
    form_token: str = field(default_factory=secrets.token_urlsafe, repr=False)
    messages: list[tuple[str, str]] = field(default_factory=list)
    """The tone and text of what the next page should say."""


class Logins:
    """Checks passwords and keeps the sessions, which live in memory only."""

    def __init__(self, live: LiveConfig, clock: Callable[[], float] = time.monotonic) -> None:
        self._live, self._clock = live, clock
        self._sessions: dict[str, Session] = {}
        self._failures: dict[tuple[str, str], list[float]] = {}
        self._proved: dict[str, bytes] = {}
        self._key = secrets.token_bytes()
        self._lock = threading.Lock()
        # One hash at a time, so that a flood of logins takes neither memory nor every core from reception.
        self._hashing = threading.Lock()

    def users(self) -> dict[str, str]:
        """For each user, the hash or password that the configuration holds now."""
        console = self._live.current().console
        return {name: secret.get_secret_value() for name, secret in console.users.items()} if console else {}

    def verify(self, user: str, password: str, address: str) -> bool:
        """Whether the password is right.

        Failures count by address and name, so that nobody can lock an administrator out from another machine.
        """
        with self._hashing:
            recently = self._clock() - PAUSE_SECONDS
            self._failures = {who: times for who, times in self._failures.items() if times[-1] > recently}
            if len(self._failures.get((address, user), ())) >= FAILURES_ALLOWED:
                raise TooManyFailures
            if right := self._is_right(user, password):
                self._failures.pop((address, user), None)
            else:
                self._failures.setdefault((address, user), []).append(self._clock())
            return right

    def _is_right(self, user: str, password: str) -> bool:
        secret = self.users().get(user, "")
        proof = self._digest(f"{secret}\0{password}")
        # An API client sends its password with every request, and need not wait for the slow hash each time.
        if not hmac.compare_digest(self._proved.get(user, b""), proof):
            if passwords.is_hash(secret):
                right = passwords.matches(password, secret)
            else:
                passwords.hash_password(password)  # so that the time taken does not tell which names exist
                right = bool(secret) and hmac.compare_digest(self._digest(password), self._digest(secret))
            if not right:
                return False
            self._proved[user] = proof
        return True

    def _digest(self, text: str) -> bytes:
        return hmac.digest(self._key, text.encode(), "sha256")

    def begin(self, user: str) -> str:
        """Starts a session and returns its token."""
        token, now, users = secrets.token_urlsafe(), self._clock(), self.users()
        with self._lock:
            self._sessions = {key: each for key, each in self._sessions.items() if self._holds(each, users)}
            self._sessions[token] = Session(user, users.get(user, ""), now, now)
        return token

    def find(self, token: str, *, prolong: bool) -> Session | None:
        """The session of a token, if it is still valid. `prolong` restarts its idle time."""
        session = self._sessions.get(token)
        if session is None or not self._holds(session, self.users()):
            self.end(token)
            return None
        if prolong:
            session.used = self._clock()
        return session

    def end(self, token: str) -> None:
        with self._lock:
            self._sessions.pop(token, None)

    def _holds(self, session: Session, users: dict[str, str]) -> bool:
        in_time = self._clock() < min(session.used + IDLE_SECONDS, session.began + LONGEST_SECONDS)
        return in_time and users.get(session.user) == session.secret
