"""The coded concepts. What no standard names is in the private scheme, which every SR declares."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from dicom_node.results.identity import MANUFACTURER
from dicom_node.results.text.wording import PHASES, capitalised
from inference.domain.board import OverallResponse, ResponseCriteria
from inference.domain.lesion import Category, Feature, LesionType, Presence
from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.domain.treatment import Response
from inference.domain.veins import TumourInVein

DCM, LN, SCT, UCUM, UMLS = codes.DCM, codes.LN, codes.SCT, codes.UCUM, codes.UMLS

PRIVATE_SCHEME = "99LIVERNODE"
LONGEST_CODE_VALUE = 16
"""A longer one needs Long Code Value, which older viewers do not know."""


def private(value: str, meaning: str) -> Code:
    """A code in the project's private scheme."""
    return Code(value.upper()[:LONGEST_CODE_VALUE], PRIVATE_SCHEME, capitalised(meaning))


def private_scheme() -> CodingSchemeIdentificationItem:
    """The item with which an SR declares the private scheme."""
    return CodingSchemeIdentificationItem(PRIVATE_SCHEME, "liver-node concepts", responsible_organization=MANUFACTURER)


MILLILITRE = Code("ml", "UCUM", "milliliter")
PERCENT = Code("%", "UCUM", "percent")
RATIO = Code("{ratio}", "UCUM", "ratio")
NO_UNITS = Code("1", "UCUM", "no units")
UNITS = {"mL": MILLILITRE, "HU": UCUM.HounsfieldUnit, "%": PERCENT, "": RATIO}

PROCEDURES = {Modality.CT: LN.CTUnspecifiedBodyRegion, Modality.MR: LN.MRIUnspecifiedBodyRegion}
LEVELS = {
    Modality.CT: (DCM.AttenuationCoefficient, UCUM.HounsfieldUnit),
    Modality.MR: (DCM.MRSignalIntensity, UCUM.ArbitraryUnit),
}
COUINAUD = {
    1: SCT.CouinaudHepaticSegmentI,
    2: SCT.CouinaudHepaticSegmentII,
    3: SCT.CouinaudHepaticSegmentIII,
    4: SCT.CouinaudHepaticSegmentIV,
    5: SCT.CouinaudHepaticSegmentV,
    6: SCT.CouinaudHepaticSegmentVI,
    7: SCT.CouinaudHepaticSegmentVII,
    8: SCT.CouinaudHepaticSegmentVIII,
}
PRESENCE = {Presence.PRESENT: SCT.Present, Presence.ABSENT: SCT.Absent, Presence.NOT_ASSESSABLE: SCT.Undetermined}
TYPES = {
    LesionType.HCC: Code("25370001", "SCT", "Hepatocellular carcinoma"),
    LesionType.METASTASIS: SCT.Metastasis,
    LesionType.HAEMANGIOMA: SCT.Hemangioma,
    LesionType.CYST: SCT.Cyst,
    LesionType.ADENOMA: SCT.Adenoma,
    LesionType.ABSCESS: SCT.Abscess,
    LesionType.BENIGN: SCT.Benign,
    LesionType.INDETERMINATE: SCT.Indeterminate,
}
STEATOSIS = Code("197321007", "SCT", "Steatosis of liver")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
LIRADS = Code("RID49823", "RADLEX", "LI-RADS assessment")
TREATED_LESION = Code("RID50574", "RADLEX", "Treated lesion")
TUMOUR_IN_VEIN = {
    TumourInVein.PRESENT: SCT.Present,
    TumourInVein.SUSPECTED: SCT.Suspected,
    TumourInVein.NOT_SEEN: SCT.Absent,
    TumourInVein.NOT_ASSESSABLE: SCT.Undetermined,
}
CRITERIA = {
    ResponseCriteria.RECIST: DCM.RECIST1Point1,
    ResponseCriteria.MRECIST: Code("MRECIST", PRIVATE_SCHEME, "mRECIST"),
}
TARGET_RESPONSES = {
    OverallResponse.COMPLETE: DCM.TargetLesionCompleteResponse,
    OverallResponse.PARTIAL: DCM.TargetLesionPartialResponse,
    OverallResponse.STABLE: DCM.TargetLesionStableDisease,
    OverallResponse.PROGRESSIVE: DCM.TargetLesionProgressiveDisease,
}

