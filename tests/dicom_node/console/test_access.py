import re
import ssl

import pytest
import trustme

from dicom_node.admin import config_file
from dicom_node.config import ConfigError, LiveConfig
from dicom_node.console import api, pages, sessions
from dicom_node.console.server import running
from dicom_node.service import operations
from dicom_node.service.reception import Reception
from tests.support import network
from tests.support.commands import run
from tests.support.console import PASSWORD, READER, USER, ConsoleBench

RIGHT = {"user": USER, "password": PASSWORD}


PAGES = (*pages.FOR_ALL_USERS, *pages.FOR_ADMINISTRATORS)


def requests_of(*routers):
    routes = [route for router in routers for route in router.routes]
    return [(method, re.sub(r"\{\w+\}", "1", route.path)) for route in routes for method in route.methods]


def trail(console):
    return [(entry.actor, entry.action) for entry in operations.audit_trail(console.index)]


def test_nothing_is_shown_or_done_without_a_login(console):
    console.process(network.series())
    before, client = trail(console), console.client(cookies={"liver_node_session": "guessed"})
    for method, path in requests_of(*PAGES):
        response = client.request(method, path)
        assert (response.status_code, response.headers["location"][:6]) == (303, "/login"), path
    for method, path in requests_of(api.router, api.administration):
        assert client.request(method, path).status_code == 401, path
    assert client.get("/api/studies", headers={"Authorization": "Basic ?not base64"}).status_code == 401
    assert trail(console) == before


def test_a_reader_sees_and_reviews_studies_and_enters_facts_and_nothing_else(console):
    console.process(network.series())
    console.add_reader()
    (browser, token), script = console.logged_in(READER), console.client(auth=(READER, PASSWORD))
    before = trail(console)
    for method, path in requests_of(*pages.FOR_ADMINISTRATORS):
        assert browser.request(method, path, data={"token": token}).status_code == 403, path
    for method, path in requests_of(api.administration):
        assert script.request(method, path).status_code == 403, path
    assert trail(console) == before
    changes = [each for each in requests_of(*pages.FOR_ALL_USERS, api.router) if each[0] != "GET"]
    assert [path for _, path in changes] == ["/review/1/prepare", "/review/1/changes", "/facts", "/api/facts"]
    assert browser.get("/").headers["location"] == "/review"
    assert not re.search("Delete|again<|/audit|/peers", browser.get("/studies/1").raise_for_status().text)
    assert browser.post("/facts?patient_id=P", data={"token": token, "cirrhosis": "yes"}).status_code == 303
    assert script.get("/api/facts?patient_id=P").json()["cirrhosis"]


def test_a_role_changes_at_once_and_outlasts_a_new_password(console):
    client, _ = console.logged_in()
    run("users", "role", USER, "reader", config=console.path)
    assert client.get("/audit").status_code == 403
    assert operations.audit_trail(console.index)[0].detail == "ada: administrator → reader"
    run("users", "set", USER, typed="another long password\n", config=console.path)
    run("users", "set", "bo", "--role", "reader", typed="another long password\n", config=console.path)
    assert run("users", "list", config=console.path).stdout == "ada (reader)\nbo (reader)\n"
    run("users", "remove", "bo", config=console.path)
    assert (console.live.current().console.readers, console.live.problem) == ((USER,), None)
    console.configure(console={"readers": ["adda"]})
    assert "did you mean ada" in run("users", "list", config=console.path, exit_code=1).stderr


def test_a_proxy_is_believed_only_when_turned_on_from_its_address_and_with_its_secret(console):
    secret, client = "a-long-shared-secret", console.client()

    def status(path, *users, secret=secret):
        headers = [("X-Proxy-Secret", secret), *(("X-Forwarded-User", user) for user in users)]
        return client.get(path, headers=headers).status_code

    assert status("/studies", "eve") == 303
    console.configure(console={"proxy": {"addresses": ["192.0.2.1"], "secret": secret, "administrators": ["eve"]}})
    assert status("/studies", "eve") == 303
    console.configure(console={"proxy": {"addresses": [network.HOST]}})
    assert [status("/audit", "eve", secret=each) for each in ("", "wrong", secret)] == [303, 303, 200]
    assert (trail(console), console.live.problem) == ([("eve (proxy)", "logged in")], None)
    assert status("/api/studies", "eve") == 401
    assert [status("/studies", *users) for users in (["eve", "bo"], ["eve, bo"], ["bo"], [USER])] == [403] * 4
    assert status("/studies") == 303  # the cookie alone is not enough
    console.configure(console={"proxy": {"readers": ["*"]}})
    assert [status("/audit", "eve"), status("/audit", "bo"), status("/studies", "bo")] == [200, 403, 200]
    assert [status("/studies", nobody) for nobody in ("", "(null)")] == [303, 303]
    console.configure(console={"proxy": {"secrets": "x"}})
    assert "did you mean secret?" in run("users", "list", config=console.path, exit_code=1).stderr


def test_there_is_no_default_password(tmp_path):
    with ConsoleBench(tmp_path, users={}) as console:
        client = console.client()
        assert "liver-node users set" in client.get("/login").text
        for user, password in [("admin", "admin"), ("admin", ""), ("", "")]:
            assert client.post("/login", data={"user": user, "password": password}).status_code == 403
    assert console.live.current().console.host == "127.0.0.1"


