"""Decides which lesions a patient's treatments belong to, and gives those their response."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.evidence import LesionFeatures
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Aspect, Category, Feature, Observation, Viability
from inference.domain.treatment import Basis, RecordedTreatment, Response, Treatment, TreatmentKind
from inference.domain.veins import TumourInVein, Veins
from inference.lesions.overruled import own_treatment
from inference.lesions.samples import Samples
from inference.lesions.treated.viability import read_viability
from inference.lesions.zones import LesionZones, find_zones

RADIATION = "the LI-RADS algorithm for treatment response without radiation does not apply after radiation"
WITH_LIPIODOL = (TreatmentKind.CHEMOEMBOLISATION, TreatmentKind.EMBOLISATION)
# These leave no lesion that could be presumed to be the treated one.
NOT_LOCAL = (TreatmentKind.SYSTEMIC, TreatmentKind.RESECTION)
# Two outlines that are closer than this cannot be told from two that touch.
MARGIN_MM = 5.0


@dataclass(frozen=True, eq=False)
class _Candidate:
    features: LesionFeatures
    aligned: AlignedStudy
    anatomy: Anatomy

    @cached_property
    def zones(self) -> LesionZones:
        return find_zones(self.features.lesion, self.anatomy)

    @cached_property
    def viability(self) -> Viability:
        return read_viability(Samples(self.zones, self.aligned, self.anatomy), self.aligned.grid)

    @property
    def is_fluid(self) -> bool:
        return bool(self.features.present & {Feature.WATER_ATTENUATION, Feature.MARKED_T2_HYPERINTENSITY})

    @property
    def is_dead(self) -> bool:
        """As an ablation zone is. A cyst does not enhance either."""
        return not self.is_fluid and self.viability.response is Response.NONVIABLE


def with_treatments(
    measured: Sequence[LesionFeatures], aligned: AlignedStudy, anatomy: Anatomy, facts: ClinicalFacts, veins: Veins
) -> list[LesionFeatures]:
    """The lesions with their treatments, responses and enhancing diameters. `facts` are as of the study's day."""
    candidates = [_Candidate(features, aligned, anatomy) for features in measured]
    unnamed = [each for each in facts.treatments or () if each.lesion is None and each.kind not in NOT_LOCAL]
    embolised = any(each.kind in WITH_LIPIODOL for each in facts.treatments or ()) or any(
        _density(features, facts) is Basis.LIPIODOL for features in measured
    )
    numbers = {features.lesion.number for features in measured}
    known = {x: own_treatment(x.features, _known(x.features, facts, unnamed, embolised, numbers)) for x in candidates}
    # The bare flag says nothing more where the treatments themselves are recorded.
    latest = unnamed[-1] if unnamed else None
    if latest or (facts.treated and not facts.treatments):
        presumed = Treatment(Basis.PRESUMED, *((latest.kind, latest.day) if latest else ()))
        is_placed = any(_accounts_for(presumed, each, treatment) for each, treatment in known.items())
        for each, treatment in known.items():
            # Any lesion may have been irradiated since its own treatment, and enhancement then means something else.
            if treatment is None or treatment.is_doubtful or _is_later_radiation(presumed, treatment):
                known[each] = presumed if _may_be_treated(each, presumed, is_placed) else treatment
    known = {each: own_treatment(each.features, treatment) for each, treatment in known.items()}
    certain = {x.features.lesion.number: own for x, own in known.items() if own and not own.is_doubtful}
    return [
        _finished(each, own_treatment(each.features, treatment or _at_margin(each, certain)), veins)
        for each, treatment in known.items()
    ]


def _at_margin(candidate: _Candidate, treated: dict[int, Treatment]) -> Treatment | None:
    """What first shows at the edge of a treated lesion is judged as part of it, and not by the table."""
    lesion = candidate.features.lesion
    if not treated or lesion.timeline.points or candidate.is_fluid:
        return None
    anatomy, zones = candidate.anatomy, candidate.zones
    near = zones.other_lesions & (zones.depth_mm > -MARGIN_MM)
    adjoining = (
        own for number, own in treated.items() if near.any() and zones.cut(anatomy.lesions == number)[near].any()
    )
    return next((replace(own, basis=Basis.MARGIN) for own in adjoining), None)


def _density(features: LesionFeatures, facts: ClinicalFacts) -> Basis | None:
    """What dense material in a lesion says. Granulomas and metastases calcify, above all under chemotherapy."""
    if Feature.LIPIODOL not in features.present:
        return None
    if any(each.kind in WITH_LIPIODOL for each in facts.treatments or ()):
        return Basis.LIPIODOL
    is_flagged = facts.treated and not facts.treatments
    if facts.prone_to_hcc is False:
        return Basis.DENSE if is_flagged else None
    was_graded = any(point.category for point in features.lesion.timeline.points)  # and so was not dense then
    is_expected = facts.prone_to_hcc and facts.any_treatment is not False
    return Basis.LIPIODOL if is_expected or is_flagged or (was_graded and not facts.primary_tumour) else Basis.DENSE


