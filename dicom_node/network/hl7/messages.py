"""Reads and writes the parts that all HL7 v2 messages have: segments, escapes, character sets and acknowledgements."""

import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from enum import Enum

import hl7

VERSION = "2.5.1"
_UTF8 = "UNICODE UTF-8"
_MOST_DELIMITERS = 500_000
"""Each costs the parser an object."""
_ESCAPES = str.maketrans(
    {chr(code): " " for code in range(32)} | {"|": "\\F\\", "^": "\\S\\", "~": "\\R\\", "\\": "\\E\\", "&": "\\T\\"}
)

Field = str | tuple[str, ...]
"""Plain text, or that of each component."""


class Cause(Enum):
    """The error conditions of HL7 table 0357."""

    SEGMENTS = "100", "Segment sequence error"
    MISSING = "101", "Required field missing"
    WRONG_VALUE = "102", "Data type error"
    UNKNOWN_VALUE = "103", "Table value not found"
    MESSAGE_TYPE = "200", "Unsupported message type"
    PROCESSING_ID = "202", "Unsupported processing id"
    UNKNOWN_KEY = "204", "Unknown key identifier"
    INTERNAL = "207", "Application internal error"

    @property
    def is_rejection(self) -> bool:
        """Whether it is answered AR, and not AE: the fault does not lie in the message's content."""
        return self in (Cause.MESSAGE_TYPE, Cause.PROCESSING_ID, Cause.INTERNAL)


class MessageError(Exception):
    """A message is not stored. The text goes to the sender and the log, so it names no patient."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


@dataclass(frozen=True)
class Segment:
    """One segment of a received message."""

    parsed: hl7.Segment

    @property
    def name(self) -> str:
        return str(self.parsed[0])

    def text(self, field: int, component: int = 1, *, repeat: int = 1, part: int = 1) -> str:
        """A value with its escapes resolved. Empty if it is absent or null."""
        try:
            value = self.parsed.extract_field(1, field, repeat, component, part)
        except (IndexError, ValueError):
            return ""
        return "" if value == '""' else "".join(filter(str.isprintable, value)).strip()

    def repeats(self, field: int) -> range:
        """The numbers of a field's repetitions."""
        return range(1, len(self.parsed(field)) + 1 if field < len(self.parsed) else 1)

    def has_open_escape(self, field: int) -> bool:
        """Whether an escape sequence in the field never ends, so that `text` lacks the rest."""
        return field < len(self.parsed) and str(self.parsed(field)).count(self.parsed.esc) % 2 == 1

    def day(self, field: int) -> date | None:
        """The date of a time stamp, as the sender wrote it. Raises `MessageError` if it holds none."""
        if not (stamp := self.text(field)):
            return None
        with suppress(ValueError):
            if re.match(r"[0-9]{8}", stamp):
                return date.fromisoformat(stamp[:8])
        raise MessageError(Cause.WRONG_VALUE, f"{self.name}-{field} is no date of the form YYYYMMDD")


def parse(raw: bytes) -> list[Segment]:
    """The segments of a message, the first of which is MSH. Raises `MessageError`."""
    return _segments(raw, _encoding(header_of(raw).text(18), raw))


def header_of(raw: bytes) -> Segment:
    """The MSH segment alone, which can be read in any character set. Raises `MessageError`."""
    line = re.split(rb"[\r\n]", raw.removeprefix(b"\xef\xbb\xbf").lstrip(), maxsplit=1)[0]
    return _segments(line, _encoding("", line))[0]


