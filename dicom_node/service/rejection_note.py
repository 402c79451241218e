"""A rejection note of IHE Imaging Object Change Management: a Key Object Selection that lists the objects to hide."""

from collections.abc import Sequence
from pathlib import Path

import highdicom as hd
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code

from dicom_node.results.identity import MANUFACTURER, PRODUCT
from dicom_node.results.result_set import VERSION, ResultSet
from storage.tables import Rejection, ResultRow

TITLES = {
    Rejection.REVISED: Code("113001", "DCM", "Rejected for Quality Reasons"),
    Rejection.MISFILED: Code("113037", "DCM", "Rejected for Patient Safety Reasons"),
}
_SERIES_NUMBER = 9099


def write_note(note: ResultRow, why: Rejection, rejected: Sequence[ResultRow], source: Dataset, path: Path) -> None:
    """Saves the note. `source` is the header from which patient and study are copied."""
    result_set = ResultSet(note.sop_instance_uid, source)
    objects = [result_set.stand_in(r.sop_class_uid, r.sop_instance_uid, r.series_instance_uid) for r in rejected]
    document = hd.ko.KeyObjectSelectionDocument(
        evidence=objects,
        content=hd.ko.KeyObjectSelection(TITLES[why], objects),
        series_instance_uid=note.series_instance_uid,
        series_number=_SERIES_NUMBER,
        series_description="AI liver rejection note",
        sop_instance_uid=note.sop_instance_uid,
        instance_number=1,
        content_date=result_set.made.date(),
        content_time=result_set.made.time(),
        manufacturer=MANUFACTURER,
        manufacturer_model_name=PRODUCT,
        software_versions=VERSION,
        specific_character_set="ISO_IR 192",
    )
    result_set.name_patient(document)
    result_set.date(document)
    document.save_as(path, enforce_file_format=True)
