"""The results that were last taken back for each study, kept in a file that outlives the study.

Result UIDs follow from the inputs and from the results that they replace. A study that is deleted and sent again would
otherwise start over with its first UIDs, which an archive hides or refuses. The file holds nothing of the patient.
"""

import json
from pathlib import Path

from storage import files
from storage.files import FileStore
from storage.tables import AnalysisRow, ResultRow

_COLUMNS = ("kind", "path", "sop_class_uid", "sop_instance_uid", "series_instance_uid")


def remember(store: FileStore, analysis: AnalysisRow) -> None:
    """Has this analysis' results count as the last that were taken back."""
    if rows := [{name: getattr(each, name) for name in _COLUMNS} for each in analysis.results if not each.is_note]:
        draft = store.new_working_path()
        draft.write_text(json.dumps(rows))
        files.sync(draft)
        files.keep(draft, _path(store, analysis.study.uid))


def recall(store: FileStore, study_uid: str) -> list[ResultRow]:
    """The results that were last taken back, as rows outside the index."""
    try:
        return [ResultRow(**row) for row in json.loads(_path(store, study_uid).read_bytes())]
    except FileNotFoundError:
        return []


def _path(store: FileStore, study_uid: str) -> Path:
    return store.root / "rejected" / f"{files.digest(study_uid)}.json"
