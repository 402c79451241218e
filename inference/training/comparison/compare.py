"""What `liver-node compare` does, for a model of any kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from inference.models.card import ModelError, read_card
from inference.models.library import Model
from inference.training import cards
from inference.training.classifiers.systems import CT, LIRADS, MR
from inference.training.comparison import classifiers, segmentation
from inference.training.comparison.paired import Difference
from inference.training.comparison.patients import Pair
from inference.training.fibrosis.system import FIBROSIS
from inference.training.manifest import read_manifest
from inference.training.progress import Tracker
from inference.training.reader import CohortReader
from inference.training.report import EvaluationReport
from inference.training.segmentation.cohort import list_cases, modality_of
from inference.training.segmentation.trials import SCORED
from inference.training.system import CohortError, System

Scoring = Callable[[Pair, Sequence], list[Difference]]
CLASSIFIERS: dict[str, tuple[System, Scoring]] = {
    CT.name: (CT, classifiers.types),
    MR.name: (MR, classifiers.types),
    LIRADS.name: (LIRADS, classifiers.lirads),
    FIBROSIS.name: (FIBROSIS, classifiers.fibrosis),
}
SERVED_BY = {"ct-veins": "ct-lesions", "mr-couinaud": "couinaud"}
"""The networks that do this work where the site has no outside model for it."""
HEADING = ("Measure", "Installed", "Candidate", "Difference (95% interval)", "Count", "Patients", "The candidate")


@dataclass(frozen=True)
class Comparison:
    """The paired differences of two models, and what must be known to read them."""

    title: str
    differences: Sequence[Difference]
    caveats: Sequence[str]

    @property
    def rows(self) -> list[tuple[object, ...]]:
        """The cells under `HEADING`."""
        return [
            (
                d.measure,
                f"{d.installed:.3f}",
                f"{d.candidate:.3f}",
                f"{d.difference:+.3f}",
                d.count,
                d.patients,
                d.verdict,
            )
            for d in self.differences
        ]


def pair_with(candidate: Path, reader: CohortReader) -> Pair:
    """The model in the folder `candidate`, and the one that it would replace."""
    model = Model(candidate, read_card(candidate))
    name = model.card.name
    if name not in (*SCORED, *CLASSIFIERS):
        raise ModelError(f"{candidate} holds {name}. These can be compared: {', '.join((*SCORED, *CLASSIFIERS))}.")
    installed = reader.library.find(name)
    if installed is None and name in SERVED_BY:
        installed = reader.library.own(SERVED_BY[name])
    if installed is None:
        raise ModelError(f"No {name} is installed to compare with. `liver-node evaluate` scores one model alone.")
    if installed.folder.resolve() == candidate.resolve():
        raise ModelError(f"{candidate} is the installed model. Leave out the models folder to try the shipped one.")
    installed.verify()
    model.verify()
    return Pair(installed, model)


def compare(
    pair: Pair, cohort: Path, page: Path, reader: CohortReader, track: Tracker, *, all_unseen: bool = False
) -> Comparison:
    """Scores both models on the cohort's patients that neither has seen, and writes a page. No card changes."""
    name, trials = pair.candidate.card.name, None
    members: Sequence[cards.Member]
    if recipe := SCORED.get(name):
        cases = [c for c in list_cases(cohort, recipe.task.column, 0) if modality_of(c) in (None, recipe.modality)]
        members, trials = segmentation.run_trials(
            pair, recipe, pair.choose(cases, all_unseen=all_unseen), reader, track
        )
        differences = segmentation.differences(trials)
    else:
        system, score = CLASSIFIERS[name]
        members = _entries(pair, system, cohort, reader, track, all_unseen)
        differences = score(pair, members) if members else []
    if not differences:
        raise CohortError(" ".join([f"No case of {cohort} is left to compare on.", *pair.caveats()]))
    title = f"{name} {pair.candidate.card.version} against the installed {pair.installed.card.version}"
    result = Comparison(title, differences, [*pair.caveats(), *_other_classes(pair), *cards.caveats(members)])
    report = EvaluationReport(title)
    report.text(f"On {cards.counted(cards.patient_count(members), 'patient')} of {cohort.resolve().name}.")
    for caveat in result.caveats:
        report.notice(caveat)
    report.table(HEADING, result.rows, "Each interval comes from resampling patients, and holds for that row alone.")
    if trials:
        segmentation.describe(report, trials)
    report.write(page)
    return result


def _entries(
    pair: Pair, system: System, manifest: Path, reader: CohortReader, track: Tracker, all_unseen: bool
) -> list[cards.Member]:
    cases = pair.choose(read_manifest(manifest, system.columns), all_unseen=all_unseen)
    entries = system.read(cases, classifiers.shared_scope(pair), reader, track).entries if cases else []
    for entry in entries:
        pair.recognise(entry)
    return [entry for entry in entries if pair.is_unseen(entry.case.patient)]


def _other_classes(pair: Pair) -> list[str]:
    old, new = (set(model.card.scope.classes) for model in pair.models.values())
    unshared = ", ".join(sorted(old ^ new))
    return [f"Only one of the models knows {unshared}, so no such lesion is counted."] if unshared else []
