"""`liver-node studies` and `liver-node audit`: what happened to a study, and what to do about it."""

from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.administration import actor, index_of, plain, print_json, print_table, settings
from dicom_node.cli.messages import explained, fail
from dicom_node.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile

if TYPE_CHECKING:
    from dicom_node.service.operations import AnalysisReport, StudyDetail
    from storage.index import Index

app = typer.Typer()
studies_app = typer.Typer(
    help="See what happened to studies; fetch, re-run, re-send, withdraw or delete them.", no_args_is_help=True
)
app.add_typer(studies_app, name="studies")

_MOST = 100_000
Search = Annotated[str, typer.Argument(help="A whole accession number, patient ID or study UID.", show_default=False)]
Which = Annotated[str, typer.Argument(help="Its accession number or study UID.", show_default=False)]
# An option of its own, since many accession numbers are plain numbers too.
Number = Annotated[int | None, typer.Option("--number", "-n", min=1, max=2**31 - 1, help="The node's number for it.")]
Limit = Annotated[int, typer.Option(min=1, max=_MOST, help="How many, from the newest.")]
FirstDay = Annotated[datetime | None, typer.Option("--from", formats=["%Y-%m-%d"], help="Only from this day on.")]
LastDay = Annotated[datetime | None, typer.Option("--to", formats=["%Y-%m-%d"], help="Only up to this day.")]


