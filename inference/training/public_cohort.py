"""Writes the manifests from which the shipped segmentation models are built.

Run it as `python -m inference.training.public_cohort DATA OUT`.
"""

import csv
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

COLUMNS = (
    "case",
    "patient",
    "split",
    "modality",
    "phase",
    "image",
    "mask",
    "labels",
    "segments",
    "veins",
    "rough",
    "t2",
)
BTCV_LABELS = "6=liver 1=spleen 2=kidney 3=kidney 4=gallbladder 8=aorta 9=vena_cava 10=portal_vein"
CHAOS_LABELS = "1=liver 2=kidney 3=kidney 4=spleen"
READS_MARKS = {200: "thrombus", 255: "unsure"}
CHAOS_MASKS = {"in_phase": "t1_label", "opposed_phase": "t1_label", "t2": "t2_label"}


def _rows(folder: Path, image: str, mask: str, **columns: str) -> Iterator[dict[str, str]]:
    for listed in csv.DictReader((folder / "cases.csv").read_text().splitlines()):
        case, segments = folder / listed["case"], folder / listed["case"] / "segments.nii.gz"
        if (case / f"{image}.nii.gz").exists():
            yield {
                "case": f"{case.name} {image}".removesuffix(" image"),
                "patient": listed.get("patient", case.name),
                "split": listed["split"],
                "modality": "CT",
                "image": str(case / f"{image}.nii.gz"),
                "mask": str(case / f"{mask}.nii.gz"),
                "segments": str(segments) if image == "image" and segments.exists() else "",
                "veins": str(veins) if image == "image" and (veins := case / "veins.nii.gz").exists() else "",
            } | columns


def _reads(data: Path) -> Iterator[dict[str, str]]:
    """The multiphase HCC studies, whose model-labelled reads outline the lesions roughly, and no liver."""
    for path in sorted((data / "reads").glob("hcc_*.toml")):
        read = tomllib.loads(path.read_text())
        names = {lesion["label"]: "lesion" if lesion["certain"] else "unsure" for lesion in read["lesions"]}
        yield {
            "case": path.stem,
            "patient": "_".join(path.stem.split("_")[:2]),
            "split": read["split"],
            "modality": "CT",
            "image": str(data / "studies" / path.stem),
            "mask": str(path.with_suffix(".nii.gz")),
            "labels": " ".join(f"{number}={name}" for number, name in (names | READS_MARKS).items()),
            "rough": "yes",
        }


def _training(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    return [row for row in rows if row["split"] == "train"]


def write_manifests(data: Path, out: Path) -> None:
    """Writes a folder under `out` for each model, from the public data sets in `data`."""
    tumours = list(_rows(data / "ct", "image", "label"))
    whole = list(_rows(data / "ct", "whole_image", "whole_label"))
    organs = list(_rows(data / "ct_organs", "image", "label", labels=BTCV_LABELS))
    mr = [
        row
        for phase, mask in CHAOS_MASKS.items()
        for row in _rows(data / "mr", phase, mask, modality="MR", phase=phase, labels=CHAOS_LABELS)
    ]
    with_t2 = [
        row | {"t2": row["image"].replace("in_phase.nii", "t2.nii")} if row["phase"] == "in_phase" else row
        for row in _training(mr)
    ]
    hcc = _training(list(_reads(data)))
    cohorts = {
        "ct-organs/BTCV": _training(tumours + whole) + hcc + organs,
        "ct-lesions/LiTS and CRLM": tumours + _training(organs) + hcc,
        "couinaud/LiTS": tumours,
        "mr-organs/CHAOS": mr + _training(organs),
        "mr-lesions/CHAOS": with_t2 + [row for row in mr if row["split"] != "train"] + _training(tumours) + hcc,
    }
    for name, cohort in cohorts.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        with (out / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS)
            writer.writeheader()
            writer.writerows(cohort)


if __name__ == "__main__":
    write_manifests(*(Path(word).resolve() for word in sys.argv[1:]))
