"""Writes kept cases into a folder, with a manifest for each model that can learn from them."""

import csv
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dicom_node.cases.case_file import LESIONS_FILE, MASK_FILE, KeptStudy
from dicom_node.cases.cohorts import Cells, rows_of
from dicom_node.cases.pseudonyms import Pseudonyms
from inference.training.fibrosis.system import FIBROSIS
from inference.training.manifest import Split
from inference.training.progress import Tracker


@dataclass(frozen=True)
class Manifest:
    """One model's cohort in an export."""

    model: str
    path: Path
    rows: Sequence[Cells]

    def patients(self, split: Split) -> int:
        return len({row["patient"] for row in self.rows if row["split"] is split})


def export(studies: Iterable[KeptStudy], names: Pseudonyms, out: Path, track: Tracker) -> list[Manifest]:
    """Fills the empty folder `out`. The manifests come last, so that an interrupted export is no cohort."""
    rows: dict[str, list[Cells]] = defaultdict(list)
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    # In the order of the pseudonyms, so that neither the rows nor the files' times tell which study came first.
    for study in track.each(sorted(studies, key=lambda study: names.study(study.uid)), "Exporting"):
        name, (patient, split) = names.study(study.uid), names.patient(study.ids, study.uid)
        own = list(rows_of(study, f"cases/{name}"))
        if study.stage is not None and all(model != FIBROSIS.name for model, _ in own):
            track.say(f"The stage of study {study.number} is not used: it needs five phases of gadoxetate MR.")
        if own and _copy(study, out / "cases" / name, track):
            for model, cells in own:
                rows[model].append({"case": name, "patient": patient, "split": split} | cells)
    manifests = [Manifest(model, out / f"{model}.csv", rows[model]) for model in sorted(rows)]
    for manifest in manifests:
        _write(manifest)
    return manifests


def _copy(study: KeptStudy, target: Path, track: Tracker) -> bool:
    target.mkdir(parents=True)
    try:
        for name in (MASK_FILE, LESIONS_FILE, *(each.file for each in study.case.passes)):
            shutil.copyfile(study.folder / name, target / name)
    except FileNotFoundError:
        shutil.rmtree(target)
        track.say(f"Study {study.number} is left out: files of its case are gone, as after a new review just now.")
        return False
    return True


def _write(manifest: Manifest) -> None:
    columns = list(dict.fromkeys(column for row in manifest.rows for column in row))
    with manifest.path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({column: _text(value) for column, value in row.items()} for row in manifest.rows)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
