"""Chooses the protocol for a peer. Only listed peers are ever contacted."""

from dicom_node.config import Config, Peer
from dicom_node.network.archive import Archive, Destination, PeerError
from dicom_node.network.dimse.client import DimseArchive
from dicom_node.network.hl7.client import ReportingSystem


def destination(config: Config, name: str) -> Destination:
    """The peer as something that takes results. Raises `PeerError` if it is none."""
    peer = _listed(config, name)
    return ReportingSystem(config, peer) if peer.hl7_port else archive(config, name)


def archive(config: Config, name: str) -> Archive:
    """The peer as something to search and fetch from. Raises `PeerError` if it is none."""
    peer = _listed(config, name)
    if peer.url:
        from dicom_node.network.dicomweb.client import WebArchive

        return WebArchive(config, peer)
    return DimseArchive(config, peer)


def _listed(config: Config, name: str) -> Peer:
    if not config.reaches(name):
        raise PeerError(f"the configuration has no peer {name} with a port or URL")
    return config.peers[name]
