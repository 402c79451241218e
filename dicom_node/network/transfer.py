"""The receiving of one instance, which C-STORE, C-GET, STOW and WADO share."""

import logging
import threading
from collections.abc import Callable
from typing import Protocol

from pydicom.uid import UID

from dicom_node.network.spool import Refusal, Spool, StoreStatus

log = logging.getLogger(__name__)


class Receiver(Protocol):
    """Takes the instances of one connection. `begin` and `accept` may raise `Refusal` or `OSError`."""

    def begin(self, sop_class: str, sop_uid: str, syntax: UID, moved_by: str = "") -> Spool:
        """Opens the file for an instance. `moved_by` is the AE title whose C-MOVE it answers, if the sender says so."""

    def accept(self, spool: Spool) -> None:
        """Returns only once the instance would survive a power cut."""

    def still_arriving(self, spool: Spool) -> None:
        """Is called many times a second, perhaps from another thread, until the instance's last fragment has come."""

    def refused(self, refusal: Refusal, spool: Spool | None) -> None:
        """Learns that an instance was refused, or that its transfer broke off."""

    def end(self) -> None:
        """Learns that the connection has closed."""


class Transfer:
    """One instance, from its first fragment to its last. `begin` opens its spool, and may raise `Refusal`."""

    def __init__(self, receiver: Receiver, begin: Callable[[], Spool]) -> None:
        self.refusal: Refusal | None = None
        self._receiver, self._begin = receiver, begin
        self._spool: Spool | None = None
        self._is_arriving = True
        self._lock = threading.Lock()

    def write(self, data: memoryview, *, last: bool) -> None:
        """A sender can be answered only after the last fragment, so those of a refused instance are dropped."""
        if self.refusal is None:
            self.refusal = self._take(data, last=last)
            if self.refusal and self._spool:
                self._spool.close()
        elif self._spool:
            self._spool.skim(data)

    def keep_waiting(self) -> None:
        """Tells the receiver that the instance is still arriving. Any thread may call it."""
        with self._lock:
            if self._is_arriving and self._spool:
                self._receiver.still_arriving(self._spool)

    def finish(self) -> None:
        """Cleans up, and tells the receiver of a refusal."""
        self._has_arrived()
        if self._spool:
            self._spool.close()
        if self.refusal:
            self._receiver.refused(self.refusal, self._spool)

    def abandon(self) -> None:
        """Ends a transfer whose last fragment never came."""
        self.refusal = self.refusal or Refusal(StoreStatus.OUT_OF_RESOURCES, "its transfer broke off")
        self.finish()

    def _take(self, data: memoryview, *, last: bool) -> Refusal | None:
        try:
            self._spool = self._spool or self._begin()
            self._spool.write(data)
            if last:
                self._has_arrived()
                self._receiver.accept(self._spool)
        except Refusal as refusal:
            return refusal
        except OSError as error:
            return Refusal(StoreStatus.OUT_OF_RESOURCES, f"cannot write: {error.strerror}")
        except Exception as error:
            log.exception("An instance could not be received")  # uncaught, it would leave the sender without an answer
            return Refusal(StoreStatus.OUT_OF_RESOURCES, f"the node raised {type(error).__name__}")
        return None

    def _has_arrived(self) -> None:
        with self._lock:
            self._is_arriving = False
