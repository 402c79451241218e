import socket
import ssl

import pytest
import trustme

from dicom_node.config import ConfigError
from dicom_node.network import connect
from dicom_node.network.archive import NO_ANSWER, Outgoing, PeerError
from storage.tables import State
from tests.support.hospital import obx, oru
from tests.support.network import HOST, answers, free_port, send, series
from tests.support.service import Bench

AUTHORITY, OTHER_AUTHORITY = trustme.CA(), trustme.CA()


def context(protocol, issuer=AUTHORITY, name=HOST):
    made = ssl.SSLContext(protocol)
    made.verify_mode = ssl.CERT_REQUIRED
    AUTHORITY.configure_trust(made)
    if issuer:
        issuer.issue_cert(name).configure_cert(made)
    return made


def client(issuer=AUTHORITY):
    return {"tls_args": (context(ssl.PROTOCOL_TLS_CLIENT, issuer), HOST)}


@pytest.fixture
def bench(tmp_path):
    ours = AUTHORITY.issue_cert(HOST)
    ours.cert_chain_pems[0].write_to_path(tmp_path / "node.pem")
    ours.private_key_pem.write_to_path(tmp_path / "node.key")
    AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
    tls = {"certificate": "node.pem", "key": "node.key", "trusted": "authority.pem", "port": free_port()}
    with Bench(tmp_path, tls=tls, hl7={"port": free_port(), "tls": True}, peers={"pacs": {"tls": True}}) as bench:
        bench.tls_port = tls["port"]
        yield bench


def test_a_study_comes_and_its_results_go_with_certificates_on_both_sides(bench):
    bench.pacs.start(context(ssl.PROTOCOL_TLS_SERVER))
    study = series(2, PixelData=bytes(2**21))
    assert [response.Status for response in send(bench.tls_port, study, **client())] == [0, 0]
    bench.examine()
    bench.deliver()
    assert bench.summary(study).state is State.DELIVERED
    assert len(bench.pacs.of(study)) == 4


def test_hl7_with_certificates_on_both_sides(bench, tmp_path):
    """The node is its own reporting system here."""
    port = bench.live.current().hl7.port
    bench.configure(peers={"ris": {"host": HOST, "hl7_port": port, "sends_hl7": True, "tls": True}})
    (path := tmp_path / "message").write_text(oru(obx()))
    assert list(connect.destination(bench.live.current(), "ris").store([Outgoing(path)], lambda: True)) == [None]
    bench.configure(peers={"ris": {"tls": False}})
    assert list(connect.destination(bench.live.current(), "ris").store([Outgoing(path)], lambda: True)) == [NO_ANSWER]


def test_a_tls_peer_needs_a_trusted_certificate_and_cannot_use_the_plain_port(bench):
    assert not answers(bench.tls_port, **client(issuer=None))
    assert not answers(bench.tls_port, **client(OTHER_AUTHORITY))
    assert not answers(bench.tls_port)
    assert not answers(bench.port)
    assert not answers(bench.tls_port, calling="STRANGER", **client())
    with socket.create_connection((HOST, bench.tls_port)):  # a handshake that never starts holds up no other
        assert answers(bench.tls_port, **client())


@pytest.mark.parametrize(("issuer", "name", "why"), [(OTHER_AUTHORITY, HOST, "issuer"), (AUTHORITY, "x.test", "match")])
def test_nothing_is_sent_to_a_peer_with_the_wrong_certificate(bench, issuer, name, why):
    bench.pacs.start(context(ssl.PROTOCOL_TLS_SERVER, issuer, name))
    with pytest.raises(PeerError, match=f"TLS with .* failed: .*{why}"):
        connect.destination(bench.live.current(), "pacs").echo()


def test_a_plain_port_is_not_called_unreachable(bench):
    bench.pacs.start()
    with pytest.raises(PeerError, match="is that its TLS port"):
        connect.destination(bench.live.current(), "pacs").echo()


def test_a_key_that_does_not_fit_is_named_at_the_start(bench, tmp_path):
    AUTHORITY.issue_cert(HOST).private_key_pem.write_to_path(tmp_path / "node.key")
    bench.configure(hl7={"port": free_port()})  # the running listener holds the other
    with pytest.raises(ConfigError, match="must be a matching pair"):
        bench.__enter__()
