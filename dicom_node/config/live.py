"""How a running node follows changes to its configuration file."""

import logging
import threading
from pathlib import Path

from dicom_node.config.parsing import ConfigError, load_config
from dicom_node.config.schema import Config

log = logging.getLogger(__name__)


class LiveConfig:
    """The file's latest valid settings. Those that sockets and the index were opened with wait for a restart."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.problem: str | None = None
        """Why the file as it stands is not, or not wholly, in force."""
        self._lock = threading.Lock()
        self._stamp = _stamp(self.path), _stamp(load_config(path).node.peers_file)
        self._config = load_config(path)

    def current(self) -> Config:
        """The settings in force, read again if a file has changed."""
        with self._lock:
            if (stamp := (_stamp(self.path), _stamp(self._config.node.peers_file))) != self._stamp:
                self._stamp = stamp
                self._reload()
            return self._config

    def _reload(self) -> None:
        try:
            new = load_config(self.path)
        except ConfigError as error:
            self.problem = str(error)
            log.error("The old settings stay in force. %s", error)
            return
        old, wanted = _fixed_at_start(self._config), _fixed_at_start(new)
        kept = {key: getattr(self._config.node, key) for key in _FIXED_NODE_KEYS}
        self._config = new.model_copy(update={"node": new.node.model_copy(update=kept)})
        changed = [key for key in old if old[key] != wanted[key]]
        self.problem = f"A restart is needed for {', '.join(changed)}" if changed else None
        log.log(logging.WARNING if changed else logging.INFO, "Settings reloaded. %s", self.problem or "")


def _stamp(path: Path | None) -> tuple[int, ...]:
    try:
        status = path.stat() if path else None
    except OSError:
        return ()
    return (status.st_ino, status.st_ctime_ns, status.st_size) if status else ()


_FIXED_NODE_KEYS = ("host", "port", "data_dir", "database_url")


def _fixed_at_start(config: Config) -> dict[str, object]:
    return {f"node.{key}": getattr(config.node, key) for key in _FIXED_NODE_KEYS} | {
        "tls.port": config.tls and config.tls.port,
        "hl7.port": config.hl7 and config.hl7.port,
        "[dicomweb]": config.dicomweb,
        "[console]": config.console and config.console.model_dump(exclude={"users", "readers", "proxy"}),
    }