def test_a_login_leads_only_to_our_own_pages_and_a_logout_ends_the_session(console):
    client = console.client()
    for wanted, reached in [
        ("/studies?search=a+b", "/studies?search=a+b"),
        ("//elsewhere.invalid", "/"),
        ("/\\elsewhere", "/"),
    ]:
        response = client.post("/login", params={"next": wanted}, data=RIGHT)
        assert response.headers["location"] == reached
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
    client, token = console.logged_in()
    copy = console.client(cookies=dict(client.cookies))
    assert copy.get("/studies").headers["cache-control"] == "no-store"
    client.post("/logout", data={"token": token})
    assert copy.get("/studies").status_code == 303
    assert trail(console)[0] == ("ada (console)", "logged out")


def test_guessing_is_stopped_and_recorded_without_what_was_typed(console):
    client = console.client()
    assert client.post("/login", data={"user": PASSWORD, "password": "x"}).status_code == 403
    for _ in range(sessions.FAILURES_ALLOWED):
        assert client.get("/api/overview", auth=(USER, "wrong")).status_code == 401
    assert client.post("/login", data=RIGHT).status_code == 429
    assert client.get("/api/overview", auth=(USER, PASSWORD)).status_code == 429
    assert set(trail(console)) == {("unknown user", "failed to log in"), (USER, "failed to log in")}


def test_a_new_password_ends_sessions_and_the_old_one_at_once(console):
    client, _ = console.logged_in()
    config_file.set_user(console.path, USER, "another long password")
    assert client.get("/studies").status_code == 303
    assert client.get("/api/overview", auth=(USER, PASSWORD)).status_code == 401
    assert client.get("/api/overview", auth=(USER, "another long password")).status_code == 200
    stored = console.live.current().console.users[USER].get_secret_value()
    assert client.get("/api/overview", auth=(USER, stored)).status_code == 401


def test_sessions_and_pauses_end_in_time(console, monkeypatch):
    now = [0]
    book = sessions.Logins(console.live, lambda: now[0])
    (idle, session), (busy, _) = book.begin(USER), book.begin(USER)
    session.reloading = {"/studies/1"}
    while now[0] < sessions.LONGEST_SECONDS:
        assert book.find(busy, "/studies/1")
        for path in ("/studies/1", "/studies/1/key-images/2"):
            assert bool(book.find(idle, path)) == (now[0] < sessions.IDLE_SECONDS)
        now[0] += 600
    assert not book.find(busy, "/studies/1")

    monkeypatch.setattr(sessions, "FAILURES_ALLOWED", 1)
    assert not book.verify(USER, "wrong", "here")
    assert book.verify(USER, PASSWORD, "there")
    with pytest.raises(sessions.TooManyFailures):
        book.verify(USER, PASSWORD, "here")
    now[0] += sessions.PAUSE_SECONDS
    assert book.verify(USER, PASSWORD, "here")


def test_every_form_needs_its_own_sessions_token(console):
    console.process(network.series())
    (client, _), (_, other_token) = console.logged_in(), console.logged_in()
    before = trail(console)
    for method, path in [*requests_of(*PAGES), ("POST", "/logout")]:
        if method == "POST":
            for form in ({}, {"token": other_token}, {"token": "é"}):
                assert client.post(path, data=form).status_code == 403, path
    assert trail(console) == before


@pytest.mark.parametrize(
    "headers",
    [{"Sec-Fetch-Site": "same-site"}, {"Origin": "http://elsewhere.invalid"}, {"Origin": "null"}],
    ids=["another port", "another host", "a sandbox"],
)
def test_another_site_can_neither_log_in_nor_use_a_remembered_password(console, headers):
    console.process(network.series())
    client = console.client(headers=headers)
    assert client.post("/login", data=RIGHT).status_code == 403
    assert client.post("/api/studies/1/rerun", auth=(USER, PASSWORD)).status_code == 403
    ours = console.client(headers={"Origin": console.url})
    assert ours.post("/api/studies/1/rerun", auth=(USER, PASSWORD)).status_code == 202


def test_a_large_or_unmeasured_body_is_refused(console):
    assert console.client().post("/login", data={"user": "x" * 20_000}).status_code == 413
    assert console.client().post("/login", content=iter([b"user=x"])).status_code == 411


def test_https_and_the_reasons_for_not_starting(tmp_path):
    authority = trustme.CA()
    authority.issue_cert(network.HOST).private_key_and_cert_chain_pem.write_to_path(tmp_path / "console.pem")
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trust)
    with ConsoleBench(tmp_path, certificate="console.pem", key="console.pem") as console:
        assert "Secure" in console.client(verify=trust).post("/login", data=RIGHT).headers["set-cookie"]
        with (
            pytest.raises(ConfigError, match=r"already in use.*console\.port"),
            running(Reception(console.live, console.index)),
        ):
            pass
        console.configure(console={"key": "config.toml"})
        with (
            pytest.raises(ConfigError, match="matching PEM"),
            running(Reception(LiveConfig(console.path), console.index)),
        ):
            pass