@studies_app.command("list")
def list_(
    search: Search = "",
    state: Annotated[str | None, typer.Option(help="Only those in this state, such as failed.")] = None,
    contains: Annotated[str, typer.Option(help="Parts of the name, patient ID or accession number.")] = "",
    first: FirstDay = None,
    last: LastDay = None,
    limit: Limit = 50,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Print the newest studies and their states. The days are those of the examination."""
    from dicom_node.admin.display import clock, why
    from dicom_node.service import operations
    from storage.search import StudyFilter
    from storage.tables import State

    if state and state.lower() not in list(State):
        fail(f"There is no state {state!r}. They are: {', '.join(State)}.")
    wanted = StudyFilter(search, contains, State(state.lower()) if state else None, _day(first), _day(last))
    with index_of(settings(config)) as index:
        found = operations.browse(index, wanted, limit, actor=actor())
    if as_json:
        print_json(found)
    elif not found:
        typer.echo("No study matches." if wanted != StudyFilter() else "No study has come yet.")
    else:
        rows = (
            (s.id, clock(s.last_received_at), s.accession, s.patient_id, s.modality, s.state, why(s)) for s in found
        )
        print_table(rows, ("Number", "Received", "Accession", "Patient ID", "Modality", "State", "Reason"))
        if len(found) == limit:
            typer.echo(f"These are the newest {limit}; --limit shows more.", err=True)


@studies_app.command()
def show(
    search: Search = "", number: Number = None, as_json: AsJson = False, config: ConfigFile = DEFAULT_CONFIG
) -> None:
    """Print every step of each matching study, and the delivery of each result."""
    from dicom_node.service import operations

    with index_of(settings(config)) as index:
        details = [operations.show(index, each, actor=actor()) for each in _find(index, search, number, patients=True)]
    if as_json:
        print_json(details)
        return
    for position, detail in enumerate(details):
        typer.echo("\n" * bool(position), nl=False)
        _print_study(detail)


@studies_app.command()
def fetch(
    study: Which = "",
    list_file: Annotated[
        Path | None, typer.Option("--list", dir_okay=False, help="A cohort: one accession number or UID on each line.")
    ] = None,
    first: Annotated[
        datetime | None,
        typer.Option("--from", formats=["%Y-%m-%d"], help="A cohort: the liver CT and MR from this day."),
    ] = None,
    last: Annotated[
        datetime | None, typer.Option("--to", formats=["%Y-%m-%d"], help="Its last day. By default, today.")
    ] = None,
    send: Annotated[bool, typer.Option("--send", help="Send a cohort's results, which otherwise stay here.")] = False,
    peer: Annotated[str | None, typer.Option(help="By default, each peer with priors = true.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Fetch and analyse a study, or a cohort behind the day's work. Exits with 1 if one is not found."""
    from dicom_node.service import on_demand, operations

    if sum(map(bool, (study.strip(), list_file, first))) != 1 or (last and not first):
        fail("Give either an accession number, or --list FILE, or --from DATE with an optional --to DATE.")
    current = settings(config)
    with index_of(current) as index:
        if first:
            days = first.date(), (last or datetime.now()).date()
            asked = on_demand.fetch_days(current, index, *days, peer=peer, send=send, actor=actor())
        elif list_file:
            with explained(OSError, UnicodeError):
                names = list_file.read_text(encoding="utf-8-sig").splitlines()
            asked = on_demand.fetch_list(current, index, names, peer=peer, send=send, actor=actor())
        else:
            asked = on_demand.fetch_study(current, index, study, peer=peer, actor=actor())
        idle = bool(asked.studies) and not operations.overview(index, current).workers
    here = f" Here or under way already: {asked.already_here}." if asked.already_here else ""
    _done(as_json, asked, f"Studies to be fetched: {len(asked.studies)}.{here}", idle)
    if asked.problems:
        fail("\n".join(map(plain, asked.problems)))


@studies_app.command()
def rerun(
    study: Which = "", number: Number = None, as_json: AsJson = False, config: ConfigFile = DEFAULT_CONFIG
) -> None:
    """Examine a study again now. It gets new results only if its images, facts or models have changed."""
    from dicom_node.service import operations

    current = settings(config)
    with index_of(current) as index:
        study_id = _find_one(index, study, number)
        operations.rerun(index, study_id, actor=actor())
        idle = not operations.overview(index, current).workers
    _done(as_json, {"id": study_id}, f"Study {study_id} is due again.", idle)


@studies_app.command()
def resend(
    study: Which = "",
    number: Number = None,
    peer: Annotated[str | None, typer.Option(help="By default, every peer that they were meant for.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Send a study's current results again."""
    from dicom_node.service import operations

    current = settings(config)
    with index_of(current) as index:
        study_id = _find_one(index, study, number)
        count = operations.resend(index, current, study_id, actor=actor(), peer=peer)
        idle = not operations.overview(index, current).workers
    _done(as_json, {"id": study_id, "objects": count}, f"{count} objects of study {study_id} are due to be sent.", idle)


@studies_app.command()
def withdraw(
    study: Which = "",
    number: Number = None,
    peer: Annotated[str | None, typer.Option(help="By default, every peer that they wait for.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Give up on a study's results that are pending, refused or not committed."""
    from dicom_node.service import operations

    with index_of(settings(config)) as index:
        study_id = _find_one(index, study, number)
        count = operations.withdraw(index, study_id, actor=actor(), peer=peer)
    _done(as_json, {"id": study_id, "objects": count}, f"{count} objects of study {study_id} will not be sent.")


@studies_app.command()
def delete(
    study: Which = "",
    number: Number = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Remove a study's images, results and history from the node. The PACS and the audit trail keep theirs."""
    from dicom_node.service import operations

    with index_of(settings(config)) as index:
        study_id = _find_one(index, study, number)
        if not yes:
            found = operations.show(index, study_id, actor=actor()).study
            what = f"study {study_id} (accession {found.accession}, patient {found.patient_id}, {found.state})"
            typer.confirm(plain(f"Delete {what}? Results not yet delivered are lost."), abort=True, err=True)
        operations.delete(index, study_id, actor=actor())
    _done(as_json, {"id": study_id}, f"Deleted study {study_id}.")


@app.command()
def audit(
    number: Number = None,
    user: Annotated[str, typer.Option(help="Only what this user or peer did.")] = "",
    action: Annotated[str, typer.Option(help="Only this action, such as deleted.")] = "",
    accession: Annotated[str, typer.Option(help="Only the studies with this number, deleted ones too.")] = "",
    first: FirstDay = None,
    last: LastDay = None,
    limit: Limit = 100,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Print who sent, saw, changed or deleted what: for one study, or for all."""
    from dicom_node.admin.display import clock
    from dicom_node.service import operations

    with index_of(settings(config)) as index:
        trail = operations.audit_trail(
            index,
            number,
            limit=limit,
            user=user,
            action=action,
            accession=accession,
            first_day=_day(first),
            last_day=_day(last),
        )
    if as_json:
        print_json(trail)
    else:
        rows = ((clock(e.at), e.actor, e.action, e.study_id, e.accession, e.detail) for e in trail)
        print_table(rows, ("Time", "Who", "Action", "Study", "Accession", "Detail"))


def _day(moment: datetime | None) -> date | None:
    if moment and not 1900 <= moment.year < 3000:
        fail(f"The year of {moment.date()} looks mistyped.")
    return moment.date() if moment else None


def _find(index: "Index", search: str, number: int | None, *, patients: bool) -> list[int]:
    from dicom_node.service import operations

    search = search.strip()
    if bool(search) == bool(number):
        fail("Name the study either by its accession number or UID, or with --number.")
    if number:
        return [number]
    found = operations.list_studies(index, search, limit=_MOST)
    numbers = [study.id for study in found if patients or search in (study.accession, study.uid)]
    if found and not numbers:
        fail(f"{search!r} is a patient ID, or a held study's second accession. `liver-node studies list` finds it.")
    if not numbers:
        kinds = "accession number, patient ID" if patients else "accession number"
        hint = f"For the node's own number, write --number {search}." if search.isdigit() else "Letter case counts."
        also = "`studies list --contains` finds a part, and the console and the log name senders that were rejected."
        fail(f"No study here has the {kinds} or UID {search!r}. {hint} {also}")
    return numbers


def _find_one(index: "Index", search: str, number: int | None) -> int:
    numbers = _find(index, search, number, patients=False)
    if len(numbers) > 1:
        fail(f"The studies {', '.join(map(str, numbers))} all match. Choose one with --number.")
    return numbers[0]


def _done(as_json: bool, answer: object, sentence: str, idle: bool = False) -> None:
    if as_json:
        print_json(answer)
    else:
        typer.echo(sentence)
    if idle:
        typer.echo("No worker is running, so this waits for `liver-node serve`.", err=True)


def _print_study(detail: "StudyDetail") -> None:
    from dicom_node.admin.display import clock, person, why

    study = detail.study
    typer.secho(plain(f"Study {study.id}: {study.state}" + (f" ({why(study)})" if why(study) else "")), bold=True)
    facts = {
        "Accession": study.accession,
        "Patient": person(study.patient_name),
        "Patient ID": study.patient_id + (f" (issued by {study.issuer})" if study.issuer else ""),
        "Examination": " ".join(map(str, filter(None, (study.study_date, study.modality, study.description)))),
        "Study UID": study.uid,
    }
    print_table(facts.items(), indent="  ")
    if detail.patients:
        typer.echo("\nPatients that it names")
        rows = (
            (person(p.patient_name), p.patient_id, p.issuer, p.birth_date, p.sex, p.accession) for p in detail.patients
        )
        print_table(rows, ("Name", "Patient ID", "Issuer", "Born", "Sex", "Accession"), indent="  ")
    typer.echo("\nSteps")
    print_table(((clock(step.at), step.name, step.detail) for step in detail.steps), indent="  ")
    for analysis in reversed(detail.analyses):
        _print_analysis(analysis)


def _print_analysis(analysis: "AnalysisReport") -> None:
    from dicom_node.admin.display import clock, progress

    if not analysis.results:  # it served only as a prior
        return
    typer.echo(f"\nResults of {clock(analysis.at)} ({'current' if analysis.current else 'replaced'})")
    if analysis.wrong_patient:
        typer.echo(plain(f"  They name another patient, {analysis.patient_id}. Remove them from the PACS."))
    rows = []
    for result in analysis.results:
        sent = [(f"{each.peer}: {each.state}", progress(each)) for each in result.deliveries]
        rows += [(result.kind, result.sop_instance_uid, *words) for words in sent or [("kept here", "")]]
    print_table(rows, indent="  ")
