from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.domain.card import Card, Scope
from inference.domain.evidence import LesionFeatures
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Caliper, Category, Feature, Lesion, LesionType, PhaseValue, Size, Verdict
from inference.domain.protocol import Phase
from inference.lesions.classifiers.verdicts import check_category, check_type, weigh_features, weigh_type
from inference.lesions.decision import decide
from inference.models.scope import OutOfScopeError
from tests.support.classifiers import MAJOR, ON_PATIENTS, TYPICAL, UNKNOWN, WASHOUT, with_pattern

CLASSES = ("hcc", "metastasis", "benign", "abscess")
SECOND_READER = Card(name="typer", version="1", description="", trained_on="simulation", scope=Scope(classes=CLASSES))
VALIDATED = SECOND_READER.model_copy(update={"validation": ON_PATIENTS})
AT_RISK = ClinicalFacts(hcc_risk=True)


def lesion(kind, *others):
    caliper = Caliper((0, 0, 0), (25, 0, 0), 25)
    values = tuple(PhaseValue(phase, None, 100, 100) for phase in (Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED))
    return with_pattern(LesionFeatures(Lesion(1, Size((0, 0, 0), 8, caliper, caliper)), values, ()), kind, *others)


def typed(measured, card, chances):
    kind = decide(measured, (), AT_RISK).type
    return decide(measured, [weigh_type(kind, measured.present, card, chances)], AT_RISK)


def read(measured, card, chances):
    advice = weigh_features(measured.size_mm, measured.present, card, dict(zip(MAJOR, chances, strict=True)), 24)
    return decide(measured, [advice], AT_RISK)


@pytest.mark.parametrize(
    ("card", "measured", "chances", "verdict", "kind"),
    [
        (SECOND_READER, lesion("hcc"), (0.6, 0.3, 0.1, 0), "agreed", "hcc"),
        (SECOND_READER, lesion("haemangioma"), (0, 0.1, 0.9, 0), "agreed", "haemangioma"),
        (SECOND_READER, lesion("hcc"), (0.01, 0.95, 0.04, 0), "disagreed", "indeterminate"),
        (SECOND_READER, lesion("hcc"), (0.1, 0.9, 0, 0), "abstained", "hcc"),
        (SECOND_READER, lesion("hcc"), (0, 0.6, 0.4, 0), "abstained", "hcc"),
        (SECOND_READER, lesion("hcc"), (0.4, 0.3, 0.3, 0), "abstained", "hcc"),
        (VALIDATED, lesion("hcc"), (0.6, 0.3, 0.1, 0), "agreed", "hcc"),
        (VALIDATED, lesion("indeterminate"), (0.1, 0.7, 0.1, 0.1), "decided", "metastasis"),
        (VALIDATED, lesion("haemangioma"), (0.7, 0.1, 0.2, 0), "decided", "hcc"),
        (VALIDATED, lesion("indeterminate"), (0.02, 0.03, 0.95, 0), "decided", "benign"),
        (VALIDATED, lesion("indeterminate", Feature.RIM_APHE), (0, 0.05, 0, 0.95), "decided", "abscess"),
        (VALIDATED, lesion("indeterminate"), (0.2, 0, 0.8, 0), "abstained", "indeterminate"),
        (VALIDATED, lesion("indeterminate", WASHOUT), (0, 0, 1, 0), "disagreed", "indeterminate"),
        (VALIDATED, lesion("hcc"), (0, 0, 1, 0), "disagreed", "indeterminate"),
    ],
)
def test_types(card, measured, chances, verdict, kind):
    weighed = typed(measured, card, dict(zip(CLASSES, chances, strict=True)))
    assert (weighed.opinions[0].verdict, weighed.type) == (verdict, kind)
    assert sorted(dict(weighed.opinions[0].probabilities).values()) == (sorted(chances) if card is VALIDATED else [])


