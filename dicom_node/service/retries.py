"""When a request to an archive is made again, and how long a report waits for it."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, or_

from dicom_node.config import Config
from dicom_node.network.archive import PeerError
from storage.tables import ArchiveRequest, now

ATTEMPTS = 10
"""They span a quarter of an hour, which covers a restart of the archive."""
AWAITED_ATTEMPTS = 3
"""After so many failures a report no longer waits. It is revised if a later attempt brings a prior."""
LONGEST_WAIT = timedelta(hours=1)


def is_due(due_at: Any) -> ColumnElement[bool]:
    """The condition that a timer has run out. One that lies too far ahead is from before the clock was set back."""
    return or_(due_at <= now(), due_at > now() + LONGEST_WAIT)


def start(request: ArchiveRequest, asked_at: datetime) -> None:
    """Makes the request due, with all its attempts."""
    request.asked_at, request.due_at, request.attempts, request.problem = asked_at, now(), 0, ""


def claim(request: ArchiveRequest) -> None:
    """Sets the next attempt's time before this one is made, so that an attempt that never ends counts too."""
    request.attempts += 1
    request.due_at = now() + _back_off(request.attempts)


def require_attempts_left(request: ArchiveRequest) -> None:
    """Raises `PeerError` for a claimed request whose last attempt never ended, so that it is not made for ever."""
    if request.attempts > ATTEMPTS:
        raise PeerError("its last attempt broke off in the node")


def settle(request: ArchiveRequest, problem: str) -> None:
    """Records how an attempt ended. Success, an empty `problem`, ends the request, and so does the last failure."""
    request.problem = problem
    request.due_at = now() + _back_off(request.attempts) if problem and request.attempts < ATTEMPTS else None


def awaited_until(config: Config, request: ArchiveRequest) -> datetime | None:
    """Until when a study waits for this request. None if it has ended, keeps failing or has taken too long."""
    if request.due_at is None or (request.problem and request.attempts >= AWAITED_ATTEMPTS):
        return None
    return within(request.asked_at, config.limits.priors_seconds)


def within(since: datetime, seconds: float) -> datetime | None:
    """The end of a span that is still running."""
    end = since + timedelta(seconds=seconds)
    return end if since <= now() < end else None


def _back_off(attempts: int) -> timedelta:
    return timedelta(seconds=min(2**attempts, 300))
