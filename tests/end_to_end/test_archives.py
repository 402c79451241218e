"""Priors, DICOMweb and commitment against Orthanc and DCMTK's dcmqrscp, and a node that is killed while it fetches."""

import threading
from contextlib import ExitStack

import pytest

from dicom_node.admin.peer_checks import check_peers
from dicom_node.service import operations, priors
from storage.tables import State
from tests.support import commands, network
from tests.support.archives import Archive, dcmqrscp, more, study, uid_of
from tests.support.orthanc import orthanc
from tests.support.postgresql import postgresql
from tests.support.quick_analysis import told
from tests.support.service import Bench, Deployment, kill

LOGIN = "node", "a password for Orthanc"


@pytest.fixture(scope="module")
def pacs(tmp_path_factory, program, unavailable):
    with orthanc(tmp_path_factory.mktemp("archives") / "orthanc", program, unavailable, LOGIN) as pacs:
        yield pacs


def by_url(pacs, **keys):
    return {"url": f"{pacs.url}/dicom-web", "user": LOGIN[0], "password": LOGIN[1]} | keys


def assert_fetches_the_right_prior(site, port, patient_id):
    """The archive also holds the same ID under another issuer, and a scout."""
    person = {"PatientID": patient_id, "StudyTime": "1200", "StudyID": "1"}
    prior, foreign = study(30, **person), study(20, IssuerOfPatientID="CLINIC", **person)
    large = more(prior, 1, PixelData=bytes(2**21), Rows=1024, Columns=1024)
    held = [*prior, *large, *more(prior, SeriesDescription="Scout"), *foreign]
    assert {response.Status for response in network.send(port, held, calling="SCANNER", called="PACS")} == {0}
    assert {each.verdict for each in check_peers(site.live.current())} == {"ok"}
    site.send(today := study(**person))
    site.settle()
    assert told(site.pacs.of(today)[0])["priors"] == [uid_of(prior)], site.steps(today)
    assert len(site.pacs.received) == 4
    assert site.summary(prior).state is State.KEPT
    assert not any(result for analysis in site.detail(prior).analyses for result in analysis.results)
    return len(site.images(prior))


@pytest.mark.parametrize("way", ["move", "get", "wado"])
def test_priors_from_orthanc(tmp_path, pacs, way):
    dimse = {"ae_title": "PACS", "host": network.HOST, "port": pacs.port, "retrieve": way}
    peer = (by_url(pacs) if way == "wado" else dimse) | {"priors": True}
    with Bench(tmp_path, peers={"orthanc": peer}, routes={"all": {"destinations": ["pacs"]}}) as site:
        site.pacs.start()
        pacs.register(site.port)
        assert assert_fetches_the_right_prior(site, pacs.port, "12/34:5" if way == "wado" else f"{way} ü") == 3


def test_an_id_that_orthanc_misreads_in_a_url_is_not_taken_for_a_patient_without_priors(tmp_path, pacs):
    with Bench(tmp_path, peers={"orthanc": by_url(pacs, priors=True)}) as site:
        pacs.store(study(30, PatientID="A B"))
        site.send(study(PatientID="A B"))
        site.settle()
        assert site.jobs[-1].priors or site.jobs[-1].limitations == (priors.NOT_HAD,)


@pytest.mark.parametrize("way", ["move", "get"])
def test_priors_from_dcmqrscp(tmp_path, program, way):
    with (
        Bench(tmp_path, routes={"all": {"destinations": ["pacs"]}}) as site,
        dcmqrscp(tmp_path / "archive", program, site.port) as port,
    ):
        site.pacs.start()
        peer = {"ae_title": "PACS", "host": network.HOST, "port": port, "priors": True, "retrieve": way}
        site.configure(peers={"dcmtk": peer})
        assert assert_fetches_the_right_prior(site, port, "ID-1") >= 3


def test_orthanc_sends_by_stow_and_gets_results_and_rejection_notes_by_stow(tmp_path, pacs):
    port, secret = network.free_port(), "a-secret-for-stow"
    peer = by_url(pacs, stow_secret=secret, rejection_notes=True)
    with Bench(tmp_path, dicomweb={"port": port}, peers={"web": peer}) as site:
        node = {"Url": f"http://{network.HOST}:{port}/dicom-web/", "Username": "web", "Password": secret}
        pacs.call("PUT", "/dicom-web/servers/node", json=node)
        images = study(PatientID="STOW")
        for added, expected in ((images, 2 + 4), (more(images), 4 + 8 + 1)):
            pacs.store(added)
            pacs.call("POST", "/dicom-web/servers/node/stow", json={"Resources": pacs.instances_of(images)})
            site.settle()
            assert (site.summary(images).state, len(pacs.instances_of(images))) == (State.DELIVERED, expected)

        site.configure(peers={"web": {"password": "wrong"}})
        (line,) = (each for each in check_peers(site.live.current()) if each.subject == "peer web")
        assert (line.verdict, line.detail) == ("failed", "it answered HTTP 401: it wants another password or token")
        assert secret not in commands.run("peers", "list", "--json", config=site.path).stdout


def test_orthanc_commits_what_it_has_and_is_sent_again_what_it_lost(tmp_path, pacs):
    with Bench(tmp_path, peers={"pacs": {"port": pacs.port, "commitment": True}}) as site:
        pacs.register(site.port)
        assert {each.verdict for each in check_peers(site.live.current())} == {"ok"}
        site.process(images := study(PatientID="COMMIT"))
        pacs.call("DELETE", f"/instances/{pacs.instances_of(images)[0]}")
        site.run_errands()
        network.wait_for(lambda: "status 0112" in site.summary(images).reason)
        site.purge()
        site.deliver()
        assert (len(pacs.instances_of(images)), len(site.images(images))) == (4, 2)
        site.run_errands()
        network.wait_for(lambda: site.summary(images).state is State.DELIVERED)
        site.purge()
        assert not site.images(images)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_kill_during_a_fetch_loses_and_doubles_nothing(tmp_path, unavailable, database):
    archive, today, prior = Archive(), study(), study(30)
    second = more(prior, 3)
    archive.hold(prior, second)
    archive.marks = False
    midway, killed = threading.Event(), threading.Event()

    def before_image(image):
        if image is second[1]:
            midway.set()
            killed.wait(120)

    archive.before_image = before_image
    with ExitStack() as stack:
        node = {"database_url": stack.enter_context(postgresql(unavailable))} if database == "postgresql" else {}
        tables = {"node": node, "peers": {"pacs": {"priors": True}}, "limits": {"worker_silence_seconds": 6}}
        site = stack.enter_context(Deployment(tmp_path, archive.start(), **tables))
        process = site.serve()
        site.send(today)
        assert midway.wait(120), site.log
        kill(process)
        killed.set()
        site.serve()
        site.reaches(today, State.DELIVERED, 180)
        assert archive.moved == [prior[0].SeriesInstanceUID, *[second[0].SeriesInstanceUID] * 2]
        assert (len(site.images(prior)), len(site.detail(prior).analyses)) == (5, 1)
        assert [told(result)["priors"] for result in archive.received] == [[uid_of(prior)]] * 4

        site.send(second[1:])  # the first C-MOVE, which the archive may still be carrying out
        site.reaches(prior, State.KEPT)
        assert (len(archive.received), len(operations.list_studies(site.index))) == (4, 2)
        assert network.PATIENT_ID not in site.log
