from itertools import product

import numpy as np
import pytest

from inference.domain.lesion import Feature, LesionType
from inference.domain.protocol import Agent, Phase
from inference.domain.study import Modality
from inference.training.simulation.kinds import LesionKind, draw_design, draw_hcc
from inference.training.simulation.protocols import GADOXETATE_FIVE_PHASE, passes_at
from inference.training.simulation.tissues import AORTA, LIVER, PORTAL_VEIN, Moment, ScanConditions
from inference.training.simulation.truth import truth_of

CT = ScanConditions(Modality.CT, Agent.IODINE, 55)
MR = ScanConditions(Modality.MR, Agent.EXTRACELLULAR, 0.8)
GADOXETATE = ScanConditions(Modality.MR, Agent.GADOXETATE, 0.8)
APHE, WASHOUT, CAPSULE = Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE


@pytest.mark.parametrize(
    ("kind", "exam", "type", "present", "absent"),
    [
        (LesionKind.HCC, CT, LesionType.HCC, {APHE, WASHOUT}, {CAPSULE}),
        (LesionKind.HCC_WITH_CAPSULE, CT, LesionType.HCC, {APHE, WASHOUT, CAPSULE}, {Feature.RIM_APHE}),
        (LesionKind.HCC_WITHOUT_WASHOUT, CT, LesionType.HCC, {APHE}, {WASHOUT, CAPSULE}),
        (
            LesionKind.HYPOVASCULAR_METASTASIS,
            MR,
            LesionType.METASTASIS,
            {Feature.RESTRICTED_DIFFUSION},
            {APHE, WASHOUT},
        ),
        (LesionKind.HYPERVASCULAR_METASTASIS, CT, LesionType.METASTASIS, {APHE}, {CAPSULE}),
        (LesionKind.RIM_METASTASIS, CT, LesionType.METASTASIS, {Feature.RIM_APHE}, {APHE}),
        (LesionKind.HAEMANGIOMA, MR, LesionType.HAEMANGIOMA, {Feature.PERIPHERAL_NODULAR_ENHANCEMENT}, {WASHOUT}),
        (LesionKind.CYST, CT, LesionType.CYST, {Feature.NO_ENHANCEMENT, Feature.WATER_ATTENUATION}, {WASHOUT}),
        (LesionKind.CYST, MR, LesionType.CYST, {Feature.MARKED_T2_HYPERINTENSITY}, {Feature.RESTRICTED_DIFFUSION}),
        (LesionKind.FNH, GADOXETATE, LesionType.BENIGN, {APHE}, {WASHOUT, Feature.HEPATOBILIARY_HYPOINTENSITY}),
        (LesionKind.ADENOMA, GADOXETATE, LesionType.ADENOMA, {Feature.HEPATOBILIARY_HYPOINTENSITY}, {CAPSULE}),
        (LesionKind.ABSCESS, MR, LesionType.ABSCESS, {Feature.RESTRICTED_DIFFUSION}, {Feature.NO_ENHANCEMENT}),
    ],
)
def test_textbook_lesions_have_their_textbook_features(kind, exam, type, present, absent):
    rng = np.random.default_rng(0)
    for _ in range(20):
        truth = truth_of(draw_design(rng, kind, 30, conspicuity=1.0), exam)
        assert truth.type is type
        assert present <= truth.features and not absent & truth.features


@pytest.mark.parametrize("wanted", list(product([False, True], repeat=3)))
def test_the_major_features_can_be_chosen_independently(wanted):
    rng = np.random.default_rng(0)
    for _ in range(20):
        design = draw_hcc(rng, 25, aphe=wanted[0], washout=wanted[1], capsule=wanted[2])
        assert tuple(feature in truth_of(design, CT).features for feature in (APHE, WASHOUT, CAPSULE)) == wanted


def test_gadoxetate_leaves_the_veins_and_gathers_in_the_liver():
    moments = passes_at([0, 25, 70, 180, 1200], Agent.GADOXETATE)
    assert [moment.phase for moment in moments] == [moment.phase for moment in GADOXETATE_FIVE_PHASE]
    liver, vein, aorta = (
        np.array([GADOXETATE.value(tissue, moment) for moment in moments]) for tissue in (LIVER, PORTAL_VEIN, AORTA)
    )
    assert (np.diff(liver) > 0).all()
    assert aorta.argmax() == 1
    assert list(vein > liver) == [False, False, True, False, False]


def test_an_extracellular_agent_leaves_the_liver():
    assert MR.value(LIVER, Moment(Phase.DELAYED)) < MR.value(LIVER, Moment(Phase.PORTAL))
