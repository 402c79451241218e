import re
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from dicom_node.admin import config_file, passwords
from dicom_node.config import Config, ConfigError, LiveConfig, load_config
from storage.index import Index
from tests.support import network
from tests.support.commands import run, run_json
from tests.support.service import ROOT, Bench

PACS = ("--ae-title", "PACS", "--host", "127.0.0.1", "--port", "4242")


@pytest.fixture
def shipped(tmp_path):
    path = tmp_path / "config.toml"
    path.write_bytes((ROOT / "config.toml").read_bytes())
    return path


def comments(path):
    return [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.startswith("#")]


def test_init_writes_the_defaults_privately_with_a_password_of_its_own(tmp_path):
    paths = [tmp_path / name / "config.toml" for name in ("a", "b")]
    first, second = (re.search(r"Password: (\S+)", run("init", config=path).stdout)[1] for path in paths)
    config = load_config(paths[0])
    stored = config.console.users["admin"].get_secret_value()
    assert passwords.matches(first, stored) and not passwords.matches(second, stored)
    assert first not in paths[0].read_text()
    assert stat.S_IMODE(paths[0].stat().st_mode) == 0o600
    defaults = Config.model_validate({"retention": {"history_days": 1096}}, context={"folder": paths[0].parent})
    assert config.model_copy(update={"console": None}) == defaults


def test_init_neither_overwrites_nor_writes_what_is_wrong(shipped, tmp_path):
    before = shipped.read_bytes()
    assert "exists already" in run("init", config=shipped, exit_code=1).stderr
    assert shipped.read_bytes() == before
    assert "node.ae_title" in run("init", "--ae-title", "A" * 17, config=tmp_path / "new.toml", exit_code=1).stderr
    assert not (tmp_path / "new.toml").exists()


def test_a_hash_from_the_first_release_still_opens():
    stored = "scrypt1:722fdcea790a89a8ae0a92773392d0eb:3457246d95323f82234bae8498e029fed2b74363266faa25b223dc2190c38777"
    assert passwords.matches("gro\u0308ßer als zwölf", stored)


def test_adding_and_removing_peers_keeps_comments_mode_and_link(shipped, tmp_path):
    shipped.chmod(0o640)
    link = tmp_path / "link.toml"
    link.symlink_to(shipped)
    before = shipped.read_text()
    run("peers", "add", "archive", *PACS, "--takes", "SEG", "--also-from", "192.0.2.0/24", config=link)
    run("peers", "add", "ct.1", "--ae-title", 'C"T #1', "--host", "localhost", "--results-to", "pacs", config=link)
    peers = run_json("peers", "list", config=shipped)
    assert (peers["archive"]["results"], peers["archive"]["also_from"]) == (["seg"], ["192.0.2.0/24"])
    assert load_config(shipped).routes["ct.1"].destinations == ("pacs",)
    assert re.search(r'ct\.1 +C"T #1 +localhost .* only sends', run("peers", "list", config=link).stdout)
    assert "route ct.1 names pacs" in run("peers", "remove", "pacs", config=link, exit_code=1).stderr

    for name in ("archive", "ct.1"):
        run("peers", "remove", name, config=link)
    assert shipped.read_text() == before
    remarks = comments(shipped)
    run("peers", "remove", "pacs", config=link)
    assert (comments(shipped), load_config(shipped).peers) == (remarks, {})
    assert link.is_symlink() and stat.S_IMODE(shipped.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff# note\r\n[peers.old]\r\nae_title = "A"\r\nhost = "localhost"\r\nport = 1',
        '[peers]\n# note\nold = { ae_title = "A", host = "localhost", port = 1 }\n',
        '[peers]\nold.ae_title = "A"\nold.host = "localhost"\n# note\nold.port = 1\n',
    ],
    ids=["from Notepad", "inline", "dotted"],
)
def test_files_in_other_styles_are_edited_alike(shipped, text):
    shipped.write_bytes(text.encode())
    run("peers", "add", "new", *PACS, config=shipped)
    run("peers", "remove", "old", config=shipped)
    assert (list(load_config(shipped).peers), comments(shipped)) == (["new"], ["# note"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("add", "pacs", *PACS), "already"),
        (("add", "a]\n[b", *PACS), "cannot be a name"),
        (("add", "new", *PACS, "--host", "127.0.0.1:104"), "the port has its own key"),
        (("add", "new", *PACS, "--port", "0"), "peers.new.port"),
        (("add", "new", *PACS, "--tls"), "[tls] table"),
        (("add", "new", *PACS[:4]), "--results-to"),
        (("add", "new", *PACS, "--results-to", "pax"), "choose from pacs"),
        (("remove", "PACS"), "No peer is named"),
    ],
)
def test_a_wrong_edit_is_explained_and_not_saved(shipped, arguments, cause):
    before = shipped.read_bytes()
    assert cause in run("peers", *arguments, config=shipped, exit_code=1).stderr
    assert shipped.read_bytes() == before
    assert list(shipped.parent.iterdir()) == [shipped]


def test_a_new_peer_does_not_get_round_a_route_for_every_sender(shipped):
    shipped.write_text(shipped.read_text() + "\n[routes.trial]\nmax_age_days = 7\ndestinations = []\n")
    scanner = ("peers", "add", "ct", "--ae-title", "CT", "--host", "localhost")
    assert "route trial" in run(*scanner, "--results-to", "pacs", config=shipped, exit_code=1).stderr
    run(*scanner, config=shipped)
    config = load_config(shipped)
    assert (list(config.peers), list(config.routes)) == (["pacs", "ct"], ["trial"])


