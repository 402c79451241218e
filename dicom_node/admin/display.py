"""Wording that the commands and the console share."""

from datetime import datetime

from dicom_node.config import Peer
from dicom_node.service.operations import Delivery, StudySummary
from storage.tables import DeliveryState, State


def clock(moment: datetime) -> str:
    """A date and time in the machine's time zone, as the log gives it."""
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def duration(seconds: float | None) -> str:
    """A span of time in its two largest units."""
    if seconds is None:
        return "-"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def person(name: str) -> str:
    """A DICOM person name as "Family, Given"."""
    family, *others = name.partition("=")[0].split("^")
    return ", ".join(filter(None, [family, " ".join(filter(None, others))])) or name


def why(study: StudySummary) -> str:
    """The reason for a study's state, with the due time of one that waits."""
    if study.state is State.WAITING and study.due_at:
        return f"{study.reason or 'more images may come'}; due {clock(study.due_at)}"
    return study.reason


def takes(peer: Peer) -> str:
    """What a peer is sent."""
    if peer.hl7_port:
        return "the impression"
    return ", ".join(peer.results) if peer.is_archive else "only sends"


def services(peer: Peer) -> str:
    """What a peer is set up for, beyond studies and results."""
    fetched_by = "WADO" if peer.url else f"C-{peer.retrieve.upper()}"
    has = {
        f"priors by {fetched_by}": peer.priors,
        "rejection notes": peer.rejection_notes,
        "commitment": peer.commitment,
        "sends corrections": peer.corrections,
        "sends by STOW": peer.stow_secret,
        "sends HL7": peer.sends_hl7,
    }
    return ", ".join(name for name, is_on in has.items() if is_on)


def progress(delivery: Delivery) -> str:
    """When a delivery succeeded, or else why it failed and when the next attempt is."""
    if delivery.state is DeliveryState.DELIVERED and delivery.delivered_at:
        if delivery.commit_due_at:
            return f"{clock(delivery.delivered_at)}; {delivery.reason or 'not yet committed'}"
        committed = f"; committed {clock(delivery.committed_at)}" if delivery.committed_at else ""
        return clock(delivery.delivered_at) + committed
    if delivery.due_at and delivery.reason:
        return f"{delivery.reason}; attempt {delivery.attempts + 1} at {clock(delivery.due_at)}"
    return delivery.reason
