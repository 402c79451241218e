"""The pages' behaviour that needs no browser."""

from datetime import date, timedelta

from sqlalchemy import update

from dicom_node.config import Config
from dicom_node.console import rendering, settings_form
from dicom_node.network.access import Caller, Protocol, Rejected, Rejection
from dicom_node.service import days, operations, rejected_senders
from dicom_node.service.patient_facts import get_facts
from storage.tables import AuditRow, StudyRow, now
from tests.support import network
from tests.support.commands import run, run_json
from tests.support.console import PASSWORD, USER


def test_a_whole_number_stands_first_and_the_apis_search_stays_whole(console, monkeypatch):
    monkeypatch.setattr(rendering, "PAGE_ROWS", 2)
    for accession in ("A1", "A10", "A11", "A12"):
        console.send(network.series(1, AccessionNumber=accession))
    page = console.logged_in()[0].get("/studies?search=A1&state=&first_day=").text
    assert page.index("Study 1") < page.index("Study 4") < page.index("Study 3") < page.index("before=3")
    api = console.client(auth=(USER, PASSWORD))
    assert [len(api.get(f"/api/studies?{query}").json()) for query in ("search=A1", "contains=a1")] == [1, 4]
    assert len(run_json("studies", "list", "--contains", "muller 12", config=console.path)) == 1
    assert api.get("/api/studies?first_day=0001-01-01").status_code == 422


def test_the_day_is_counted_and_an_outage_needs_attention_at_once(console):
    console.process(network.series() + network.series(StudyDescription="head") + network.series())
    with console.index.write() as session:
        session.get(StudyRow, 3).first_received_at -= timedelta(days=2)
    client, _ = console.logged_in()
    assert "not reaching" not in client.get("/").text
    console.pacs.stop()
    console.process(network.series())
    attention, under_way = client.get("/").text.split("<h2>Under way")
    assert "Results are not reaching pacs" in attention and "Study 4" in attention and "Study 4" not in under_way
    assert "cannot be reached" in client.get("/peers").text
    today, yesterday, before = days.last_days(console.index, 3)
    assert (today.received, today.delivered, today.not_sent, today.under_way, today.failed) == (3, 1, 1, 1, 0)
    assert (yesterday.received, yesterday.median_turnaround_seconds) == (0, None)
    assert today.longest_turnaround_seconds < 600 and 0 < before.median_turnaround_seconds - 2 * 86400 < 600


def test_strangers_cannot_fill_the_index(console):
    for _ in range(2):
        record = rejected_senders.Recorder(console.index)
        for number in range(100):
            record(Caller(Protocol.DICOM, "192.0.2.1", f"{id(record)}{number}"), Rejected(Rejection.CALLING_TITLE, ""))
    assert len(rejected_senders.recent(console.index, console.live.current())) == rejected_senders.MOST_SENDERS
    client, token = console.logged_in()
    client.post("/rejected/dismiss", data={"token": token})
    assert "Rejected senders" not in client.get("/").text


def test_doubtful_facts_are_refused_and_changes_are_recorded_with_their_values(console):
    client, token = console.logged_in()

    def save(value, taken="2024-03-01", token=token):
        form = {"token": token, "keep": "yes", "ast_u_per_l": value, "taken": taken}
        return client.post("/facts?patient_id=ab1", data=form, follow_redirects=True).text

    assert "two ways" in save("1,250") and "not a number" in save("nan") and "before 1950" in save("50", "0099-03-01")
    page = save("62,5", token="of an earlier login")
    assert "not saved yet" in page and 'value="62,5"' in page
    assert get_facts(console.index, "ab1").ast_u_per_l is None
    assert "Saved." in save("625") and "Saved." in save("62,5")
    entry = operations.audit_trail(console.index, action="changed facts")[0]
    assert entry.detail == "patient ab1: AST on 2024-03-01: 625 U/L → 62.5 U/L"
    assert "patient_id=ab1" in client.get("/facts?patient_id=AB1").text

    api = console.client(auth=(USER, PASSWORD))
    (entry,) = api.get("/api/facts/entries?patient_id=ab1").json()
    api.patch("/api/facts", json={"patient_id": "ab1", "remove": [entry["id"]]})
    assert get_facts(console.index, "ab1").ast_u_per_l is None


