import re
from datetime import date
from io import BytesIO

import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy.exc import OperationalError

from dicom_node.analysis.job import TrackedLesion
from dicom_node.console import api as api_module
from dicom_node.console.inputs import FactsChange
from dicom_node.service import operations
from dicom_node.service.lesion_history import rows_of
from dicom_node.service.patient_facts import FACT_NAMES
from inference.domain.timeline import Timeline, TimePoint
from inference.domain.treatment import Basis, Response, Treatment, TreatmentKind
from storage import studies
from storage.tables import WorkerRow, now
from tests.support import network
from tests.support.console import PASSWORD, USER
from tests.support.service import ROOT

DOCS = ROOT / "docs"


@pytest.fixture
def api(console):
    return console.client(auth=(USER, PASSWORD))


def test_a_study_is_found_shown_sent_again_and_deleted_on_the_record(console, api):
    console.process(network.series(AccessionNumber="OTHER"))
    console.process(network.series())
    (study,) = api.get("/api/studies", params={"search": "ACC-1", "state": "delivered"}).json()
    assert study["patient_name"] == network.PATIENT_NAME
    assert [each["id"] for each in api.get("/api/studies", params={"before": 2}).json()] == [1]
    detail = api.get("/api/studies/2").json()
    assert detail["steps"][-1]["name"] == "delivered"
    assert {result["deliveries"][0]["state"] for result in detail["analyses"][0]["results"]} == {"delivered"}

    assert api.post("/api/studies/2/resend").json() == {"id": 2, "objects": 4}
    assert api.get("/api/overview").json()["pending_deliveries"] == {"pacs": 4}
    assert api.post("/api/studies/2/resend", params={"peer": "nobody"}).status_code == 409
    assert api.post("/api/studies/2/rerun").status_code == 202
    assert api.delete("/api/studies/2").status_code == 200
    assert api.get("/api/studies/2").status_code == 404

    mine = [entry for entry in api.get("/api/audit").json() if entry["actor"] == "ada (API)"]
    assert [entry["action"] for entry in mine] == ["deleted", "re-ran", "re-sent", "saw", "listed", "listed"]
    assert mine[-1]["detail"] == "studies 2"


def test_findings_and_key_images_are_served_for_their_own_study_and_patient_only(console, api):
    study = console.reported_study()
    console.process(network.series())
    results = {each["kind"]: each["id"] for each in api.get("/api/studies/1").json()["analyses"][0]["results"]}
    assert [lesion["type"] for lesion in api.get("/api/studies/1/findings").json()["lesions"]] == ["hcc", "cyst"]
    assert Image.open(BytesIO(api.get(f"/api/studies/1/key-images/{results['key_images']}").content)).mode == "RGB"
    assert api.get(f"/api/studies/2/key-images/{results['key_images']}").status_code == 404
    assert api.get(f"/api/studies/1/key-images/{results['seg']}").status_code == 404

    with console.index.write() as session:
        operations.locked_study(session, study.id).patient_id = "corrected"
    assert api.get("/api/studies/1/findings").status_code == 404


def test_treatments_are_added_and_forgotten_and_only_later_studies_run_again(console, api):
    def change(treatments):
        return api.patch("/api/facts", json={"patient_id": network.PATIENT_ID, "treatments": treatments})

    def recorded():
        return api.get("/api/facts", params={"patient_id": network.PATIENT_ID}).json()["treatments"]

    console.process(network.series(StudyDate="20240101") + network.series(StudyDate="20240601"))
    assert change([{"kind": "TACE", "day": "2024-03-01", "lesion": 2}]).json() == {"rerun": [2]}
    assert change([{"kind": "systemic", "day": "2023-01-01"}]).json() == {"rerun": [1, 2]}
    assert "There is no treatment" in change([{"kind": "rest", "day": "2023-01-01"}]).json()["detail"]
    assert recorded() == [
        {"kind": "systemic", "day": "2023-01-01", "lesion": None},
        {"kind": "chemoembolisation", "day": "2024-03-01", "lesion": 2},
    ]
    change(None)
    assert recorded() is None


def test_a_patients_lesions_are_shown_with_baseline_and_nadir(console, api):
    console.process(network.series())
    sizes = {date(2023, 1, 1): 30, date(2023, 6, 1): 12, date.today(): 18}
    timeline = Timeline(tuple(TimePoint(day, mm, response=Response.VIABLE) for day, mm in sizes.items()))
    treated = Treatment(Basis.RECORDED, TreatmentKind.ABLATION, date(2023, 2, 1))
    with console.index.write() as session:
        studies.lock(session, 1).current.lesions = rows_of([TrackedLesion(3, "1.2", (7, 8), treated, timeline)])
    patient = {"patient_id": network.PATIENT_ID}
    (lesion,) = api.get("/api/lesions", params=patient).json()
    assert (lesion["number"], lesion["treatment"], lesion["measurements"][0]["response"]) == (3, "ablation", "viable")
    assert (lesion["baseline"]["long_axis_mm"], lesion["nadir"]) == (30, {"day": "2023-06-01", "long_axis_mm": 12})
    assert api.get("/api/lesions", params=patient | {"issuer": "OTHER"}).json() == []
    assert "12 mm<small>2023-06-01" in console.logged_in()[0].get("/facts", params=patient).text


