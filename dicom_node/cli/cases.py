"""`liver-node export`: the reviewed cases as cohorts for `train`, `evaluate` and `compare`."""

from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.administration import actor, index_of, plain, print_table, settings
from dicom_node.cli.messages import explained, fail, suggest
from dicom_node.cli.options import DEFAULT_CONFIG, ConfigFile

app = typer.Typer()


@app.command(rich_help_panel="Models")
def export(
    out: Annotated[Path, typer.Argument(file_okay=False, help="A new folder for the images and the manifests.")],
    diagnoses: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A CSV file with accession, and lesion and diagnosis or stage."),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Export the reviewed cases, without identifiers, as cohorts to train and evaluate on."""
    current = settings(config)
    if out.exists() and any(out.iterdir()):
        fail(f"{out} is not empty. Export into a new folder, so that no deleted or replaced case stays behind.")
    from dicom_node.cases import export as exporting
    from dicom_node.cases.diagnoses import add_diagnoses
    from dicom_node.cases.pseudonyms import PseudonymError, Pseudonyms
    from dicom_node.service import kept_cases, operations
    from inference.training.manifest import Split
    from inference.training.progress import Tracker
    from inference.training.tables import TableError

    track = Tracker()
    with index_of(current) as index, explained(OSError, PseudonymError, TableError):
        studies = kept_cases.all_kept(index, track.say)
        if not studies:
            is_on = current.retention.reviewed_cases
            fail(f"No case is kept. {'Review a study' if is_on else 'Set retention.reviewed_cases = true'} first.")
        for sentence in add_diagnoses(diagnoses, studies) if diagnoses else ():
            track.say(plain(f"Not used from {diagnoses}: {sentence}"))
        names = Pseudonyms.kept_in(index.files.pseudonym_key)
        operations.audit(
            index, actor(), "exported cases", detail="studies " + ", ".join(str(s.number) for s in studies)
        )
        manifests = exporting.export(studies, names, out, track)
    rows = ((each.path, len(each.rows), *map(each.patients, Split)) for each in manifests)
    print_table(rows, ("Cohort", "Rows", "Training patients", "Validation patients"))
    typer.echo("The files name nobody, but their images are still patients' data.")
    if detector := next((each for each in manifests if each.model.endswith("-lesions")), None):
        suggest("train", detector.model, detector.path, "--out", f"new/{detector.model}", "--fine-tune")
