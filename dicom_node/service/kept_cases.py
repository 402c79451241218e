"""The one reviewed case that a study may have. It lies in the study's folder, so it goes when the study does."""

from collections.abc import Callable

from pydantic import ValidationError
from sqlalchemy import select

from dicom_node.analysis.job import Outcome
from dicom_node.cases.case_file import KeptStudy, read_case
from dicom_node.results.kinds import Status
from storage import files, journal, patients, studies
from storage.files import FileStore
from storage.index import Index
from storage.tables import AnalysisRow, StudyRow


def follow_analysis(store: FileStore, study: StudyRow, outcome: Outcome) -> None:
    """Takes in an analysis' case. A review outdates the earlier one even where the site no longer keeps any.

    An analysis that nobody has looked at, as with a new model, leaves the case as its reader saw it.
    """
    if outcome.agreement or outcome.status is Status.NOT_ANALYSED:
        discard(store, study)
    if outcome.case:
        files.keep(outcome.case, store.case_folder(study.uid) / str(study.revision))
        journal.note(study, "case kept", "for training")


def discard(store: FileStore, study: StudyRow) -> None:
    """Deletes the study's case, if it has one."""
    files.remove(store.case_folder(study.uid))


def all_kept(index: Index, say: Callable[[str], None]) -> list[KeptStudy]:
    """The cases of the studies whose patient is not in doubt. `say` gets a sentence on each that is left out."""
    reviewed = select(StudyRow).where(StudyRow.analyses.any(AnalysisRow.agreement.is_not(None))).order_by(StudyRow.id)
    kept = []
    with index.read() as session:
        for study in session.scalars(reviewed):
            for folder in index.files.case_folder(study.uid).glob("*"):
                if not studies.in_force([study]):
                    say(f"Study {study.id} is left out, as it is held or its patient is in doubt.")
                    continue
                ids = patients.ids_of(session, (study.patient_id, study.issuer))
                try:
                    kept.append(KeptStudy(study.id, study.uid, study.accession, ids, folder, read_case(folder)))
                except (OSError, ValidationError):
                    say(f"Study {study.id} is left out, as its case in {folder} cannot be read.")
    return kept
