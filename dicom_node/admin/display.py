"""Wording that the commands and the console share."""

from datetime import datetime

from dicom_node.service.operations import Delivery, StudySummary
from storage.tables import DeliveryState, State


def clock(moment: datetime) -> str:
    """A date and time in the machine's time zone, as the log gives it."""
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def person(name: str) -> str:
    """A DICOM person name as "Family, Given"."""
    family, *others = name.partition("=")[0].split("^")
    return ", ".join(filter(None, [family, " ".join(filter(None, others))])) or name


def why(study: StudySummary) -> str:
    """The reason for a study's state, with the due time of one that waits."""
    if study.state is State.WAITING and study.due_at:
        return f"{study.reason or 'more images may come'}; due {clock(study.due_at)}"
    return study.reason


def progress(delivery: Delivery) -> str:
    """When a delivery succeeded, or else why it failed and when the next attempt is."""
    if delivery.state is DeliveryState.DELIVERED and delivery.delivered_at:
        return clock(delivery.delivered_at)
    if delivery.due_at and delivery.reason:
        return f"{delivery.reason}; attempt {delivery.attempts + 1} at {clock(delivery.due_at)}"
    return delivery.reason
