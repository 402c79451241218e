"""The demonstration from start to end."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from highdicom.sr import CodedConcept
from rich.console import Console
from rich.progress import track

from dicom_node.demo.errors import DemoError
from dicom_node.demo.node import running_node
from dicom_node.demo.pacs import HOST, Pacs, running_pacs, send
from dicom_node.demo.series import write_study
from dicom_node.reading.files import Instance, UnusableError, find_files, read_instance
from dicom_node.results.folder import PAGE_FILE
from dicom_node.results.page import read_page
from dicom_node.service.operations import StudyDetail
from inference.training.simulation.phantom.build import phantom_study
from storage.tables import State

PHANTOM_SEED = 2
BREATHING_MM = 5.0
CIRRHOSIS = CodedConcept("K74.6", "I10", "Cirrhosis of liver")


def demonstrate(study: Path | None, out: Path, console: Console) -> None:
    """Sends the DICOM files under `study`, or else the phantom. Only what is saved in `out` outlives it."""
    instances = _instances(study, console) if study else None
    with TemporaryDirectory(prefix="liver-node-demo-") as scratch, running_pacs(out / "pacs") as pacs:
        instances = instances or _instances(_write_phantom(Path(scratch, "phantom"), console), console)
        with running_node(Path(scratch), pacs.port) as node:
            console.print(f"A small PACS listens on {HOST}:{pacs.port}, and the node on {HOST}:{node.port}.")
            sending = track(send(instances, node.port), "Sending", len(instances), console=console, transient=True)
            answers = Counter(sending)
            console.print(f"The PACS sent {answers.pop(None, 0)} files by C-STORE.")
            _tell_left_out(answers, console)
            with console.status("The node is analysing"):
                studies = node.finished_studies()
            if not studies:
                raise DemoError("The node found no study in these files.")
            folders = [out] if len(studies) == 1 else [out / f"study-{each.study.id}" for each in studies]
            saved = [_present(each, pacs, folder, console) for each, folder in zip(studies, folders, strict=True)]
            if not any(saved):
                raise DemoError("No results came back.")


def _write_phantom(folder: Path, console: Console) -> Path:
    with console.status("Making the phantom"):
        phantom = phantom_study(PHANTOM_SEED, breathing_mm=BREATHING_MM)
        write_study(phantom.study, folder, AdmittingDiagnosesCodeSequence=[CIRRHOSIS])
    planted = ", ".join(f"{each.truth.type} of {each.truth.diameter_mm:.0f} mm" for each in phantom.lesions)
    console.print(f"The phantom is a simulated four-phase CT, coded as cirrhosis. Its lesions: {planted}.")
    return folder


def _instances(folder: Path, console: Console) -> list[Instance]:
    instances, problems = [], Counter[str | None]()
    for path in find_files(folder):
        try:
            instance = read_instance(path)
        except UnusableError as error:
            problems[str(error)] += 1
            continue
        if instance and instance.header.file_meta.get("TransferSyntaxUID"):
            instances.append(instance)
        elif instance:
            problems["no TransferSyntaxUID"] += 1
    _tell_left_out(problems, console)
    if not instances:
        raise DemoError(f"{folder} holds no DICOM files that can be sent.")
    return instances


def _tell_left_out(problems: Counter[str | None], console: Console) -> None:
    for problem, count in problems.items():
        console.print(f"Left out {count} of the files: {problem}.")


def _present(detail: StudyDetail, pacs: Pacs, folder: Path, console: Console) -> bool:
    """Everything shown is read from what the PACS received. Returns whether there was any."""
    study = detail.study
    if study.state is not State.DELIVERED:
        console.print(f"\nStudy {study.id} has no results ({study.state}): {study.reason}")
        return False
    analysis = detail.analyses[-1]
    kinds = Counter(result.kind.replace("_", " ") for result in analysis.results)
    listed = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    console.print(f"\nAfter {analysis.seconds:.0f} s of analysis, the PACS received: {listed}.")
    page = read_page(pacs.path_of(result.sop_instance_uid) for result in analysis.results)
    for heading in ("Findings", "Impressions"):  # the impression last, where a terminal leaves it in view
        if heading in page.sections:
            console.print(f"\n{heading}", style="bold")
            console.print(page.text(heading))

    folder.mkdir(exist_ok=True)
    overlay, report = folder / "overlay.png", folder / PAGE_FILE
    overlay.write_bytes(page.pictures["Summary"])
    report.write_text(page.html(), encoding="utf-8")
    console.print(f"\nDICOM results: {pacs.folder}\nOverlay:       {overlay}")
    console.print(f"Report:        {report.absolute().as_uri()}")
    return True