def test_a_double_click_deletes_once_and_the_trail_keeps_the_accession_but_no_reloads(console):
    console.process(network.series() + network.series(AccessionNumber="OTHER"))
    client, token = console.logged_in()
    for _ in range(3):
        client.get("/studies/1")
    with console.index.write() as session:
        session.execute(update(AuditRow).where(AuditRow.action == "saw").values(at=now() - timedelta(days=2)))
    client.get("/studies/1")
    assert [client.post("/studies/1/delete", data={"token": token}).status_code for _ in range(2)] == [303, 303]
    assert 'role="status"' not in client.get("/studies/2").text
    assert client.get("/studies").text.count("Study 1 is deleted") == 1

    def actions(*options):
        return [entry["action"] for entry in run_json("audit", "--accession", "acc-1", *options, config=console.path)]

    assert actions() == ["deleted", "saw", "saw", "delivered", "sent"]
    assert actions("--user", "Ada", "--from", date.today() - timedelta(days=1)) == ["deleted", "saw"]
    assert actions("--to", date.today() - timedelta(days=1)) == actions("--action", "saw", "--limit", 1) == ["saw"]
    assert actions("--user", "ad") == []
    page = client.get("/audit?user=ada&action=deleted&accession=ACC-1&first_day=&last_day=").text
    assert page.count(">ACC-1<") == 1


def test_a_peers_form_undoes_no_other_change_and_reaches_no_secret(console, monkeypatch):
    monkeypatch.setenv("PACS_HOST", network.HOST)
    web = {"url": "https://archive.invalid/dicom-web", "token": "hidden-token"}
    console.configure(peers={"pacs": {"host": "${PACS_HOST}"}, "web": web})
    config, (client, token) = console.live.current(), console.logged_in()

    def save(name, **changes):
        form = settings_form.shown(config, "peers", name) | changes | {"token": token}
        return client.post(f"/settings/peers?name={name}", data=form, follow_redirects=True).text

    run("peers", "change", "pacs", "--priors", "--ae-title", "NEW", config=console.path)
    assert "Changed peer pacs" in save("pacs", port="104", corrections="on")
    saved, pacs = console.path.read_text(), console.live.current().peers["pacs"]
    assert (pacs.port, pacs.ae_title, pacs.priors, "${PACS_HOST}" in saved) == (104, "NEW", True, True)
    assert pacs.corrections
    assert "nothing new" in save("web") and "hidden-token" not in client.get("/settings/peers?name=web").text
    assert "environment variable" in save("pacs", ae_title="${PACS_HOST}")
    assert "password or token" in save("web", url="https://elsewhere.invalid")
    assert "peers.pacs.port: Input should be less" in save("pacs", port="70000")
    assert "no key 'prot'" in run("peers", "change", "pacs", "--unset", "prot", config=console.path, exit_code=1).stderr
    assert console.path.read_text() == saved
    run("peers", "change", "pacs", "--unset", "priors", config=console.path)
    assert not console.live.current().peers["pacs"].priors


def test_a_peer_is_saved_in_the_peers_file_and_only_with_its_audit_entry(console):
    (peers_file := console.folder / "peers.toml").write_text("[peers]\n")
    console.configure(node={"peers_file": "peers.toml"})
    (client, token), before = console.logged_in(), console.path.read_text()
    form = settings_form.shown(console.live.current(), "peers", "") | {"token": token, "name": "new"}
    form |= {"ae_title": "NEW", "host": network.HOST, "port": "104"}

    def rename(table, to):
        with console.index.engine.begin() as connection:
            connection.exec_driver_sql(f"ALTER TABLE {table} RENAME TO {to}")

    rename("audit", "away")
    assert "the audit trail cannot be written" in client.post("/settings/peers", data=form).text
    assert "new" not in console.live.current().peers
    rename("away", "audit")
    assert "Added peer new" in client.post("/settings/peers", data=form, follow_redirects=True).text
    assert "NEW" in peers_file.read_text() and console.path.read_text() == before


def test_a_silent_trial_does_not_end_by_a_slip_in_its_form(console):
    console.configure(routes={"trial": {"destinations": []}})
    client, token = console.logged_in()
    form = settings_form.shown(console.live.current(), "routes", "trial") | {"token": token}
    for box in ("senders", "modalities:"):
        unticked = {name: value for name, value in form.items() if not name.startswith(box)}
        assert "tick at least one" in client.post("/settings/routes?name=trial", data=unticked).text
    assert console.live.current().routes["trial"].admits("pacs")
    assert "a silent trial ends" in client.get("/settings/routes?name=trial").text


def test_a_route_is_hidden_only_by_one_that_takes_all_its_studies():
    routes = {"young": {"max_age_days": 7}, "ct": {"modalities": ["CT"]}, "both": {}, "mr": {"modalities": ["MR"]}}
    config = Config.model_validate({"routes": routes | {"other": {"called_ae_title": "OTHER"}}})
    assert settings_form.hidden_routes(config) == {"mr": "both"}