def _segments(raw: bytes, encoding: str) -> list[Segment]:
    try:
        text = raw.decode(encoding).removeprefix("\ufeff").lstrip()
    except UnicodeDecodeError:
        raise MessageError(Cause.WRONG_VALUE, "the text is not in the character set that MSH-18 names") from None
    start = re.match(r"MSH([^\w\s])([^\w\s]{4})#?\1", text)
    if not start or len(set(start[1] + start[2])) < 5:
        raise MessageError(Cause.SEGMENTS, "the message does not begin with MSH and five different delimiters")
    if sum(map(text.count, f"\r\n{start[1]}{start[2]}")) > _MOST_DELIMITERS:
        raise MessageError(Cause.SEGMENTS, f"the message has more than {_MOST_DELIMITERS} delimiters")
    # The parser would repeat a formatting command, such as \.sp5\, as often as it says.
    escape = re.escape(start[2][2])
    text = re.sub(rf"({escape}\.(?:br|sp|fi|nf|in|ti|sk|ce))[\s+\d_]+(?={escape})", r"\1", text)
    # A line feed is text, unless it ends the first segment.
    lines = re.split(r"[\r\n]" if "\n" in text.partition("\r")[0] else r"\r\n?", text)
    return [Segment(each) for each in hl7.parse("\r".join(filter(None, lines))) if isinstance(each, hl7.Segment)]


def _encoding(character_set: str, raw: bytes) -> str:
    """Many senders declare nothing, and write UTF-8 or Latin-1."""
    name = character_set.upper()
    if part := re.fullmatch(r"(?:ISO.?)?8859.([1-9]|15)", name):
        return f"iso8859-{part[1]}"
    if page := re.fullmatch(r"(?:WINDOWS|CP).?(125[0-8])", name):
        return f"cp{page[1]}"
    if name in (_UTF8, "UTF-8", "UTF8", "UNICODE"):
        return "utf-8"
    if name not in ("", "ASCII", "ISO IR6"):
        raise MessageError(Cause.UNKNOWN_VALUE, f"MSH-18 must be ASCII, {_UTF8}, or one of 8859/1 to 8859/15")
    try:
        raw.decode()
    except UnicodeDecodeError:
        return "latin-1"
    return "utf-8"


def compose(header: Mapping[int, Field], segments: Sequence[tuple[str, Mapping[int, Field]]]) -> bytes:
    """A message from plain text, by segment and field number. `header` has what MSH needs beyond the usual."""
    body = "".join(f"{name}|{_fields(fields, 1)}\r" for name, fields in segments)
    usual: dict[int, Field] = {7: time_stamp(datetime.now()), 10: uuid.uuid4().hex[:20], 11: "P", 12: VERSION}
    fields = usual | dict(header)
    if not (body + _fields(fields, 3)).isascii():
        fields[18] = _UTF8
    return f"MSH|^~\\&|{_fields(fields, 3)}\r{body}".encode()


def time_stamp(moment: datetime) -> str:
    """In the node's time zone, with its offset."""
    return f"{moment.astimezone():%Y%m%d%H%M%S%z}"


def _fields(fields: Mapping[int, Field], first: int) -> str:
    values = (fields.get(number, "") for number in range(first, max(fields) + 1))
    parts = ((value,) if isinstance(value, str) else value for value in values)
    return "|".join("^".join(part.translate(_ESCAPES) for part in each).rstrip("^") for each in parts)


def acknowledgement(raw: bytes, application: str, error: MessageError | None, remark: str = "") -> bytes:
    """The answer to a message, which may be one that cannot be parsed."""
    try:
        msh = header_of(raw)
    except MessageError:
        msh = header_of(b"MSH|^~\\&|")
    mode = "C" if msh.text(15) in ("AL", "ER", "SU") else "A"
    code = mode + ("A" if error is None else "R" if error.cause.is_rejection else "E")
    header: dict[int, Field] = {
        3: msh.text(5) or application,
        4: msh.text(6),
        5: msh.text(3),
        6: msh.text(4),
        9: ("ACK", msh.text(9, 2), "ACK"),
        11: msh.text(11) or "P",
        12: msh.text(12) or VERSION,
    }
    segments: list[tuple[str, Mapping[int, Field]]] = [("MSA", {1: code, 2: msh.text(10), 3: str(error or remark)})]
    if error:
        segments.append(("ERR", {3: (*error.cause.value, "HL70357"), 4: "E", 8: str(error)}))
    return compose(header, segments)
