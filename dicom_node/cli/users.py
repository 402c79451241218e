"""`liver-node users`: who may log in to the console and its API."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from dicom_node.cli.administration import record_edit, settings
from dicom_node.cli.messages import explained
from dicom_node.cli.options import DEFAULT_CONFIG, ConfigFile

if TYPE_CHECKING:
    from dicom_node.config import Config

app = typer.Typer()
users_app = typer.Typer(help="Say who may log in to the web console.", no_args_is_help=True)
app.add_typer(users_app, name="users")

Name = Annotated[str, typer.Argument(help="The name to log in with. The audit trail records it.")]
RoleName = Literal["administrator", "reader"]


@users_app.command("set")
def set_(
    name: Name,
    role: Annotated[RoleName | None, typer.Option(help="Without it, a new user is an administrator.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Add a user, or change a password. It is asked for at a terminal, and else read from standard input."""
    from dicom_node.admin import config_file
    from dicom_node.config import ConfigError, Role

    settings(config)  # before anyone has typed a password twice
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    with explained(ConfigError):
        changed = config_file.set_user(config, name, password, Role(role) if role else None, record_edit)
    typer.echo(f"{name} can log in with this password, as {_role(changed, name)}.")


@users_app.command("role")
def role_(name: Name, role: Annotated[RoleName, typer.Argument()], config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Change a user's role, at once. A reader sees studies and enters facts, and nothing administrative."""
    from dicom_node.admin import config_file
    from dicom_node.config import ConfigError, Role

    with explained(ConfigError):
        config_file.set_role(config, name, Role(role), record_edit)
    typer.echo(f"{name} has the role {role}.")


@users_app.command("list")
def list_(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print the users' names. Those not marked as readers are administrators."""
    console = settings(config).console
    names = [name + " (reader)" * (name in console.readers) for name in console.users] if console else []
    typer.echo("\n".join(names) or "Nobody can log in with a password.")


@users_app.command()
def remove(name: Name, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Remove a user, who is logged out at once."""
    from dicom_node.admin import config_file
    from dicom_node.config import ConfigError

    with explained(ConfigError):
        config_file.remove_user(config, name, record_edit)
    typer.echo(f"Removed {name}.")


def _role(config: "Config", name: str) -> str:
    return (config.console and config.console.role(name)) or "none"
