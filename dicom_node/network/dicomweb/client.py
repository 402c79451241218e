"""A peer that is called by DICOMweb: QIDO, WADO and STOW."""

import uuid
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import quote, urlencode

import httpx
from pydicom.datadict import tag_for_keyword
from pydicom.dataset import Dataset

from dicom_node.config import Config, ConfigError, Peer
from dicom_node.network import tls
from dicom_node.network.archive import (
    FILE_LOST,
    MOST_MATCHES,
    NO_ANSWER,
    Level,
    Outgoing,
    Outlook,
    PeerError,
    Problem,
)
from dicom_node.network.dicomweb import multipart
from dicom_node.network.transfer import Receiver
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS

JSON = "application/dicom+json"
_CONNECT_SECONDS = 10
_PAGE = 200
_LONGEST_REPLY_BYTES = 32 * 2**20
_FAULTS_OF_THE_PEER = {
    401: "it wants another password or token",
    403: "it does not allow the node this",
    404: "is the URL its DICOMweb root?",
    405: "is the URL its DICOMweb root?",
}
_REFUSALS = (400, 409, 413, 415)


@dataclass(frozen=True)
class WebArchive:
    """An `Archive` with a URL. It follows no redirect and uses no proxy, so nobody but the peer is contacted."""

    config: Config
    peer: Peer

    def echo(self) -> None:
        with self._client() as client:
            _matches(_request(client, "GET", f"studies?StudyDate={date.today():%Y%m%d}&limit=1"))

    def store(self, objects: Sequence[Outgoing], goes_on: Callable[[], bool]) -> Generator[Problem | None, None, None]:
        with self._client() as client:
            for outgoing in objects:
                if not goes_on():
                    return
                yield _store_one(client, outgoing)

    def find(self, level: Level, keys: Mapping[str, str]) -> list[Dataset]:
        """Archives cut an answer short without saying so, and so it asks until a page brings nothing new."""
        matching = {keyword: value for keyword, value in keys.items() if value}
        path, unique = "studies", "StudyInstanceUID"
        if level is Level.SERIES:
            path, unique = f"studies/{matching.pop(unique)}/series", "SeriesInstanceUID"
        wanted = ",".join(f"{tag_for_keyword(keyword):08X}" for keyword, value in keys.items() if not value)
        found: dict[str, Dataset] = {}
        offset = 0
        with self._client() as client:
            while len(found) <= MOST_MATCHES:
                paging = {"includefield": wanted, "limit": str(_PAGE), "offset": str(offset)}
                page = _matches(_request(client, "GET", f"{path}?{_query(matching | paging)}"))
                new = {uid: match for match in page if (uid := str(match.get(unique))) not in found}
                if not new and not found and "%" in _query(matching):
                    raise PeerError("it finds nothing for a key with special characters, which some archives misread")
                if not new:
                    return list(found.values())
                found |= new
                offset += len(page)
        raise PeerError(f"the search has more than {MOST_MATCHES} matches")

    def retrieve(self, study_uid: str, series_uid: str, receiver: Receiver) -> None:
        """Asks for the images as they are stored, and for the default syntax where those cannot be taken."""
        path = f"studies/{study_uid}/series/{series_uid}"
        with self._client() as client:
            with suppress(PeerError):
                return self._retrieve(client, path, f"{multipart.MEDIA_TYPE}; transfer-syntax=*", receiver)
            return self._retrieve(client, path, multipart.MEDIA_TYPE, receiver)

    def _retrieve(self, client: httpx.Client, path: str, accept: str, receiver: Receiver) -> None:
        with client.stream("GET", path, headers={"Accept": accept}) as response:
            if response.status_code != 200:  # 206 is a part of the series
                raise PeerError(_in_words(response))
            content_type, most = response.headers.get("content-type", ""), self.config.limits.study_instances
            try:
                body = multipart.receive(content_type, response.iter_bytes(), receiver, most)
            except multipart.WrongMediaType:
                raise PeerError("its answer to WADO is not multipart DICOM") from None
        if refusal := next((part.refusal for part in body.parts if part.refusal), None):
            raise PeerError(f"an image was refused: {refusal}")
        if not body.is_whole:
            raise PeerError("its answer to WADO was cut short")

    @contextmanager
    def _client(self) -> Iterator[httpx.Client]:
        peer, headers = self.peer, {"Accept": JSON}
        if peer.token:
            headers["Authorization"] = f"Bearer {peer.token.get_secret_value()}"
        try:
            with httpx.Client(
                base_url=str(peer.url),
                headers=headers,
                auth=(peer.user, peer.password.get_secret_value()) if peer.user and peer.password else None,
                verify=tls.web_context(self.config, peer),
                timeout=httpx.Timeout(self.config.limits.idle_seconds, connect=_CONNECT_SECONDS),
                trust_env=False,
            ) as client:
                yield client
        except (ConfigError, httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise PeerError(f"{peer.url} cannot be reached: {error}") from None
        except httpx.HTTPError:
            raise PeerError(NO_ANSWER.text) from None


def _request(client: httpx.Client, method: str, path: str, **options: Any) -> httpx.Response:
    """A request whose reply is read into memory, up to a limit."""
    content = bytearray()
    with client.stream(method, path, **options) as response:
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > _LONGEST_REPLY_BYTES:
                raise PeerError(f"its answer is longer than {_LONGEST_REPLY_BYTES} bytes")
    return httpx.Response(response.status_code, content=bytes(content))


def _query(keys: Mapping[str, str]) -> str:
    """With as few escapes as a URL allows, since Orthanc 1.10 resolves none."""
    return urlencode(keys, safe="/:@,!$'()", quote_via=quote)


def _matches(response: httpx.Response) -> list[Dataset]:
    if response.status_code not in (200, 204):
        raise PeerError(_in_words(response))
    try:
        return [Dataset.from_json(match) for match in response.json()] if response.content else []
    except DAMAGED_FILE_ERRORS:
        raise PeerError("its answer to QIDO is not DICOM JSON; is the URL its DICOMweb root?") from None


def _store_one(client: httpx.Client, outgoing: Outgoing) -> Problem | None:
    try:
        content = outgoing.path.read_bytes()
    except FileNotFoundError:
        return FILE_LOST
    if content[128:132] != b"DICM":
        return FILE_LOST
    boundary = uuid.uuid4().hex
    body = b"--%b\r\nContent-Type: application/dicom\r\n\r\n%b\r\n--%b--\r\n" % (
        boundary.encode(),
        content,
        boundary.encode(),
    )
    headers = {"Content-Type": f"{multipart.MEDIA_TYPE}; boundary={boundary}"}
    try:
        response = _request(client, "POST", "studies", content=body, headers=headers)
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise
    except httpx.HTTPError:
        return NO_ANSWER
    return _judge(response, outgoing.sop_instance_uid)


def _judge(response: httpx.Response, sop_instance_uid: str) -> Problem | None:
    """By the reply's own lists. Archives answer 202 for what they refused, and 409 for what they stored."""
    if response.status_code in _FAULTS_OF_THE_PEER or response.is_redirect:
        raise PeerError(_in_words(response))
    with suppress(*DAMAGED_FILE_ERRORS):
        reply = response.json()
        lists = Dataset.from_json(reply[0] if isinstance(reply, list) else reply)
        for item in lists.get("FailedSOPSequence") or ():
            return Problem.of_status(item.get("FailureReason") or 0x0110)
        if any(item.ReferencedSOPInstanceUID == sop_instance_uid for item in lists.get("ReferencedSOPSequence") or ()):
            return None
    if response.status_code == 200 and not response.content:
        return None
    if response.is_success:
        return Problem(f"it answered HTTP {response.status_code}, and did not list the object as stored")
    return Problem(_in_words(response), Outlook.DOUBTFUL if response.status_code in _REFUSALS else Outlook.PASSING)


def _in_words(response: httpx.Response) -> str:
    hint = "the node follows no redirect" if response.is_redirect else _FAULTS_OF_THE_PEER.get(response.status_code)
    return f"it answered HTTP {response.status_code}" + (f": {hint}" if hint else "")
