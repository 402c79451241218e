"""A peer that is called by DIMSE: C-ECHO, C-STORE, C-FIND, and C-MOVE or C-GET."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom.dataset import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.uid import UID, SecondaryCaptureImageStorage
from pynetdicom import build_context, build_role
from pynetdicom.association import Association
from pynetdicom.status import STATUS_PENDING, STATUS_SUCCESS, STATUS_WARNING, code_to_category

from dicom_node.config import Config, Peer
from dicom_node.network import contexts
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
from dicom_node.network.dimse.sender import associated, proposals, requesting
from dicom_node.network.dimse.streaming import StreamingProvider
from dicom_node.network.transfer import Receiver

_STATUS_WORDS = {
    0xA801: "it does not know the node's AE title",
    0xA702: "it could not send the images",
    0xB000: "some images were not transferred",
    0xFE00: "it cut the answer short",
}


@dataclass(frozen=True)
class DimseArchive:
    """An `Archive` with an AE title and a port. Queries use the Study Root model."""

    config: Config
    peer: Peer

    def echo(self) -> None:
        with requesting(self.config, self.peer, contexts.VERIFICATION, "C-ECHO") as association:
            _finish("C-ECHO", [(association.send_c_echo(), None)])

    def store(self, objects: Sequence[Outgoing], goes_on: Callable[[], bool]) -> Generator[Problem | None, None, None]:
        """An object that ends the association does not stop the others: they get a new one."""
        remaining = list(objects)
        while remaining:
            classes = {each.sop_class_uid for each in remaining}
            # Given the choice, many peers take Implicit VR, and converting a SEG takes longer than sending it.
            proposed = [build_context(sop_class, syntax) for sop_class in classes for syntax in contexts.SENT]
            with associated(self.config, self.peer, proposed) as association:
                accepted = {context.abstract_syntax for context in association.accepted_contexts}
                while remaining:
                    if not goes_on():
                        return
                    outgoing = remaining.pop(0)
                    if outgoing.sop_class_uid not in accepted:
                        yield Problem(f"it does not accept {UID(outgoing.sop_class_uid).name}", Outlook.DOUBTFUL)
                        continue
                    problem = _store_one(association, outgoing.path)
                    yield problem
                    if problem == NO_ANSWER:
                        break

    def find(self, level: Level, keys: Mapping[str, str]) -> list[Dataset]:
        with requesting(self.config, self.peer, contexts.FIND, "C-FIND") as association:
            return _finish("C-FIND", association.send_c_find(_identifier(level, keys), contexts.FIND))

    def retrieve(self, study_uid: str, series_uid: str, receiver: Receiver) -> None:
        identifier = _identifier(Level.SERIES, {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid})
        if self.peer.retrieve == "get":
            self._get(identifier, receiver)
            return
        with requesting(self.config, self.peer, contexts.MOVE, "C-MOVE") as association:
            # An archive need not say a word until the last image has gone.
            limits = self.config.limits
            association.dimse_timeout = association.network_timeout = max(limits.idle_seconds, limits.priors_seconds)
            _finish("C-MOVE", association.send_c_move(identifier, self.config.node.ae_title, contexts.MOVE))

    def _get(self, identifier: Dataset, receiver: Receiver) -> None:
        """Each syntax gets a context of its own, so that the archive need not convert what it holds."""
        syntaxes = (*contexts.SENT, *(each for each in contexts.LOSSLESS + contexts.LOSSY if each not in contexts.SENT))
        offered = [build_context(sop_class, syntax) for sop_class in contexts.IMAGE_CLASSES for syntax in syntaxes]
        offered += proposals([SecondaryCaptureImageStorage])
        roles = [build_role(each, scp_role=True) for each in (*contexts.IMAGE_CLASSES, SecondaryCaptureImageStorage)]
        with requesting(self.config, self.peer, contexts.GET, "C-GET", offered, roles) as association:
            association.dimse = provider = StreamingProvider(association, receiver)
            try:
                _finish("C-GET", association.send_c_get(identifier, contexts.GET))
            finally:
                association.release()
                provider.on_close()


def _identifier(level: Level, keys: Mapping[str, str]) -> Dataset:
    identifier = Dataset()
    if not "".join(keys.values()).isascii():
        identifier.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in {"QueryRetrieveLevel": level.value, **keys}.items():
        setattr(identifier, keyword, value)
    return identifier


def _finish(request: str, responses: Iterable[tuple[Dataset, Dataset | None]]) -> list[Dataset]:
    """The matches among the responses. Only the status 0000 says that they are complete."""
    matches, status = [], None
    for response, match in responses:
        status = response.get("Status")
        if status is not None and code_to_category(status) == STATUS_PENDING and match is not None:
            matches.append(match)
        if len(matches) > MOST_MATCHES:
            raise PeerError(f"the {request} has more than {MOST_MATCHES} matches")
    if status is None:
        raise PeerError(f"it did not answer the {request}")
    if status != 0:
        words = f": {_STATUS_WORDS[status]}" if status in _STATUS_WORDS else ""
        raise PeerError(f"it answered the {request} with status {status:04X}{words}")
    return matches


def _store_one(association: Association, path: Path) -> Problem | None:
    try:
        status = association.send_c_store(path).get("Status")
    except RuntimeError:  # the association had ended
        return NO_ANSWER
    except (FileNotFoundError, InvalidDicomError):
        return FILE_LOST
    except (OSError, ValueError) as error:
        return Problem(f"our file cannot be read ({type(error).__name__})")
    if status is None:
        return NO_ANSWER
    return None if code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING) else Problem.of_status(status)
