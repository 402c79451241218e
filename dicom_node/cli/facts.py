"""`liver-node facts`: what the node is told about patients."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.administration import actor, index_of, settings
from dicom_node.cli.fact_options import with_fact_options
from dicom_node.cli.messages import explained, fail
from dicom_node.cli.options import DEFAULT_CONFIG, ConfigFile
from dicom_node.facts.kinds import QUESTIONS, TESTS
from inference.domain.facts import LABORATORY, ClinicalFacts, LabValue

if TYPE_CHECKING:
    from storage.index import Index

app = typer.Typer()
facts_app = typer.Typer(help="Record clinical facts, such as cirrhosis or laboratory values.", no_args_is_help=True)
app.add_typer(facts_app, name="facts")

PatientId = Annotated[str, typer.Argument(help="Exactly as in the DICOM headers.")]
Issuer = Annotated[str, typer.Option(help="The Issuer of Patient ID, where the headers have one.")]
Rerun = Annotated[bool, typer.Option(help="Analyse the patient's studies again if their facts change.")]
NAMES = {name: name.replace("_", "-") for name in QUESTIONS} | {name: word for word, name in TESTS.items()}
NAMES["treatments"] = "treatments"


@facts_app.command("set")
@with_fact_options
def set_(
    patient_id: PatientId,
    facts: ClinicalFacts,
    issuer: Issuer = "",
    forget: Annotated[list[str] | None, typer.Option(help="Make a fact unknown again, by name, or all.")] = None,
    rerun: Rerun = True,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Record facts about one patient. Those not named stay as they are."""
    from dicom_node.service.patient_facts import erase_history, get_facts, set_facts

    words = {word.lower().replace("_", "-") for word in forget or ()}
    if unknown := words - {"all", *NAMES.values()}:
        fail(f"There is no fact {min(unknown)!r} to forget. They are: {', '.join(NAMES.values())}, all.")
    if not words and not facts.known():
        fail("Give at least one fact, such as --cirrhosis yes, or --forget one.")
    if not patient_id.strip():
        fail("Clinical facts need a patient ID.")
    forgotten = tuple(name for name, word in NAMES.items() if words & {word, "all"})
    with index_of(settings(config)) as index:
        again = set_facts(index, patient_id, issuer, facts, actor=actor(), forget=forgotten, rerun=rerun)
        if "all" in words and not facts.known():
            erase_history(index, patient_id, issuer, actor=actor())
        _print_facts(get_facts(index, patient_id, issuer))
        _warn_of_other_issuers(index, patient_id, issuer)
    typer.echo(f"Studies to be analysed again: {len(again)}")


@facts_app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="A CSV file with a column patient_id and a column for each fact.")],
    issuer: Annotated[str, typer.Option(help="The Issuer of Patient ID for rows that name none.")] = "",
    rerun: Rerun = True,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Record facts about many patients. An empty cell changes nothing, and a file with a fault records nothing."""
    from dicom_node.facts.table import read_facts
    from dicom_node.service.facts_import import import_facts, patients_under_other_issuers
    from inference.training.tables import TableError

    with explained(TableError):
        table = read_facts(file, issuer)
    with index_of(settings(config)) as index:
        again = import_facts(index, table.patients, actor=actor(), rerun=rerun)
        for patient in patients_under_other_issuers(index, table.patients):
            _warn_of_other_issuers(index, *patient)
    if table.ignored_columns:
        typer.echo(f"Columns that are not facts, and were ignored: {', '.join(map(repr, table.ignored_columns))}")
    typer.echo(f"Patients: {len(table.patients)}. Studies to be analysed again: {len(again)}")


@facts_app.command()
def show(patient_id: PatientId, issuer: Issuer = "", config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print what is recorded about one patient, with the latest laboratory values."""
    from dicom_node.service.patient_facts import see_facts

    with index_of(settings(config)) as index:
        _print_facts(see_facts(index, patient_id, issuer, actor=actor()))
        _warn_of_other_issuers(index, patient_id, issuer)


def _warn_of_other_issuers(index: "Index", patient_id: str, issuer: str) -> None:
    from dicom_node.service.patient_facts import other_issuers

    for other in other_issuers(index, patient_id, issuer):
        has = f"the issuer {other!r}" if other else "no issuer"
        typer.echo(f"A study of patient {patient_id!r} has {has}, so these facts do not apply to it.", err=True)


def _print_facts(facts: ClinicalFacts) -> None:
    known = facts.known()
    for name, value in known.items():
        if isinstance(value, LabValue):
            typer.echo(f"{NAMES[name]}: {value.value:g} {LABORATORY[name].unit} on {value.taken}")
        elif isinstance(value, tuple):
            typer.echo("\n".join(f"treatment: {each}" for each in value))
        else:
            typer.echo(f"{NAMES[name]}: {'yes' if value else 'no'}")
    if not known:
        typer.echo("Nothing is recorded under this patient ID and issuer.")
