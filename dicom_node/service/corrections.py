"""Which of a study's stored objects may correct its outlines, and in which order they came.

Each has an empty mark beside it, `<number>.<its name>.correction`, so that the order survives a copy of the folder.
Whether a person really drew it is for the analysis to find, since that takes its pixels.
"""

from pathlib import Path

from dicom_node.config import Config
from dicom_node.network.access import Origin
from dicom_node.service.header import Header
from storage import files

_MARKS = "*.correction"


def may_correct(config: Config, header: Header, origin: Origin) -> bool:
    """Whether the instance is a SEG from a peer with `corrections = true`."""
    peer = config.peers.get(origin.peer)
    return header.modality == "SEG" and peer is not None and peer.corrections


def mark(instance: Path) -> None:
    """Marks a stored SEG as the latest. One that comes again keeps its place, and so undoes no later correction."""
    marked = _marked(instance.parent)
    if instance not in marked:
        instance.with_name(f"{len(marked):06}.{instance.name}.correction").touch(mode=0o600)
    files.sync(instance.parent)


def latest_first(folder: Path) -> tuple[Path, ...]:
    """The marked objects in a study's folder of images."""
    return tuple(path for path in reversed(_marked(folder)) if files.is_whole(path))


def _marked(folder: Path) -> list[Path]:
    return [folder / each.stem.partition(".")[2] for each in sorted(folder.glob(_MARKS))]
