"""How the CT classifier reads real HCCs that it never saw, and whether it takes whatever is real for HCC.

    make build/models/ct-lesion-type
    python tests/benchmarks/ct_classifier.py build/ct-lesion-type/cohort.csv build/models/ct-lesion-type WORK

Each half of the training patients with real lesions is left out in turn, and a model with the same settings is trained
into WORK.
The controls are simulated lesions, and plain liver, in the unseen patients' own images.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from dicom_node.reading.cohort import cohort_reader
from inference.lesions.classifiers.ct.classifier import CtClassifier
from inference.lesions.classifiers.verdicts import LIKELY
from inference.models.card import read_card
from inference.models.library import Model
from inference.training import runs
from inference.training.classifiers.systems import CT
from inference.training.manifest import Split, read_manifest
from inference.training.progress import Tracker
from inference.training.settings import CtSettings

QUIET = Tracker(quiet=True)


def answers(model, entries):
    """What the model says of each lesion, beside what the lesion is."""
    classes = model.card.scope.classes
    probabilities, distances = CtClassifier.load(model).predict([entry.sample for entry in entries])
    for entry, chances, distance in zip(entries, probabilities, distances, strict=True):
        if not entry.simulated:
            read = ", ".join(f"{name} {chance:.2f}" for name, chance in zip(classes, chances, strict=True))
            print(f"  {entry.case.name}, {entry.long_axis_mm:.0f} mm: {read}; distance {distance:.2f}", flush=True)
        said = "unlike" if distance > 1 else "unsure" if chances.max() < LIKELY else classes[chances.argmax()]
        yield entry.case.row.text("kind") if entry.simulated else f"real {entry.label}", said


def show(title, pairs):
    counts = defaultdict(Counter)
    for kind, said in pairs:
        counts[kind][said] += 1
    print(title)
    for kind, said in sorted(counts.items()):
        print(f"  {kind:26}{said.total():4}: " + ", ".join(f"{count} {name}" for name, count in said.most_common()))


def patients_with_real_lesions(cohort, split):
    return sorted({one.case.patient for one in cohort.entries if not one.simulated and one.case.split is split})


def out_of_fold(cohort, settings, work):
    training = [entry for entry in cohort.entries if entry.case.split is Split.TRAIN]
    patients = patients_with_real_lesions(cohort, Split.TRAIN)
    for half in (patients[1::2], patients[::2]):
        folder, others = work / "-".join(half), [entry for entry in training if entry.case.patient not in half]
        if not folder.exists():
            runs.train_on(CT, replace(cohort, entries=others), folder, settings, QUIET)
        yield from answers(Model(folder, read_card(folder)), [one for one in training if one.case.patient in half])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("manifest", "model", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--epochs", type=int, help="Train the folds' models for fewer epochs than the model had.")
    args = parser.parse_args()
    model = Model(args.model, read_card(args.model))
    cohort = CT.read(read_manifest(args.manifest), CT.scope, cohort_reader(), QUIET)
    settings = CtSettings(**model.card.details["settings"])
    show("Out of fold", out_of_fold(cohort, replace(settings, epochs=args.epochs or settings.epochs), args.work))
    unseen = patients_with_real_lesions(cohort, Split.VALIDATION)
    show("Validation", answers(model, [entry for entry in cohort.entries if entry.case.patient in unseen]))


if __name__ == "__main__":
    main()