LESION_TYPE = private("lesion_type", "lesion type that the images suggest")
NEARBY_LIVER = private("nearby_liver", "median of the nearby liver")
SERIES_ROLE = private("series_role", "phase or sequence")
SECOND_READER = private("second_reader", "opinion of a learned classifier")
PROBABLE_CLASS = private("class", "class")
NEW_LESION = private("new_lesion", "new since the prior study")
PRIOR_LONG_AXIS = private("prior_long_axis", "long axis in the prior study")
DAYS_SINCE_PRIOR = private("days_since_prior", "time since the prior study")
PARTIAL_VOLUME = private("partly_imaged", "only partly imaged")
SEGMENT_VOLUME = private("segment_volume", "volume of a liver segment without lesions")
FIBROSIS_STAGE = private("fibrosis_stage", "fibrosis stage from imaging")
MODEL_SCORE = private("model_score", "score of a model, at even odds")
BAND = private("band", "band")
TREATMENT_KIND = private("treatment_kind", "kind of treatment")
TREATMENT_RESPONSE = private("lr_tr", "LI-RADS treatment response")
ENHANCING_DIAMETER = private("enhancing_axis", "enhancing diameter")
VEIN_DISTANCE = private("vein_distance", "distance to a vein")
ENHANCEMENT = private("enhancement", "enhancement")
EXPANDED_VEIN = private("expanded_vein", "expansion of the vein")
TOUCHED_LESION = private("touched_lesion", "lesion that it touches")
TARGET_SUM = private("target_sum", "sum of the diameters of the liver's target lesions")
LIVER_RESPONSE = private("liver_response", "response in the liver alone")
LESION_FREE_VOLUME = private("lesion_free", "liver volume without lesions")
REMNANT_VOLUME = private("remnant_volume", "volume of the future liver remnant")
REMNANT_SHARE = private("remnant_share", "share of the future liver remnant")
RESECTION = private("resection_name", "resection")
TUMOUR_VOLUME = private("tumour_volume", "volume of the treated or probably malignant lesions")
TUMOUR_SHARE = private("tumour_share", "share of the treated or probably malignant lesions")
LIMITS = private("limits", "limits of the analysis")
OBSERVATION = private("observation", "observation")
VEINS = private("veins", "veins")
BOARD = private("board", "for the tumour board")
ORGANS = private("organs", "liver and spleen")
REVIEW = private("review", "review")
CONFIRMATION = private("confirmation", "confirmation by a reader")
CONFIRMED = private("confirmed", "confirmed")
PARTLY_CONFIRMED = private("partly_confirmed", "partly confirmed")
UNCONFIRMED = private("unconfirmed", "not confirmed")
LIMITATION = private("limitation", "limitation")
NOT_ASSESSED = private("not_assessed", "not assessed")

_CATEGORIES = {
    Category.NC: "RID50798",
    Category.LR_1: "RID49794",
    Category.LR_2: "RID49795",
    Category.LR_3: "RID49796",
    Category.LR_4: "RID49797",
    Category.LR_5: "RID49799",
    Category.M: "RID49803",
    Category.TIV: "RID49802",
}
_FEATURES = {
    Feature.NONRIM_APHE: "RID50588",
    Feature.RIM_APHE: "RID50593",
    Feature.NONPERIPHERAL_WASHOUT: "RID50589",
    Feature.PERIPHERAL_WASHOUT: "RID49817",
    Feature.CAPSULE: "RID50590",
    Feature.THRESHOLD_GROWTH: "RID43350",
    Feature.DELAYED_CENTRAL_ENHANCEMENT: "RID50594",
    Feature.RESTRICTED_DIFFUSION: "RID43349",
    Feature.MILD_T2_HYPERINTENSITY: "RID39468",
    Feature.MARKED_T2_HYPERINTENSITY: "RID50604",
    Feature.TRANSITIONAL_HYPOINTENSITY: "RID50599",
    Feature.HEPATOBILIARY_HYPOINTENSITY: "RID50600",
    Feature.FOLLOWS_BLOOD_POOL: "RID39472",
    Feature.TUMOUR_IN_VEIN: "RID50597",
    Feature.TARGETOID_RESTRICTION: "RID50595",
    Feature.TARGETOID_HEPATOBILIARY: "RID50596",
    Feature.SUBTHRESHOLD_GROWTH: "RID50591",
    Feature.SIZE_STABILITY: "RID50602",
    Feature.SIZE_REDUCTION: "RID50603",
}
_RESPONSES = {
    Response.VIABLE: "RID50803",
    Response.NONVIABLE: "RID50804",
    Response.EQUIVOCAL: "RID50805",
    Response.NONEVALUABLE: "RID50806",
}
_PHASES = {
    Phase.PRECONTRAST: "RID11086",
    Phase.ARTERIAL: "RID11080",
    Phase.PORTAL: "RID11085",
    Phase.DELAYED: "RID39437",
    Phase.TRANSITIONAL: "RID49820",
    Phase.HEPATOBILIARY: "RID49810",
}


def category(which: Category) -> Code:
    """The code of a LI-RADS category."""
    return Code(_CATEGORIES[which], "RADLEX", which)


def response(which: Response) -> Code:
    """The code of a LI-RADS treatment response category."""
    return Code(_RESPONSES[which], "RADLEX", f"LR-TR {which}")


def resection(name: str) -> Code:
    """The code of a standard resection, from its Brisbane name."""
    return private(name.replace(" ", "_"), name)


def feature(which: Feature) -> Code:
    """The code of an imaging feature."""
    return _radlex_or_private(_FEATURES.get(which), which, which.label)


def phase(which: Phase) -> Code:
    """The code of a phase or sequence."""
    return _radlex_or_private(_PHASES.get(which), which, PHASES[which])


def _radlex_or_private(radlex: str | None, name: str, meaning: str) -> Code:
    return Code(radlex, "RADLEX", capitalised(meaning)) if radlex else private(name, meaning)
