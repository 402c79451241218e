"""Typed access to an image's attributes, in which a damaged value counts as a missing one."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any

from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import DA, DT, TM

from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.reading.private import Private

Key = str | int | Private
"""A keyword, a tag, or a private attribute."""

UNKNOWN_DAY = date(1900, 1, 1)
"""This and earlier days are placeholders, from de-identification or for a patient whom nobody knows."""
HALF_A_DAY = timedelta(hours=12)


@dataclass(frozen=True, eq=False)
class Attributes:
    """The attributes of an instance, or of one frame of a multi-frame instance.

    Where a getter takes several keys, it answers from the first that has a value.
    """

    layers: tuple[Dataset, ...]
    """Searched in order: a frame's own functional groups, the shared ones, and the instance."""

    @classmethod
    def of(cls, dataset: Dataset) -> "Attributes":
        return cls((dataset,))

    def frames(self) -> list["Attributes"]:
        """The attributes of each frame of a multi-frame instance. Empty for a classic instance."""
        shared = [macro for group in self.values("SharedFunctionalGroupsSequence") for macro in _macros(group)]
        groups = self.values("PerFrameFunctionalGroupsSequence")
        return [Attributes((*_macros(group), *shared, *self.layers)) for group in groups]

    def values(self, *keys: Key) -> list[Any]:
        """The values of the first of these attributes that has any."""
        for key in keys:
            if values := self._private(key) if isinstance(key, Private) else self._public(_tag(key)):
                return values
        return []

    def _public(self, tag: BaseTag) -> list[Any]:
        for layer in self.layers:
            if tag in layer.keys() and (values := _values(layer, tag)):  # noqa: SIM118 - far quicker
                return values
        return []

    def _private(self, key: Private) -> list[Any]:
        manufacturer = self.text("Manufacturer")
        for layer in self.layers:
            if (tag := key.tag_in(layer, manufacturer)) and tag in layer and (values := _values(layer, _tag(tag))):
                is_packed = isinstance(values[0], bytes) and len(values[0]) == struct.calcsize(key.binary_format)
                return list(struct.unpack(key.binary_format, values[0])) if is_packed else values
        return []

    def texts(self, *keys: Key) -> tuple[str, ...]:
        values = self.values(*keys)
        if values and isinstance(values[0], bytes):  # a private attribute in implicit VR
            values = values[0].decode("latin-1").split("\\")
        return tuple(str(value).strip(" \0") for value in values)

    def text(self, *keys: Key) -> str:
        return " ".join(self.texts(*keys))

    def numbers(self, *keys: Key) -> tuple[float, ...]:
        """The values as numbers, or nothing if one is none. Some exporters write a decimal comma."""
        try:
            numbers = tuple(float(text.replace(",", ".")) for text in self.texts(*keys))
        except ValueError:
            return ()
        return numbers if all(map(math.isfinite, numbers)) else ()

    def number(self, *keys: Key) -> float | None:
        return next(iter(self.numbers(*keys)), None)

    def integer(self, *keys: Key) -> int | None:
        number = self.number(*keys)
        return None if number is None else int(number)

    def items(self, key: Key) -> list["Attributes"]:
        """The items of a sequence."""
        return [Attributes.of(item) for item in self.values(key) if isinstance(item, Dataset)]

    def day(self, *keys: Key) -> date | None:
        """A date, or None for a placeholder."""
        try:
            day = DA(self.text(*keys))
        except ValueError:
            return None
        return date(day.year, day.month, day.day) if day and day > UNKNOWN_DAY else None

    def date_time(self, *keys: Key) -> datetime | None:
        text = self.text(*keys)
        try:
            moment = DT(text) if len(text) >= len("YYYYMMDDHHMM") else None
        except ValueError:
            return None
        return datetime.combine(moment.date(), moment.time()) if moment and moment.year >= UNKNOWN_DAY.year else None

    def time_on(self, day: date, *keys: Key) -> datetime | None:
        """A time of day, put on the given day."""
        try:
            time = TM(self.text(*keys).replace(":", ""))
        except ValueError:
            return None
        return datetime.combine(day, time) if time is not None else None

    def time_near(self, anchor: datetime, *keys: Key) -> datetime | None:
        """A time of day, put on the day that brings it nearest the anchor, so that scans may cross midnight."""
        moment = self.time_on(anchor.date(), *keys)
        return moment and anchor + (moment - anchor + HALF_A_DAY) % (2 * HALF_A_DAY) - HALF_A_DAY


@cache
def _tag(key: str | int) -> BaseTag:
    return Tag(key)


def _values(dataset: Dataset, tag: BaseTag) -> list[Any]:
    try:
        value = dataset[tag].value
    except DAMAGED_FILE_ERRORS:
        return []
    if isinstance(value, MultiValue | Sequence | list):
        return list(value)
    return [] if value is None or value in ("", b"") else [value]


def _macros(group: Dataset) -> Iterator[Dataset]:
    """The single item of each sequence in a functional group."""
    for tag in list(group.keys()):
        yield from (item for item in _values(group, tag)[:1] if isinstance(item, Dataset))