def test_facts_are_merged_and_forgotten(console, api):
    console.process(network.series())
    patient, ast = {"patient_id": network.PATIENT_ID}, {"value": 61.5, "taken": "2024-03-01"}
    assert api.patch("/api/facts", json=patient | {"cirrhosis": True, "ast_u_per_l": ast}).json() == {"rerun": [1]}
    api.patch("/api/facts", json=patient | {"cirrhosis": None, "treated": False})
    facts = api.get("/api/facts", params=patient).json()
    assert {name: fact for name, fact in facts.items() if fact is not None} == {"treated": False, "ast_u_per_l": ast}
    assert set(FACT_NAMES) < set(FactsChange.model_fields)


def test_bad_input_is_refused_by_name(api):
    for change, cause in [
        ({"patient_id": " "}, "patient_id"),
        ({"cirosis": True}, "cirosis"),
        ({"platelets_1e9_per_l": {"value": 250_000, "taken": "2024-03-01"}}, "another unit"),
        ({"alt_u_per_l": {"value": 30, "taken": "2999-01-01"}}, "still to come"),
    ]:
        response = api.patch("/api/facts", json={"patient_id": "P"} | change)
        assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.text
    for path in ("studies?state=lost", f"studies?before={10**30}", "studies?search=%00", "studies/x", "audit?limit=0"):
        assert api.get(f"/api/{path}").status_code == 422, path


def test_peers_are_listed_and_echoed(console, api):
    assert api.get("/api/peers").json()["pacs"]["port"] == console.pacs.port
    assert api.post("/api/peers/pacs/echo").json()["answered"]
    console.pacs.stop()
    assert "cannot be reached" in api.post("/api/peers/pacs/echo").json()["detail"]
    assert api.post("/api/peers/nobody/echo").status_code == 404


def test_health_names_what_stops_every_study(console, monkeypatch):
    client = console.client()
    assert "No worker" in client.get("/health").json()["problems"][0]
    with console.index.write() as session:
        session.add(WorkerRow(id="worker", seen_at=now()))
    assert client.get("/health").json() == {"status": "ok", "problems": []}
    console.configure(limits={"free_disk_mb": 10**12})
    response = client.get("/health")
    assert (response.status_code, "disk" in response.text) == (503, True)

    def lost(*_):
        raise OperationalError("SELECT", {}, OSError(network.PATIENT_ID))

    monkeypatch.setattr(operations, "overview", lost)
    for path in ("/health", "/metrics"):
        response = client.get(path)
        assert (response.status_code, network.PATIENT_ID in response.text) == (503, False)


@pytest.mark.parametrize(
    ("fault", "problem"), [("arrivals", "The index"), ("images", "The index"), ("incoming", "The data folder")]
)
def test_health_fails_while_every_image_is_refused(console, fault, problem):
    with console.index.write() as session:
        session.add(WorkerRow(id="worker", seen_at=now()))
    if problem == "The index":
        console.damage_index(fault)
    else:  # root could write to a read-only folder
        console.index.files.incoming.rmdir()
        console.index.files.incoming.touch()
    response = console.client().get("/health")
    assert (response.status_code, response.json()["problems"][0].startswith(problem)) == (503, True)
    assert network.send(console.port, network.series(1))[0].Status == 0xA700


def test_results_are_withdrawn_by_the_api_and_on_the_page_and_a_held_studys_page_names_both_patients(console, api):
    study = network.series()
    console.send(network.series() + network.series() + study + network.series(1, study[0], PatientName="Second^Case"))
    console.examine()
    assert api.post("/api/studies/1/withdraw").json() == {"id": 1, "objects": 4}
    assert api.post("/api/studies/1/withdraw").status_code == 409
    browser, token = console.logged_in()
    assert "Stop sending to pacs" in browser.get("/studies/2").text
    browser.post("/studies/2/withdraw", data={"token": token, "peer": "pacs"})
    assert api.get("/api/overview").json()["pending_deliveries"] == {}
    page = browser.get("/studies/3").text
    assert "Müllerin, Geheim" in page and "Second, Case" in page


def test_metrics_count_name_no_patient_and_are_documented(console):
    study = network.series()
    console.pacs.answer = lambda event: 0xA700
    console.process(study)
    text = console.client().get("/metrics").text
    samples = {(s.name, *s.labels.values()): s.value for f in text_string_to_metric_families(text) for s in f.samples}
    assert samples["liver_node_studies", "delivering"] == 1
    assert samples["liver_node_pending_deliveries", "pacs"] == 4
    assert not any(word in text for word in ("Geheim", network.PATIENT_ID, "ACC-1", study[0].StudyInstanceUID))
    manual = (DOCS / "administrator.md").read_text()
    assert set(re.findall(r"^\| `(liver_node_\w+)", manual, re.MULTILINE)) == {key[0] for key in samples}


def test_the_manual_and_the_schema_list_every_call(api):
    routes = api_module.router.routes + api_module.administration.routes
    calls = {(method, route.path) for route in routes for method in route.methods}
    manual = (DOCS / "integration.md").read_text()
    assert set(re.findall(r"^\| `([A-Z]+) (/api/\S+)`", manual, re.MULTILINE)) == calls
    assert set(api.get("/api/openapi.json").json()["paths"]) == {path for _, path in calls}
