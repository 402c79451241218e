"""Writes the manifest of scans and real lesions from which the shipped CT classifier is built.

Run it as `python -m inference.training.classifiers.public_livers DATA OUT.csv`.
"""

import csv
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from inference.training.classifiers.example import write_rows


def _portal_scans(data: Path) -> Iterator[dict[str, str]]:
    for listed in csv.DictReader((data / "ct" / "cases.csv").read_text().splitlines()):
        folder = data / "ct" / listed["case"]
        files = {"portal": str(folder / "image.nii.gz"), "organs": str(folder / "label.nii.gz"), "registered": "yes"}
        yield {column: listed[column] for column in ("case", "patient", "split")} | files


def _hccs(data: Path) -> Iterator[dict[str, str]]:
    """The lesions that a model-labelled read takes for certain, malignant and untreated."""
    for path in sorted((data / "reads").glob("hcc_*.toml")):
        read = tomllib.loads(path.read_text())
        study = {"case": path.stem, "patient": "_".join(path.stem.split("_")[:2]), "split": read["split"]}
        study |= {"dicom": str(data / "studies" / path.stem), "mask": str(path.with_suffix(".nii.gz"))}
        for lesion in read["lesions"]:
            if lesion["certain"] and lesion.get("malignant") and "response" not in lesion:
                yield study | {"lesion": str(lesion["label"]), "type": "hcc"}


if __name__ == "__main__":
    data, out = (Path(word).resolve() for word in sys.argv[1:])
    out.parent.mkdir(parents=True, exist_ok=True)
    write_rows(out, [*_hccs(data), *_portal_scans(data)])
