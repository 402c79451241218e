import re
from pathlib import Path

import pytest

from dicom_node.config import ConfigError, LiveConfig, load_config, parse_config, schema

ROOT = Path(__file__).parents[2]
PEER = '[peers.pacs]\nae_title = "PACS"\nhost = "10.0.0.5"\nport = 104\n'
WEB = '[peers.web]\nurl = "https://pacs.example/dicom-web"\n'


def parse(text):
    return parse_config(text, Path("/site/config.toml"))


def test_the_shipped_file_is_valid_and_closed_to_other_machines():
    config = load_config(ROOT / "config.toml")
    assert (config.node.host, config.console.host, config.node.data_dir) == ("127.0.0.1", "127.0.0.1", ROOT / "data")


def test_the_shipped_files_examples_work_once_uncommented(tmp_path, monkeypatch):
    monkeypatch.setenv("LIVER_NODE_DATABASE_URL", "postgresql://db/node")
    text = re.sub(r"^# (?=\[|\w+ = )", "", (ROOT / "config.toml").read_text(), flags=re.MULTILINE)
    (tmp_path / "tls").mkdir()
    for name in re.findall(r'"([\w/]+\.(?:pem|key|toml))"', text):
        (tmp_path / name).touch()
    config = parse_config(text, tmp_path / "config.toml")
    assert (config.node.models_dir, config.node.phase_rules) == (tmp_path / "models", tmp_path / "phase_rules.toml")
    assert config.limits == schema.Limits()


def test_paths_start_at_the_file_and_there_is_no_console_unless_asked_for():
    config = parse('[node]\nmodels_dir = "../models"\n' + PEER)
    assert (config.node.data_dir, config.node.models_dir) == (Path("/site/data"), Path("/site/../models"))
    assert config.console is None
    assert parse(PEER).node.data_dir == Path("/site/data")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[node]\nquiet_second = 3", "node.quiet_second: unknown key; did you mean quiet_seconds?"),
        ("# nothing yet", "it holds no settings"),
        ("[Node]", "Node: unknown key; did you mean node?"),
        (PEER + "colour = 1", "peers.pacs.colour: unknown key; choose from ae_title, host, port"),
        ("[console]\nprot = 1", "console.prot: unknown key; did you mean port?"),
        ("[node]\nport = 70000", "node.port: Input should be less than or equal to 65535"),
        ("[node]\nport = true", "node.port: give a number"),
        ("[node]\nquiet_seconds = nan", "node.quiet_seconds: "),
        ('[node]\nae_title = "SEVENTEEN_LETTERS"', "node.ae_title: an AE title has 1 to 16"),
        ('[node]\nhost = "10.0.0.5:104"', "node.host: give an IP address or a host name alone"),
        ('[node]\ndatabase_url = "mysql://x"', 'node.database_url: write "postgresql://'),
        ('[node]\nphase_rules = "rules.toml"', "node.phase_rules: /site/rules.toml does not exist"),
        ("[peers.pacs]\nport = 1", "peers.pacs.host: missing"),
        ('[peers]\nae_title = "PACS"', "peers.ae_title: should be a table"),
        (PEER + 'results = "seg"', "peers.pacs.results: give a list"),
        (PEER + 'results = ["sr"]', "peers.pacs.results: Input should be 'seg', 'measurements'"),
        (PEER + "tls = true", "peers.pacs.tls: add a [tls] table"),
        (PEER.replace("port = 104", ""), "peers.pacs: results have nowhere to go"),
        (PEER + '[routes.a]\ndestinations = ["PACS"]', "routes.a.destinations: no peer is named 'PACS'; did you mean"),
        (PEER.replace("port = 104", '[routes.a]\ndestinations = ["pacs"]'), "set peers.pacs.port"),
        ("[peers.pacs]\nport = 1\nhost = 'a'", "peers.pacs.ae_title: missing"),
        (WEB.replace("https://", "https://me:secret@"), "peers.web.url: write it like"),
        (WEB + "port = 104", "peers.web: give only one of port, url and hl7_port"),
        (WEB + "user = 'me'", "give user and password together"),
        (WEB + "commitment = true", "commitment needs a DICOM port"),
        (WEB + "stow_secret = 'twelve letters'", "peers.web.stow_secret: add a [dicomweb] table"),
        (PEER + "sends_hl7 = true", "peers.pacs.sends_hl7: add an [hl7] table"),
        ("[hl7.codes]\nafp = ['X']", "hl7.codes.afp: there is no such test; choose from ast"),
        ("[hl7]\nprot = 1", "hl7.prot: unknown key; did you mean port?"),
        ("[node]\nport = 1\nport = 2\n", "line 3"),
        ('[node]\ndatabase_url = "${LIVER_NODE_UNSET}"', "node.database_url: set the environment variable LIVER_NODE"),
    ],
)
def test_a_wrong_key_is_named_with_its_fix(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        parse(text)


def test_secrets_come_from_the_environment_and_are_never_shown(monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    config = parse('[node]\ndatabase_url = "postgresql://node:${SECRET}@db/node"')
    assert config.node.database_url.get_secret_value() == "postgresql://node:hunter2@db/node"
    with pytest.raises(ConfigError) as raised:
        parse('[node]\ndatabase_url = "${SECRET}"')
    assert "hunter2" not in repr(config) + str(raised.value)


def test_a_file_from_windows_reads_the_same_or_says_how_to_save_it(tmp_path):
    path, text = tmp_path / "config.toml", PEER + 'results = ["SEG"]\n'
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_config(path).peers == parse(text.replace("SEG", "seg")).peers
    path.write_text(text, encoding="utf-16")
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        load_config(path)


def test_a_running_node_keeps_its_port_and_survives_a_missing_file(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text(PEER)
    live = LiveConfig(path)
    path.write_text("[node]\nport = 104\nquiet_seconds = 5\n" + PEER)
    assert (live.current().node.port, live.current().node.quiet_seconds) == (11112, 5)
    assert live.problem == "A restart is needed for node.port"
    path.unlink()
    assert live.current().node.quiet_seconds == 5
    path.write_text(PEER)
    assert (live.current().node.quiet_seconds, live.problem) == (30, None)


@pytest.mark.parametrize("table", ["Node", "Peer", "Route", "Tls", "Limits", "Retention", "Console", "Dicomweb", "Hl7"])
def test_the_manual_describes_every_key_with_its_default(table):
    manual = (ROOT / "docs" / "configuration.md").read_text()
    section = re.search(rf"^## `\[{table.lower()}.*?(?=^## |\Z)", manual, re.MULTILINE | re.DOTALL)[0]
    described = dict(re.findall(r"^\| `(\w+)` \| ([^|]*) \|", section, re.MULTILINE))
    keys = getattr(schema, table).model_fields
    assert described.keys() == keys.keys()
    for key, field in keys.items():
        if type(field.default) in (int, str):
            assert described[key].strip('`"') == str(field.default)
