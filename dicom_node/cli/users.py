"""`liver-node users`: who may log in to the console and its API."""

import sys
from typing import Annotated

import typer

from dicom_node.cli.administration import record_change, settings
from dicom_node.cli.messages import explained
from dicom_node.cli.options import DEFAULT_CONFIG, ConfigFile

app = typer.Typer()
users_app = typer.Typer(help="Say who may log in to the web console.", no_args_is_help=True)
app.add_typer(users_app, name="users")

Name = Annotated[str, typer.Argument(help="The name to log in with. The audit trail records it.")]


@users_app.command("set")
def set_(name: Name, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Add a user, or change a password. It is asked for at a terminal, and else read from standard input."""
    from dicom_node.admin import config_file
    from dicom_node.config import ConfigError

    settings(config)  # before anyone has typed a password twice
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    with explained(ConfigError):
        changed = config_file.set_user(config, name, password)
    typer.echo(f"{name} can log in with this password.")
    record_change(changed, "set password", name)


@users_app.command("list")
def list_(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print the users' names."""
    console = settings(config).console
    typer.echo("\n".join(console.users) if console and console.users else "Nobody can log in.")


@users_app.command()
def remove(name: Name, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Remove a user, who is logged out at once."""
    from dicom_node.admin import config_file
    from dicom_node.config import ConfigError

    with explained(ConfigError):
        changed = config_file.remove_user(config, name)
    typer.echo(f"Removed {name}.")
    record_change(changed, "removed user", name)
