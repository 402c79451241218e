"""The STOW server against dicomweb-client and broken bodies, and the client against answers that archives give."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import httpx
import pytest
import trustme
from dicomweb_client import DICOMwebClient
from pydicom import dcmread, uid
from requests import Session

from dicom_node.admin import peers
from dicom_node.network import connect
from dicom_node.network.access import Origin
from dicom_node.network.archive import Outgoing, Outlook, PeerError
from dicom_node.service import operations
from dicom_node.service.intake import Intake
from storage.tables import State
from tests.support.network import HOST, PATIENT_ID, free_port, large_image, series, wait_for
from tests.support.service import Bench

SECRET = "a-secret-for-stow"
MULTIPART = 'multipart/related; type="application/dicom"; boundary=part'


def stow_bench(folder, **server):
    port = free_port()
    bench = Bench(folder, dicomweb={"port": port} | server, peers={"pacs": {"stow_secret": SECRET}})
    bench.url = f"{'https' if server else 'http'}://{HOST}:{port}/dicom-web"
    return bench


@pytest.fixture
def bench(tmp_path):
    with stow_bench(tmp_path) as bench:
        bench.pacs.start()
        yield bench


def as_file(image):
    image.save_as(file := BytesIO(), enforce_file_format=True)
    return file.getvalue()


def body(*parts):
    files = (part if isinstance(part, bytes) else as_file(part) for part in parts)
    return b"".join(b"--part\r\nContent-Type: application/dicom\r\n\r\n%b\r\n" % file for file in files) + b"--part--"


def post(bench, content, path="/studies", secret=SECRET, content_type=MULTIPART):
    headers = {"Content-Type": content_type, "Authorization": f"Bearer {secret}"}
    return httpx.post(bench.url + path, content=content, headers=headers, trust_env=False, verify=False, timeout=60)


def failures(response):
    return [item["00081197"]["Value"][0] for item in response.json()["00081198"]["Value"]]


def test_a_study_by_stow_over_https_is_stored_as_by_c_store_and_gets_its_results(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(tmp_path / "node.pem")
    with stow_bench(tmp_path, certificate="node.pem", key="node.pem") as bench, Session() as session:
        bench.pacs.start()
        session.auth, session.verify, session.trust_env = ("pacs", SECRET), str(tmp_path / "authority.pem"), False
        study = series()
        study.append(large_image(study[0]))
        files = [dcmread(BytesIO(as_file(image))) for image in study]
        reply = DICOMwebClient(bench.url, session, chunk_size=100_000).store_instances(files)
        session.close()
        assert [item.ReferencedSOPInstanceUID for item in reply.ReferencedSOPSequence] == [
            i.SOPInstanceUID for i in study
        ]
        stored = [path.read_bytes() for path in bench.images(study)]
        bench.process(study)
        assert [path.read_bytes() for path in bench.images(study)] == stored
        assert (len(stored), len(bench.pacs.received)) == (4, 4)

        bench.configure(peers={"web": {"url": bench.url}})
        assert "CERTIFICATE_VERIFY_FAILED" in peers.echo(bench.live.current(), "web").detail
        bench.configure(peers={"web": {"trusted": "authority.pem"}})
        assert "HTTP 405" in peers.echo(bench.live.current(), "web").detail


def test_only_a_listed_peer_with_its_secret_from_its_address_may_send(bench):
    assert post(bench, body(*series()), secret="wrong").status_code == 401
    assert post(bench, body(*series()), "/routes/NOBODY/studies").status_code == 404
    assert post(bench, body(*series()), content_type="application/json").status_code == 415
    bench.configure(peers={"pacs": {"host": "192.0.2.1"}})
    assert post(bench, body(*series())).status_code == 401
    assert not bench.files()


def test_a_route_is_chosen_by_its_title_in_the_address(bench):
    bench.configure(routes={"hcc": {"called_ae_title": "LIVER_HCC", "hcc_risk": True}})
    assert post(bench, body(*series()), "/routes/LIVER_HCC/studies").status_code == 200
    bench.examine()
    assert bench.jobs[0].facts.hcc_risk


def test_each_part_is_judged_by_itself_and_under_the_same_limits(bench):
    bench.configure(limits={"instance_mb": 1})
    study = series(2)
    odd_syntax = as_file(study[1]).replace(uid.ExplicitVRLittleEndian.encode(), b"1.2.840.10008.1.2.9", 1)
    parts = study[0], large_image(study[0]), b"no DICOM", b"", odd_syntax, series(1)[0]
    response = post(bench, body(*parts), f"/studies/{study[0].StudyInstanceUID}")
    assert (response.status_code, failures(response)) == (202, [0xC001, 0xC000, 0xC000, 0xC000, 0xA900])
    assert len(operations.list_studies(bench.index)) == 1
    bench.examine()
    assert (len(bench.jobs[0].files), bench.jobs[0].missing_images) == (1, 1)
    assert post(bench, body(b"no DICOM")).status_code == 409
    bench.configure(limits={"free_disk_mb": 10**9})
    response = post(bench, body(*series(1)))
    assert (response.status_code, failures(response)) == (503, [0xA700])
    assert not list(bench.index.files.incoming.iterdir())


@pytest.mark.parametrize("manner", ["ends early", "falls silent"])
def test_a_body_that_is_cut_short_keeps_its_whole_parts_and_the_study_waits_for_the_rest(bench, manner):
    bench.configure(limits={"idle_seconds": 1})
    study = series(1)
    content = body(study[0], large_image(study[0]))[:-1000]
    if manner == "ends early":
        assert post(bench, content).status_code == 400
    else:
        head = f"POST /dicom-web/studies HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer {SECRET}\r\n"
        head += f"Content-Type: {MULTIPART}\r\nContent-Length: {len(content) + 1000}\r\n\r\n"
        with socket.create_connection((HOST, bench.live.current().dicomweb.port), 60) as connection:
            connection.sendall(head.encode() + content)
            assert connection.recv(100).startswith(b"HTTP/1.1 400")
    wait_for(lambda: not list(bench.index.files.incoming.iterdir()))
    bench.examine()
    assert (bench.summary(study).state, len(bench.images(study)), bench.jobs) == (State.WAITING, 1, [])


@pytest.fixture
def web(tmp_path):
    """A bench with the peer `web`, which answers every request with `bench.answer`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            bench.requests.append((self.path, self.headers["Authorization"]))
            status, content, *headers = bench.answer
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        peer = {"url": f"http://{HOST}:{server.server_port}/root", "token": "T0KEN", "priors": True}
        with Bench(tmp_path, peers={"web": peer}) as bench:
            bench.requests, bench.archive = [], connect.archive(bench.live.current(), "web")
            threading.Thread(target=server.serve_forever, args=(0.02,)).start()
            yield bench
        server.shutdown()