def _is_corrected(earlier: Treatment, facts: ClinicalFacts, numbers: Set[int]) -> bool:
    """Whether the treatment that a lesion had in the prior study is now recorded for other lesions instead."""
    same = {each.lesion for each in facts.treatments or () if (each.kind, each.day) == (earlier.kind, earlier.day)}
    return bool(same) and same <= numbers


def _known(
    features: LesionFeatures, facts: ClinicalFacts, unnamed: list[RecordedTreatment], embolised: bool, numbers: Set[int]
) -> Treatment | None:
    """The treatment that is recorded for a lesion, that its lipiodol shows, or that it had in the prior study."""
    earlier = features.lesion.treatment
    if named := [each for each in facts.treatments or () if each.lesion == features.lesion.number]:
        return Treatment(Basis.RECORDED, named[-1].kind, named[-1].day)
    if earlier and earlier.basis is Basis.RECORDED:
        verdict = features.lesion.earlier_verdict
        if (verdict and Aspect.TREATMENT in verdict.corrected) or not _is_corrected(earlier, facts, numbers):
            return earlier
        earlier = None
    density = _density(features, facts)
    if density is Basis.LIPIODOL or (embolised and features.has_dense_specks):
        dated = (Treatment(Basis.LIPIODOL, each.kind, each.day) for each in unnamed[::-1] if each.kind in WITH_LIPIODOL)
        inherited = earlier if earlier and earlier.basis is Basis.LIPIODOL else None
        return next(dated, inherited or Treatment(Basis.LIPIODOL, TreatmentKind.CHEMOEMBOLISATION))
    if earlier and not earlier.is_doubtful:
        return earlier
    if density:
        return Treatment(density)
    return earlier if earlier and earlier.basis is Basis.PRESUMED and facts.any_treatment is not False else None


def _is_later_radiation(presumed: Treatment, own: Treatment) -> bool:
    return presumed.is_radiation and not (own.day and presumed.day and own.day >= presumed.day)


def _accounts_for(presumed: Treatment, candidate: _Candidate, own: Treatment | None) -> bool:
    """Whether a lesion shows where a treatment without a lesion's number went."""
    if own and not own.is_doubtful:
        return presumed.kind is None or (own.basis is Basis.LIPIODOL and presumed.kind in WITH_LIPIODOL)
    if own == presumed:  # the prior study placed it
        return True
    return not presumed.is_radiation and candidate.is_dead


def _may_be_treated(candidate: _Candidate, presumed: Treatment, is_placed: bool) -> bool:
    lesion = candidate.features.lesion
    earlier = lesion.timeline.points
    if earlier and earlier[-1].category in (Category.LR_1, Category.LR_2):
        return False
    came_later = lesion.change is not None and lesion.change.prior_long_axis_mm is None
    if presumed.day and earlier and lesion.timeline.appeared:
        came_later = earlier[0].day > presumed.day
    if came_later:
        return candidate.is_dead
    return not is_placed or candidate.is_dead or bool(candidate.features.present & {Feature.NECROSIS, Feature.LIPIODOL})


def _finished(candidate: _Candidate, treatment: Treatment | None, veins: Veins) -> LesionFeatures:
    features = candidate.features
    if treatment is None:
        return replace(features, lesion=replace(features.lesion, treatment=None, enhancing_mm=_untreated_mm(candidate)))
    viability = candidate.viability
    if treatment.is_radiation:
        viability = replace(viability, response=Response.NONEVALUABLE, evidence=RADIATION)
    elif Feature.TUMOUR_IN_VEIN in features.present and viability.response is not Response.VIABLE:
        viability = replace(viability, response=Response.VIABLE, evidence="it continues as enhancing tumour in a vein")
    elif viability.response is Response.NONVIABLE and any(
        each.tumour is TumourInVein.SUSPECTED and features.lesion.number in each.lesions for each in veins.thrombi
    ):
        viability = Viability(Response.EQUIVOCAL, "a thrombus at its margin may be tumour")
    lesion = replace(features.lesion, treatment=treatment, viability=viability, enhancing_mm=viability.enhancing_mm)
    if treatment.basis is Basis.LIPIODOL and features.has_dense_specks and Feature.LIPIODOL not in features.present:
        specks = Observation.of(Feature.LIPIODOL, True, "specks that are dense in every phase")
        observations = tuple(specks if each.feature is Feature.LIPIODOL else each for each in features.observations)
        return replace(features, lesion=lesion, observations=observations)
    return replace(features, lesion=lesion)


def _untreated_mm(candidate: _Candidate) -> int | None:
    """For mRECIST: a lesion with APHE is measured without its necrosis, and so is one that had APHE before."""
    features, earlier = candidate.features, candidate.features.lesion.timeline.points
    has_aphe = Feature.NONRIM_APHE in features.present
    if has_aphe and Feature.NECROSIS not in features.present:
        return features.size_mm
    if has_aphe or (earlier and earlier[-1].enhancing_mm is not None):
        return candidate.viability.enhancing_mm
    return None