def test_edits_at_the_same_time_are_all_kept(shipped):
    peer, names = {"ae_title": "A", "host": "localhost", "port": 1}, [f"peer{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: config_file.add_peer(shipped, name, peer, []), names))
    assert set(load_config(shipped).peers) == {"pacs", *names}


def test_users_are_set_and_removed_and_secrets_stay_in_the_environment(shipped, monkeypatch):
    assert "12 characters" in run("users", "set", "ada", typed="short\n", config=shipped, exit_code=1).stderr
    run("users", "set", "ada", typed="a long password\r\n", config=shipped)
    shipped.write_text(shipped.read_text() + 'robot = "${ROBOT}"\n')
    monkeypatch.setenv("ROBOT", "from the environment")
    assert passwords.matches("a long password", load_config(shipped).console.users["ada"].get_secret_value())
    run("users", "remove", "ada", config=shipped)
    assert run("users", "list", config=shipped).stdout == "robot\n"
    assert "from the environment" not in shipped.read_text()
    monkeypatch.setenv("ROBOT", "short")
    with pytest.raises(ConfigError, match=r"console\.users\.robot: a password has at least"):
        load_config(shipped)


def test_a_running_node_takes_a_new_peer_and_drops_a_removed_one(tmp_path):
    with Bench(tmp_path) as bench:
        bench.pacs.start()
        association = network.associate(bench.port)
        assert not network.answers(bench.port, calling="CT")
        run("peers", "add", "ct", "--ae-title", "CT", "--host", network.HOST, "--results-to", "pacs", config=bench.path)
        study = network.series()
        bench.process(study, calling="CT")
        assert len(bench.pacs.of(study)) == 4
        run("peers", "remove", "ct", config=bench.path)
        assert not network.answers(bench.port, calling="CT")
        assert association.send_c_echo().Status == 0
        association.release()
        actions = [entry["action"] for entry in run_json("audit", config=bench.path)]
        assert actions[:2] + actions[-2:] == ["removed route", "removed peer", "added route", "added peer"]

        assert "answered in" in run("peers", "echo", config=bench.path).stdout
        bench.pacs.stop()
        assert "cannot be reached" in run("peers", "echo", "pacs", config=bench.path, exit_code=1).stdout


def test_a_pasted_line_separator_in_a_value_does_not_block_removals(shipped):
    config_file.add_route(shipped, "pasted", {"description_contains": ["liver\u2028CT"]})
    config_file.add_route(shipped, "other", {})
    assert config_file.remove_route(shipped, "other").routes["pasted"].description_contains == ("liver\u2028CT",)


@pytest.fixture
def apart(tmp_path):
    """A configuration with a peer of its own, and its peers file."""
    path, peers_file = tmp_path / "etc" / "config.toml", tmp_path / "data" / "peers.toml"
    run("init", "--data-dir", peers_file.parent, "--peers-file", peers_file, config=path)
    path.write_text(path.read_text() + '[peers.fixed]\nae_title = "FIXED"\nhost = "localhost"\nport = 1\n')
    return path, peers_file


def test_the_peers_file_stays_in_its_table_when_a_commented_route_is_turned_on(apart):
    path, peers_file = apart
    path.write_text(path.read_text().replace("# [routes.", "[routes."))
    assert load_config(path).node.peers_file == peers_file


def test_corrections_are_turned_on_and_off_by_command(apart):
    path, _ = apart
    run(
        "peers",
        "add",
        "viewer",
        "--ae-title",
        "VIEW",
        "--host",
        "localhost",
        "--port",
        "3",
        "--corrections",
        config=path,
    )
    assert load_config(path).peers["viewer"].corrections
    run("peers", "change", "viewer", "--no-corrections", config=path)
    assert not load_config(path).peers["viewer"].corrections


def test_with_a_peers_file_new_peers_leave_the_configuration_alone(apart):
    path, peers_file = apart
    before, live = path.read_bytes(), LiveConfig(path)
    run("peers", "add", "ct", "--ae-title", "CT", "--host", "localhost", "--results-to", "fixed", config=path)
    run("peers", "change", "ct", "--ae-title", "CT2", config=path)
    assert [peer.ae_title for peer in live.current().peers.values()] == ["FIXED", "CT2"]
    assert live.current().routes["ct"].destinations == ("fixed",)
    run("peers", "remove", "ct", config=path)
    assert (path.read_bytes(), list(live.current().peers)) == (before, ["fixed"])
    run("peers", "change", "fixed", "--port", "2", config=path)
    assert live.current().peers["fixed"].port == 2 and "fixed" not in peers_file.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[node]\nmodels_dir = "mine"', "node: this file can hold only"),
        ('[peers.fixed]\nhost = "localhost"', "peers.fixed is in the configuration too"),
        ('[peers.new]\nhost = "localhost"\nprot = 1', "peers.new.prot: unknown key"),
        ("", "is empty"),
    ],
)
def test_a_peers_file_holds_only_further_peers_and_routes(apart, text, cause):
    path, peers_file = apart
    live = LiveConfig(path)
    peers_file.write_text(text)
    assert (list(live.current().peers), live.current().node.models_dir) == (["fixed"], None)
    assert live.problem.startswith(str(peers_file)) and cause in live.problem


@pytest.mark.parametrize("edit", [("peers", "add", "new", *PACS), ("users", "remove", "admin")])
def test_an_edit_that_cannot_be_audited_is_not_saved(apart, edit):
    index = Index(apart[1].parent)
    with index.engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE audit")
    index.close()
    before = [each.read_bytes() for each in apart]
    assert "Nothing was changed, because the audit trail" in run(*edit, config=apart[0], exit_code=1).stderr
    assert [each.read_bytes() for each in apart] == before
