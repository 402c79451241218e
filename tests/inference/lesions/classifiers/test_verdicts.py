from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.domain.card import Card, Scope
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Caliper, Feature, Grade, Lesion, LesionType, Observation, Size, Verdict
from inference.lesions.classifiers.verdicts import check_grade, check_type, weigh_features, weigh_type
from inference.lesions.lirads.category import categorise
from inference.models.scope import OutOfScopeError
from tests.support.classifiers import ON_PATIENTS

CLASSES = ("hcc", "metastasis", "benign", "abscess")
MAJOR = APHE, WASHOUT, CAPSULE = Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE
SECOND_READER = Card(name="typer", version="1", description="", trained_on="simulation", scope=Scope(classes=CLASSES))
VALIDATED = SECOND_READER.model_copy(update={"validation": ON_PATIENTS})
AT_RISK = ClinicalFacts(hcc_risk=True)


def lesion(kind, *present, category="LR-5"):
    caliper = Caliper((0, 0, 0), (25, 0, 0), 25)
    observations = tuple(Observation.of(each, each in present, "20 HU") for each in dict.fromkeys((*MAJOR, *present)))
    size, grade = Size((0, 0, 0), 8, caliper, caliper), Grade(category, False, ())
    return Lesion(1, size, observations=observations, type=LesionType(kind), grade=grade)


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
    weighed = weigh_type(measured, card, dict(zip(CLASSES, chances, strict=True)))
    assert (weighed.opinions[0].verdict, weighed.type) == (verdict, kind)
    assert sorted(dict(weighed.opinions[0].probabilities).values()) == (sorted(chances) if card is VALIDATED else [])


@given(st.sampled_from(LesionType), st.lists(st.floats(0, 8), min_size=4, max_size=4))
def test_a_second_reader_never_gives_a_type_or_a_number_and_an_abstention_changes_nothing(kind, logits):
    chances = dict(zip(CLASSES, np.exp(logits) / np.exp(logits).sum(), strict=True))
    weighed = weigh_type(lesion(kind), SECOND_READER, chances)
    (opinion,) = weighed.opinions
    assert weighed.type in (kind, LesionType.INDETERMINATE) and weighed.grade.category == "LR-5"
    assert not opinion.probabilities and not any(map(str.isdigit, opinion.detail))
    assert opinion.verdict is Verdict.DISAGREED or replace(weighed, opinions=()) == lesion(kind)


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
        check_type(measured, card)


@pytest.mark.parametrize("category", [None, "LR-1", "LR-M", "LR-NC"])
def test_the_feature_networks_leave_other_categories_alone(category):
    card = VALIDATED.model_copy(update={"scope": Scope(classes=("LR-3", "LR-4", "LR-5"))})
    check_grade(lesion("hcc"), card)
    with pytest.raises(OutOfScopeError):
        check_grade(lesion("hcc", category=category), card)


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
    measured = lesion("hcc", APHE, WASHOUT)
    weighed = weigh_features(measured, card, dict(zip(MAJOR, chances, strict=True)), 24, AT_RISK)
    assert (weighed.opinions[0].verdict, weighed.type, weighed.grade.category) == (verdict, kind, category)
    assert bool(weighed.opinions[0].probabilities) is (card is VALIDATED)
    if card is VALIDATED:
        assert [each.present for each in weighed.observations] == [chance > 0.5 for chance in chances]
    else:
        assert weighed.observations == measured.observations


@pytest.mark.parametrize(("chances", "kept"), [((0.1, 0.9, 0.1), True), ((0.9, 0.9, 0.1), False)])
def test_a_warning_of_an_early_arterial_phase_stays_until_aphe_is_seen(chances, kept):
    warning, (ruled,) = "The arterial phase is early.", categorise(25, set()).reasons
    measured = replace(lesion("indeterminate"), grade=Grade("LR-3", False, (ruled, warning)))
    reasons = weigh_features(measured, VALIDATED, dict(zip(MAJOR, chances, strict=True)), 24, AT_RISK).grade.reasons
    assert (warning in reasons) is kept and ruled not in reasons
