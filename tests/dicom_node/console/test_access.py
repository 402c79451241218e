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
from tests.support.console import PASSWORD, USER, ConsoleBench

RIGHT = {"user": USER, "password": PASSWORD}


def requests_of(router):
    return [(method, re.sub(r"\{\w+\}", "1", route.path)) for route in router.routes for method in route.methods]


def trail(console):
    return [(entry.actor, entry.action) for entry in operations.audit_trail(console.index)]


def test_nothing_is_shown_or_done_without_a_login(console):
    console.process(network.series())
    before, client = trail(console), console.client(cookies={"liver_node_session": "guessed"})
    for method, path in requests_of(pages.router):
        response = client.request(method, path)
        assert (response.status_code, response.headers["location"][:6]) == (303, "/login"), path
    for method, path in requests_of(api.router):
        assert client.request(method, path).status_code == 401, path
    assert client.get("/api/studies", headers={"Authorization": "Basic ?not base64"}).status_code == 401
    assert trail(console) == before


def test_there_is_no_default_password(tmp_path):
    with ConsoleBench(tmp_path, users={}) as console:
        client = console.client()
        assert "liver-node users set" in client.get("/login").text
        for user, password in [("admin", "admin"), ("admin", ""), ("", "")]:
            assert client.post("/login", data={"user": user, "password": password}).status_code == 403
    assert console.live.current().console.host == "127.0.0.1"


def test_a_login_leads_only_to_our_own_pages_and_a_logout_ends_the_session(console):
    client = console.client()
    for wanted, reached in [("/studies/7", "/studies/7"), ("//elsewhere.invalid", "/"), ("/\\elsewhere", "/")]:
        response = client.post("/login", params={"next": wanted}, data=RIGHT)
        assert response.headers["location"] == reached
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
    client, token = console.logged_in()
    copy = console.client(cookies=dict(client.cookies))
    assert copy.get("/studies").headers["cache-control"] == "no-store"
    client.post("/logout", data={"token": token})
    assert copy.get("/studies").status_code == 303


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
    idle, busy = book.begin(USER), book.begin(USER)
    while now[0] < sessions.LONGEST_SECONDS:
        assert book.find(busy, prolong=True)
        assert bool(book.find(idle, prolong=False)) == (now[0] < sessions.IDLE_SECONDS)
        now[0] += 600
    assert not book.find(busy, prolong=True)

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
    for method, path in requests_of(pages.router):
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
