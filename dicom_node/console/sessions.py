"""Passwords and sessions. Both follow the configuration at once: a changed or removed password ends its sessions."""

import hmac
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from dicom_node.admin import passwords
from dicom_node.config import LiveConfig, Role

IDLE_SECONDS = 30 * 60
LONGEST_SECONDS = 12 * 3600
FAILURES_ALLOWED = 5
PAUSE_SECONDS = 60
_MESSAGE_SECONDS = 60
_DOUBLE_CLICK_SECONDS = 2
_PRESENCE_SECONDS = 10


class TooManyFailures(Exception):
    """This address has given too many wrong passwords for this name, and must wait."""


@dataclass
class Session:
    """One logged-in browser."""

    user: str
    secret: str | None = field(repr=False)
    """What the configuration held for the user at the login. None for one whom the proxy signed on."""
    began: float
    used: float
    role: Role | None = None
    """As of this request."""
    form_token: str = field(default_factory=secrets.token_urlsafe, repr=False)
    reloading: set[str] = field(default_factory=set)
    """The paths of the pages that reload themselves, which must not keep an unattended browser logged in."""
    reviewing: tuple[int, float] | None = None
    """The study whose review page was last heard from, and when."""
    _messages: dict[object, tuple[float, str, str]] = field(default_factory=dict)
    _unsaved: dict[object, dict[str, str]] = field(default_factory=dict, repr=False)

    @property
    def is_administrator(self) -> bool:
        return self.role is Role.ADMINISTRATOR

    @property
    def by_proxy(self) -> bool:
        return self.secret is None

    @property
    def actor(self) -> str:
        """The user, as the audit trail names them."""
        return f"{self.user} ({'proxy' if self.by_proxy else 'console'})"

    def tell(self, page: str, text: str, tone: str) -> None:
        """Leaves a message for that page alone. Of a double click's two, the first says what happened."""
        unread = self._messages.get(_identity(page))
        if not unread or time.monotonic() - unread[0] > _DOUBLE_CLICK_SECONDS:
            self._messages[_identity(page)] = time.monotonic(), tone, text

    def take_message(self, page: str) -> tuple[str, str] | None:
        """The tone and text that were just left for the page."""
        message = self._messages.pop(_identity(page), None)
        return message[1:] if message and time.monotonic() - message[0] < _MESSAGE_SECONDS else None

    def keep_unsaved(self, page: str, typed: dict[str, str]) -> None:
        """Has the page's form filled with what was typed under an earlier login."""
        self._unsaved = {_identity(page): typed}
        self.tell(page, "Your login had ended, so these entries are not saved yet. Check them, and save again.", "bad")

    def take_unsaved(self, page: str) -> dict[str, str]:
        return self._unsaved.pop(_identity(page), {})


def _identity(page: str) -> object:
    address = urlsplit(page)
    return address.path, frozenset(parse_qsl(address.query))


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

    def role(self, user: str, *, by_proxy: bool = False) -> Role | None:
        """The role that the configuration gives a user now. The proxy's users have lists of their own."""
        console = self._live.current().console
        source = console and (console.proxy if by_proxy else console)
        return source.role(user) if source else None

    def begin(self, user: str, *, by_proxy: bool = False) -> tuple[str, Session]:
        """Starts a session, and returns it with its token."""
        token, now, users = secrets.token_urlsafe(), self._clock(), self.users()
        session = Session(user, None if by_proxy else users.get(user, ""), now, now, self.role(user, by_proxy=by_proxy))
        with self._lock:
            self._sessions = {key: each for key, each in self._sessions.items() if self._holds(each, users)}
            self._sessions[token] = session
        return token, session

    def find(self, token: str, path: str) -> Session | None:
        """The session of a token, if it is still valid. A request that a person made restarts its idle time."""
        session = self._sessions.get(token)
        if session is None or not self._holds(session, self.users()):
            self.end(token)
            return None
        session.role = self.role(session.user, by_proxy=session.by_proxy)
        if path.partition("/key-images/")[0] not in session.reloading:
            session.used = self._clock()
        return session

    def reviewers(self, but: Session) -> dict[int, list[str]]:
        """By study, the other users who have its review open."""
        found: dict[int, list[str]] = {}
        recently = time.monotonic() - _PRESENCE_SECONDS
        with self._lock:
            seen = {
                (each.reviewing[0], each.user)
                for each in self._sessions.values()
                if each.reviewing and each.reviewing[1] > recently
            }
        for study, user in sorted(seen):
            if user != but.user:
                found.setdefault(study, []).append(user)
        return found

    def end(self, token: str) -> None:
        with self._lock:
            self._sessions.pop(token, None)

    def _holds(self, session: Session, users: dict[str, str]) -> bool:
        in_time = self._clock() < min(session.used + IDLE_SECONDS, session.began + LONGEST_SECONDS)
        return in_time and (session.by_proxy or users.get(session.user) == session.secret)
