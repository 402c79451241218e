"""Patient data that the pages and the API both show, and the audit entries for having seen it."""

import json
from pathlib import Path

from fastapi import HTTPException
from sqlalchemy import select

from dicom_node.results.folder import FINDINGS_FILE
from dicom_node.results.kinds import ResultKind
from dicom_node.results.page import key_image_png
from dicom_node.service import operations
from dicom_node.service.operations import AnalysisReport, StudyDetail
from storage.index import Index
from storage.tables import AnalysisRow, ResultRow


def current(detail: StudyDetail) -> AnalysisReport | None:
    """The results in force. Those that name another patient are not shown under this one's name."""
    return next((each for each in detail.analyses if each.current and not each.wrong_patient), None)


def stored_files(analysis: AnalysisReport | None) -> list[Path]:
    """The result objects that have not been purged."""
    return [result.path for result in analysis.results if result.path] if analysis else []


def findings(analysis: AnalysisReport | None) -> dict | None:
    """findings.json, which lies beside the result objects until they are purged."""
    for path in stored_files(analysis)[:1]:
        if (file := path.with_name(FINDINGS_FILE)).exists():
            return json.loads(file.read_bytes())
    return None


def key_image(index: Index, study_id: int, result_id: int, actor: str) -> bytes:
    """One key image as a PNG. The audit trail records who saw it."""
    query = select(ResultRow.path).join(AnalysisRow).where(AnalysisRow.study_id == study_id)
    with index.read() as session:
        path = session.scalar(query.where(ResultRow.id == result_id, ResultRow.kind == ResultKind.KEY_IMAGES))
    if path is None or not (index.files.root / path).exists():
        raise HTTPException(404, f"Study {study_id} holds no such key image.")
    operations.audit(index, actor, "saw", study_id)
    return key_image_png(index.files.root / path)