@given(st.sampled_from(LesionType), st.sampled_from(list(TYPICAL)), st.lists(st.floats(0, 8), min_size=4, max_size=4))
def test_a_second_reader_never_gives_a_type_or_a_number_and_an_abstention_changes_nothing(kind, pattern, logits):
    chances = dict(zip(CLASSES, np.exp(logits) / np.exp(logits).sum(), strict=True))
    advice, unadvised = weigh_type(kind, set(), SECOND_READER, chances), decide(lesion(pattern), (), UNKNOWN)
    opinion, weighed = advice.opinion, decide(lesion(pattern), [advice], UNKNOWN)
    assert advice.type in (None, LesionType.INDETERMINATE) and unadvised.type == pattern
    assert weighed.type in (pattern, LesionType.INDETERMINATE) and weighed.grade.category is unadvised.grade.category
    assert not opinion.probabilities and not any(map(str.isdigit, opinion.detail))
    assert opinion.verdict is Verdict.DISAGREED or replace(weighed, opinions=()) == unadvised


@pytest.mark.parametrize(
    ("card", "measured", "reason"),
    [
        (VALIDATED, lesion("cyst"), "not among its classes"),
        (VALIDATED, lesion("indeterminate", Feature.WATER_ATTENUATION), "may be a cyst"),
        (VALIDATED, lesion("indeterminate", Feature.LIPIODOL), "untreated"),
        (SECOND_READER, lesion("indeterminate"), "no measured type"),
    ],
)
def test_lesions_that_are_not_put_to_the_model(card, measured, reason):
    with pytest.raises(OutOfScopeError, match=reason):
        check_type(decide(measured, (), AT_RISK).type, measured.present, card)


@pytest.mark.parametrize("category", [None, Category.LR_1, Category.M, Category.NC])
def test_the_feature_networks_leave_other_categories_alone(category):
    card = VALIDATED.model_copy(update={"scope": Scope(classes=("LR-3", "LR-4", "LR-5"))})
    check_category(Category.LR_5, card)
    with pytest.raises(OutOfScopeError):
        check_category(category, card)


@pytest.mark.parametrize(
    ("card", "chances", "verdict", "kind", "category"),
    [
        (VALIDATED, (0.9, 0.8, 0.1), "agreed", "hcc", "LR-5"),
        (VALIDATED, (0.9, 0.2, 0.1), "decided", "indeterminate", "LR-4"),
        (VALIDATED, (0.9, 0.2, 0.7), "decided", "hcc", "LR-5"),
        (SECOND_READER, (0.9, 0.2, 0.7), "agreed", "hcc", "LR-5"),
        (SECOND_READER, (0.9, 0.2, 0.1), "abstained", "hcc", "LR-5"),
        (SECOND_READER, (0.9, 0.01, 0.1), "disagreed", "indeterminate", "LR-5"),
    ],
)
def test_features(card, chances, verdict, kind, category):
    measured = lesion("hcc")
    weighed = read(measured, card, chances)
    assert (weighed.opinions[0].verdict, weighed.type, weighed.grade.category) == (verdict, kind, category)
    assert bool(weighed.opinions[0].probabilities) is (card is VALIDATED)
    if card is VALIDATED:
        assert [each.present for each in weighed.observations] == [chance > 0.5 for chance in chances]
    else:
        assert weighed.observations == measured.observations


@pytest.mark.parametrize(("chances", "kept"), [((0.1, 0.9, 0.1), True), ((0.9, 0.9, 0.1), False)])
def test_a_warning_of_an_early_arterial_phase_stays_until_aphe_is_seen(chances, kept):
    measured = replace(lesion("indeterminate"), may_miss_aphe=True)
    ruled, warning = decide(measured, (), AT_RISK).grade.reasons
    reasons = read(measured, VALIDATED, chances).grade.reasons
    assert "early" in warning and (warning in reasons) is kept and ruled not in reasons


def test_a_feature_that_a_classifier_does_not_see_makes_no_lesion_benign():
    weighed = read(lesion("haemangioma", WASHOUT), VALIDATED, (0.1, 0.1, 0.1))
    assert (weighed.type, weighed.grade.category) == (LesionType.INDETERMINATE, Category.LR_3)


def test_no_classifier_makes_a_cyst_of_what_is_not_fluid_throughout():
    card = VALIDATED.model_copy(update={"scope": Scope(classes=("cyst", "hcc"))})
    partly_solid = typed(lesion("indeterminate", Feature.WATER_ATTENUATION), card, {"cyst": 0.99, "hcc": 0.01})
    assert (partly_solid.type, partly_solid.opinions[0].verdict) == ("indeterminate", "abstained")