def listed(tag, sop_uid="1.2.3", reason=None):
    item = {"00081155": {"vr": "UI", "Value": [sop_uid]}} | (
        {"00081197": {"vr": "US", "Value": [reason]}} if reason else {}
    )
    return {tag: {"vr": "SQ", "Value": [item]}}


@pytest.mark.parametrize(
    ("answer", "outlook"),
    [
        ((200, listed("00081199")), None),
        ((200, b""), None),
        ((409, listed("00081199")), None),
        ((202, listed("00081198", reason=0xA700)), Outlook.PASSING),
        ((409, listed("00081198", reason=0xA771)), Outlook.FINAL),
        ((200, listed("00081199", "9.9")), Outlook.PASSING),
        ((200, b"<html>Please log in</html>"), Outlook.PASSING),
        ((202, b""), Outlook.PASSING),
        ((415, b""), Outlook.DOUBTFUL),
        ((503, b""), Outlook.PASSING),
    ],
)
def test_an_object_counts_as_stored_only_if_the_reply_says_so(web, tmp_path, answer, outlook):
    (path := tmp_path / "result.dcm").write_bytes(as_file(series(1)[0]))
    web.answer = answer
    (problem,) = web.archive.store([Outgoing(path, "1", "1.2.3")], lambda: True)
    assert (problem and problem.outlook) == outlook
    assert web.requests == [("/root/studies", "Bearer T0KEN")]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((302, b"", ("Location", "/elsewhere")), "follows no redirect"),
        ((401, b""), "another password or token"),
        ((200, b"<html>"), "not DICOM JSON"),
        ((200, {"error": PATIENT_ID}), "not DICOM JSON"),
    ],
)
def test_a_failed_search_is_shown_without_the_patient(web, caplog, answer, cause):
    web.answer = answer
    web.send(study := series())
    web.run_errands()
    assert cause in web.steps(study)[-1]
    assert len(web.requests) == 1
    assert cause in caplog.text and PATIENT_ID not in caplog.text


@pytest.mark.parametrize(("status", "end", "cause"), [(200, -8, "cut short|broke off"), (206, None, "HTTP 206")])
def test_a_series_that_comes_in_part_is_not_taken_for_whole(web, status, end, cause):
    web.answer = status, body(*series())[:end], ("Content-Type", MULTIPART)
    with pytest.raises(PeerError, match=cause):
        web.archive.retrieve("1.2", "1.3", Intake(web.reception, Origin("web", "LIVER_AI", True)))


def test_an_answer_that_does_not_end_is_cut_off(web, monkeypatch):
    monkeypatch.setattr("dicom_node.network.dicomweb.client._LONGEST_REPLY_BYTES", 1000)
    web.answer = 200, b"[" + b" " * 2000 + b"]"
    with pytest.raises(PeerError, match="longer than 1000 bytes"):
        web.archive.echo()
