"""`liver-node init` and `liver-node check`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.administration import print_json
from dicom_node.cli.messages import explained
from dicom_node.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile

app = typer.Typer()

FIRST_USER = "admin"
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@app.command()
def init(
    ae_title: Annotated[str, typer.Option(help="The node's own AE title.")] = "LIVER_AI",
    host: Annotated[str, typer.Option(help="Where it listens. 0.0.0.0 lets other machines connect.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="Its DICOM port.")] = 11112,
    data_dir: Annotated[Path | None, typer.Option(help="For patient data. By default, data beside the file.")] = None,
    console_port: Annotated[int, typer.Option(help="The port of the web console.")] = 8080,
    peers_file: Annotated[Path | None, typer.Option(help="Keep peers and routes in this file of their own.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write a new configuration, with a random password for the console."""
    from dicom_node.admin import config_file, passwords
    from dicom_node.config import ConfigError

    node = {"ae_title": ae_title, "host": host, "port": port}
    for key, path in (("data_dir", data_dir), ("peers_file", peers_file)):
        if path:
            node[key] = str(path.expanduser().absolute())
    password = passwords.new_password()
    with explained(ConfigError, OSError):
        config_file.create(config, node, console_port, FIRST_USER, password)
    option = "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"
    typer.echo(
        f"Wrote {config}. The node is {ae_title} at {host}:{port}.\n\n"
        f"Console:  http://127.0.0.1:{console_port}\n"
        f"User:     {FIRST_USER}\n"
        f"Password: {password}\n"
        "The password is shown only now. `liver-node users set` changes it.\n\n"
        "Next:\n"
        f"  liver-node peers add pacs --ae-title PACS --host ADDRESS --port PORT{option}\n"
        f"  liver-node check{option}\n"
        f"  liver-node serve{option}"
    )


@app.command()
def check(as_json: AsJson = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Test the configuration, models, disk, database, ports and peers. Exits with 1 if any fails."""
    from dicom_node.admin import checks

    done = []
    for each in checks.check(config):
        done.append(each)
        if not as_json:
            lead = f"{each.verdict:8} {each.subject:14} "
            lines = "\n".join([each.detail, each.remedy]).strip().splitlines()
            text = f"\n{' ' * len(lead)}".join(lines)
            typer.echo(typer.style(lead, fg=_COLOURS[each.verdict]) + text)
    if as_json:
        print_json(done)
    if any(each.verdict is checks.CheckStatus.FAILED for each in done):
        raise typer.Exit(1)
