"""`liver-node peers`: who may send studies, and who can get results."""

from typing import Annotated

import typer

from dicom_node.cli.administration import actor, index_of, print_json, print_table, record_edit, settings
from dicom_node.cli.messages import explained, fail
from dicom_node.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile
from dicom_node.results.kinds import ResultKind

app = typer.Typer()
peers_app = typer.Typer(help="Add, change, list, remove and test the PACS and other DICOM peers.", no_args_is_help=True)
app.add_typer(peers_app, name="peers")

Name = Annotated[str, typer.Argument(help="What routes and reports call the peer, such as pacs.")]


@peers_app.command()
def add(
    name: Name,
    ae_title: Annotated[str, typer.Option(help="Its AE title, in which letter case counts.")],
    host: Annotated[str, typer.Option(help="Its IP address or host name.")],
    port: Annotated[int | None, typer.Option(help="Where it takes results. Leave out if it only sends.")] = None,
    results_to: Annotated[
        list[str] | None, typer.Option(help="A peer that gets the results of its studies in its place. Repeatable.")
    ] = None,
    takes: Annotated[
        list[ResultKind] | None, typer.Option(case_sensitive=False, help="Send it only this kind. Repeatable.")
    ] = None,
    also_from: Annotated[
        list[str] | None, typer.Option(help="A further address or network that it sends from. Repeatable.")
    ] = None,
    tls: Annotated[bool, typer.Option("--tls", help="Speak only TLS with it.")] = False,
    priors: Annotated[bool, typer.Option("--priors", help="Fetch patients' earlier studies from it.")] = False,
    rejection_notes: Annotated[
        bool, typer.Option("--rejection-notes", help="Send it a rejection note for results that are replaced.")
    ] = False,
    commitment: Annotated[bool, typer.Option("--commitment", help="Purge only what it has committed.")] = False,
    corrections: Annotated[bool, typer.Option("--corrections", help="Take its SEGs as corrections.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Let a peer connect. A running node takes the change at once."""
    from dicom_node.admin import config_file
    from dicom_node.config import ConfigError

    optional = {"also_from": also_from, "results": [kind.value for kind in takes or ()], "tls": tls}
    optional |= {"priors": priors, "rejection_notes": rejection_notes, "commitment": commitment}
    optional |= {"corrections": corrections}
    peer: dict[str, object] = {"ae_title": ae_title, "host": host}
    if port is not None:
        peer["port"] = port
    peer |= {key: value for key, value in optional.items() if value}
    with explained(ConfigError):
        config_file.add_peer(config, name, peer, results_to or [], record_edit)
    typer.echo(f"Added {name}." + (f" `liver-node peers echo {name}` tests it." if port else ""))


@peers_app.command()
def change(
    name: Name,
    ae_title: Annotated[str | None, typer.Option(help="Its AE title, in which letter case counts.")] = None,
    host: Annotated[str | None, typer.Option(help="Its IP address or host name.")] = None,
    port: Annotated[int | None, typer.Option(help="Where it takes results.")] = None,
    takes: Annotated[
        list[ResultKind] | None, typer.Option(case_sensitive=False, help="All kinds that it gets. Repeatable.")
    ] = None,
    also_from: Annotated[list[str] | None, typer.Option(help="All its further addresses. Repeatable.")] = None,
    tls: Annotated[bool | None, typer.Option(help="Speak only TLS with it.")] = None,
    priors: Annotated[bool | None, typer.Option(help="Fetch patients' earlier studies from it.")] = None,
    rejection_notes: Annotated[bool | None, typer.Option(help="Send it rejection notes.")] = None,
    commitment: Annotated[bool | None, typer.Option(help="Purge only what it has committed.")] = None,
    corrections: Annotated[bool | None, typer.Option(help="Take its SEGs as corrections.")] = None,
    unset: Annotated[list[str] | None, typer.Option(help="Take a key out, such as also_from. Repeatable.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Change a peer. What is not named stays, and results that wait for it go to its new address."""
    from dicom_node.admin import config_file
    from dicom_node.config import ConfigError, Peer

    given: dict[str, object] = {"ae_title": ae_title, "host": host, "port": port, "also_from": also_from or None}
    given |= {"results": [kind.value for kind in takes] if takes else None, "tls": tls, "priors": priors}
    given |= {"rejection_notes": rejection_notes, "commitment": commitment, "corrections": corrections}
    keys: dict[str, object] = dict.fromkeys(key.replace("-", "_") for key in unset or ())
    if unknown := keys.keys() - Peer.model_fields.keys():
        fail(f"A peer has no key {min(unknown)!r}. Its keys are: {', '.join(Peer.model_fields)}.")
    keys |= {key: value for key, value in given.items() if value is not None}
    if not keys:
        fail("Say what to change, such as --port 104.")
    old = settings(config)
    with explained(ConfigError):
        changed = config_file.change_keys(config, "peers", name, keys, record_edit)
    typer.echo(f"Changed {name}." if changed.peers != old.peers else f"{name} has these settings already.")


@peers_app.command("list")
def list_(as_json: AsJson = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print the peers."""
    from dicom_node.admin import display

    peers = settings(config).peers
    if as_json:
        print_json(peers)
    elif not peers:
        typer.echo("No peer is listed. `liver-node peers add` adds one.")
    else:
        rows = (
            (
                name,
                peer.ae_title or "-",
                ", ".join(map(str, (peer.url or peer.host, *peer.also_from))),
                peer.port or peer.hl7_port or "-",
                "yes" if peer.tls else "no",
                display.takes(peer),
                display.services(peer),
            )
            for name, peer in peers.items()
        )
        print_table(rows, ("Name", "AE title", "Address", "Port", "TLS", "Takes", "Services"))


@peers_app.command()
def remove(name: Name, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Stop a peer from connecting. Results that are still due to it wait a day for it to be added again."""
    from dicom_node.admin import config_file
    from dicom_node.config import ConfigError

    with explained(ConfigError):
        config_file.remove_peer(config, name, record_edit)
    typer.echo(f"Removed {name}.")


@peers_app.command()
def withdraw(name: Name, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Stop sending all results that wait for a peer, also for one that was removed."""
    from dicom_node.service import operations

    with index_of(settings(config)) as index:
        count = operations.withdraw_from_peer(index, name, actor=actor())
    if not count:
        fail(f"No result is waiting for {name!r}.")
    typer.echo(f"{count} objects will not be sent to {name}.")


@peers_app.command()
def echo(
    name: Annotated[str | None, typer.Argument(help="By default, every peer that takes results.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Send a C-ECHO, or its like to a URL or an HL7 port. Exits with 1 if a peer does not answer."""
    from dicom_node.admin import peers

    current = settings(config)
    echoes = peers.echo_each(current, [name] if name else peers.destinations(current))
    if not echoes:
        fail("No peer with a port is listed. `liver-node peers add` adds one.")
    if as_json:
        print_json(echoes)
    else:
        print_table((each.peer, "ok" if each.answered else "failed", each.detail) for each in echoes)
    if not all(each.answered for each in echoes):
        raise typer.Exit(1)
