"""The shipped models, on phantoms that they never saw."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from dicom_node.results.kinds import ResultKind
from dicom_node.results.writer import write_results
from inference.domain.lesion import LesionType
from inference.domain.protocol import Agent, Phase
from inference.domain.study import Modality
from inference.domain.treatment import Basis, Treatment
from inference.lesions.classifiers import consult, loading
from inference.lesions.decision import decide
from inference.models.card import ModelError, read_card, write_card
from inference.models.library import SHIPPED, Library
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import phantom_study
from inference.training.simulation.protocols import FOUR_PHASE
from inference.training.simulation.tissues import Moment
from tests.support.analysed import Scan, all_text, balls, content_items, findings_for, read_result, save_and_read
from tests.support.classifiers import ON_PATIENTS, UNKNOWN, features_of, with_pattern

SEED = 3
SPACING_MM = (5.0, 1.5, 1.5)
LESIONS = ((LesionKind.HCC_WITH_CAPSULE, 38), (LesionKind.HAEMANGIOMA, 30), (LesionKind.CYST, 20))
TYPES = (LesionType.HCC, LesionType.HAEMANGIOMA, LesionType.CYST)


@pytest.fixture(scope="module")
def studies():
    """For each modality, a simulation and its lesions with the features of their true types."""
    found = {}
    for modality, moments in ((Modality.CT, FOUR_PHASE), (Modality.MR, (*FOUR_PHASE, Moment(Phase.T2)))):
        simulation = phantom_study(
            SEED, modality, moments=moments, agent=Agent.EXTRACELLULAR, lesions=LESIONS, spacing_mm=SPACING_MM
        )
        found[modality] = (
            simulation,
            [with_pattern(x, kind) for x, kind in zip(features_of(simulation), TYPES, strict=True)],
        )
    return found


def ask(simulation, lesions, site=None, facts=UNKNOWN, **changes):
    advice, cards = consult(lesions, replace(simulation.aligned, **changes), simulation.anatomy, facts, Library(site))
    return tuple(decide(*each, facts) for each in zip(lesions, advice, strict=True)), cards


def verdicts(lesions):
    return [opinion.verdict for lesion in lesions for opinion in lesion.opinions]


def without(simulation, *phases):
    return tuple(volume for volume in simulation.aligned.volumes if volume.call.phase not in phases)


@pytest.mark.parametrize(("modality", "on_the_cyst"), [(Modality.CT, "abstained"), (Modality.MR, "agreed")])
def test_they_agree_with_textbook_lesions_and_show_no_probabilities(studies, modality, on_the_cyst):
    lesions, (card,) = ask(*studies[modality])
    assert verdicts(lesions) == ["agreed", "agreed", on_the_cyst]
    assert tuple(lesion.type for lesion in lesions) == TYPES
    assert card.name == f"{modality.lower()}-lesion-type" and card.trained_on.endswith("simulation")
    assert not card.validated_on_patients and not any(lesion.opinions[0].probabilities for lesion in lesions)


def test_three_phases_are_enough_on_ct(studies):
    simulation, lesions = studies[Modality.CT]
    assert verdicts(ask(simulation, lesions[:2], volumes=without(simulation, Phase.DELAYED))[0]) == ["agreed"] * 2


@pytest.mark.parametrize("modality", Modality)
def test_a_wrong_pattern_is_withheld(studies, modality):
    simulation, lesions = studies[modality]
    (lesion,), _ = ask(simulation, [with_pattern(lesions[1], "hcc")])
    assert (lesion.type, lesion.opinions[0].verdict) == ("indeterminate", "disagreed")


@pytest.mark.parametrize("modality", Modality)
def test_they_abstain_on_images_unlike_their_training_data(studies, modality):
    simulation, lesions = studies[modality]
    factor = 3 if modality is Modality.CT else 1 + 2 * (simulation.anatomy.lesions > 0)  # not the series' scale
    volumes = tuple(
        replace(volume, values=volume.values * factor) if volume.call.phase is Phase.PRECONTRAST else volume
        for volume in simulation.aligned.volumes
    )
    (lesion,), _ = ask(simulation, lesions[:1], volumes=volumes)
    assert lesion.type == "hcc" and "unlike" in lesion.opinions[0].detail


def test_outside_the_scope_nothing_is_loaded_and_nothing_changes(studies, monkeypatch):
    monkeypatch.setattr(loading, "type_classifier", lambda *_: pytest.fail("a model was loaded"))
    (ct, (hcc, *_)), (mr, (on_mr, *_)) = studies.values()

    def sized(length_mm):
        size = replace(hcc.lesion.size, long_axis=replace(hcc.lesion.size.long_axis, length_mm=length_mm))
        return replace(hcc, lesion=replace(hcc.lesion, size=size))

    for simulation, lesion, changes, reason in [
        (ct, hcc, {"volumes": without(ct, Phase.ARTERIAL)}, "arterial phase"),
        (ct, hcc, {"volumes": tuple(replace(volume, fits=False) for volume in ct.aligned.volumes)}, "phase"),
        (ct, replace(hcc, lesion=replace(hcc.lesion, treatment=Treatment(Basis.PRESUMED))), {}, "untreated"),
        (ct, sized(151), {}, "over"),
        (ct, sized(4), {}, "under"),
        (mr, on_mr, {"volumes": without(mr, Phase.T2)}, "T2"),
        (mr, on_mr, {"agent": Agent.GADOXETATE}, "extracellular"),
        (mr, on_mr, {"agent": Agent.UNKNOWN}, "extracellular"),
    ]:
        (after,), _ = ask(simulation, [lesion], **changes)
        assert after.opinions[0].verdict == "abstained" and reason in after.opinions[0].detail
        assert replace(after, opinions=()) == decide(lesion, (), UNKNOWN)
    assert ask(ct, []) == ((), ())


def test_importing_it_loads_no_heavy_library():
    code = "import sys, inference.lesions.classifiers; print({'torch', 'monai', 'sklearn'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"


@pytest.mark.parametrize("modality", Modality)
def test_a_model_validated_on_patients_decides_in_the_report_with_its_probabilities(studies, modality, tmp_path):
    name = f"{modality.lower()}-lesion-type"
    folder = shutil.copytree(SHIPPED / name, tmp_path / name)
    write_card(folder, read_card(folder).model_copy(update={"validation": ON_PATIENTS}))
    simulation, lesions = studies[modality]
    (lesion,), cards = ask(simulation, [with_pattern(lesions[0], "indeterminate")], tmp_path)
    assert (lesion.type, lesion.opinions[0].verdict) == ("hcc", "decided")
    assert sum(dict(lesion.opinions[0].probabilities).values()) == pytest.approx(1)

    source, out = save_and_read(Scan().instances(balls(1)), tmp_path / "_study"), tmp_path / "_results"
    out.mkdir()
    findings = findings_for(source, {"type": lesion.type, "opinions": lesion.opinions}, models=cards)
    results = write_results(findings, source, out, "identity", ())
    coded = content_items(read_result(results, ResultKind.MEASUREMENTS), "Probability")
    assert [float(item.MeasuredValueSequence[0].NumericValue) for item in coded] == pytest.approx(
        [chance for _, chance in lesion.opinions[0].probabilities], abs=0.01
    )
    assert f"{name} gave the answer" in all_text(read_result(results, ResultKind.TEXT))


@pytest.mark.parametrize("fault", ["weights", "card", "misplaced", "crash"])
def test_a_broken_model_abstains_and_the_log_says_why(studies, fault, tmp_path, monkeypatch, caplog):
    folder = shutil.copytree(SHIPPED / "mr-lesion-type", tmp_path / "mr-lesion-type")
    if fault == "crash":
        monkeypatch.setattr(loading, "type_classifier", lambda _: 1 / 0)
    elif fault == "misplaced":
        shutil.copy(SHIPPED / "ct-lesion-type" / "card.json", folder)
    else:
        (folder / ("card.json" if fault == "card" else "models/forest.skops")).write_bytes(b"")
    lesions, cards = ask(*studies[Modality.MR], tmp_path)
    assert (tuple(lesion.type for lesion in lesions), verdicts(lesions), cards) == (TYPES, ["abstained"] * 3, ())
    assert "cannot be loaded or run" in lesions[0].opinions[0].detail
    assert "mr-lesion-type failed" in caplog.text
    assert ("mr-lesion-type" in [card.name for card in Library(tmp_path).working_cards()]) == (fault == "crash")


def test_a_broken_model_that_the_analysis_needs_is_an_error(tmp_path):
    (tmp_path / "ct-lesions").mkdir()
    with pytest.raises(ModelError, match="cannot be read"):
        Library(tmp_path).working_cards()


def test_the_mr_classifier_abstains_on_passes_that_are_scaled_apart(studies):
    simulation, lesions = studies[Modality.MR]

    def on_philips(volume):
        source = volume.call.volume
        stated = replace(source.acquisition, manufacturer="Philips", series_instance_uid=volume.call.phase)
        return replace(volume, call=replace(volume.call, volume=replace(source, acquisition=stated)))

    (lesion,), _ = ask(simulation, lesions[:1], volumes=tuple(map(on_philips, simulation.aligned.volumes)))
    assert lesion.opinions[0].verdict == "abstained" and "one scale" in lesion.opinions[0].detail
