from io import BytesIO

import pytest
from pydicom import Dataset, dcmread

from dicom_node.facts.diagnoses import from_headers
from inference.domain.facts import ClinicalFacts

HISTORY = ("Z85.820", "Z85.831", "Z85.09", "Z85.060", "Z85.840", "Z85.8")
UNKNOWN_PRIMARY = ("C80.1", "C80", "C78.7", "C79.51", "C7B.02")


def coded(keyword, *codes):
    header, items = Dataset(), [Dataset() for _ in codes]
    for item, (scheme, value) in zip(items, codes, strict=True):
        item.CodingSchemeDesignator, item.CodeValue = scheme, value
    setattr(header, keyword, items)
    return header


@pytest.mark.parametrize(
    ("scheme", "code", "fact"),
    [
        ("I10", "K74.60", "cirrhosis"),
        ("ICD10", "k7030", "cirrhosis"),
        ("I9C", "571.5", "cirrhosis"),
        ("SCT", "19943007", "cirrhosis"),
        ("I10", "B18.1", "hepatitis_b"),
        ("I10", "K76.0", "steatosis"),
        ("I10", "C22.0", "hcc_risk"),
        ("I10", "C18.7", "primary_tumour"),
        ("I10C", "Z85.038", "primary_tumour"),
        ("I9", "153.3", "primary_tumour"),
        *(("I10", code, "primary_tumour") for code in (*HISTORY, *UNKNOWN_PRIMARY, "C49.A2", "C7A.010", "C4A.9")),
        *(("I9C", code, "primary_tumour") for code in ("V10.82", "V10.05", "V10.91", "209.01", "199.1", "172.9")),
        ("SCT", "420120006", "primary_tumour"),
        ("ICD10GM", "C43.9 Z", "primary_tumour"),
        ("ICD10GM", "K74.6G", "cirrhosis"),
        ("I10", "I82.0", "vascular_disorder"),
        ("I10", "K76.5", "vascular_disorder"),
        *(("I10", code, None) for code in ("Z85.828", "Z85.6", "Z85.72", "C83.3", "D3A.00", "I82.1", "K74.3", "K7")),
        *(("I9", code, None) for code in ("V10.07", "V10.83", "209.40", "155.0", "173.3")),
        ("SCT", "4201200061", None),
        ("I10", "K74.0", None),  # fibrosis
        ("I10", "B16.9", None),  # acute hepatitis B
        ("I10", "B18.2", None),  # hepatitis C
        ("I10", "C22.1", None),
        ("I10", "C44.3", None),
        ("I10", "Z85.05", None),
        ("I10", "Z85.0", None),  # of any digestive organ, the liver too
        ("ICD10GM", "K74.6 A", None),  # ruled out
        ("ICD10GM", "C18.9V", None),  # suspected
        ("99LOCAL", "K74.6", None),
        ("I9", "", None),
    ],
)
def test_codes(scheme, code, fact):
    facts = from_headers([Dataset(), coded("AdmittingDiagnosesCodeSequence", (scheme, code))])
    assert facts.known() == ({fact: True} if fact else {})


def test_a_tumour_as_the_reason_for_the_scan_is_only_suspected():
    header = Dataset()
    codes = ("I10", "C22.0"), ("I10", "C18.9"), ("I10", "K76.0")
    header.RequestAttributesSequence = [coded("ReasonForRequestedProcedureCodeSequence", *codes)]
    assert from_headers([header]) == ClinicalFacts(steatosis=True)


def test_a_vascular_disorder_excludes_lirads_whatever_else_says_at_risk():
    codes = ("I10", "K74.6"), ("I10", "I82.0"), ("I10", "B18.1")
    facts = from_headers([coded("AdmittingDiagnosesCodeSequence", *codes)])
    assert facts.at_risk is facts.overruled_by(ClinicalFacts(hcc_risk=True)).at_risk is False
    assert facts.overruled_by(ClinicalFacts(vascular_disorder=False)).at_risk is True


def test_the_metastases_of_a_liver_cancer_are_no_primary_tumour():
    header = coded("AdmittingDiagnosesCodeSequence", ("I10", "C22.0"), ("I10", "C78.0"))
    assert from_headers([header]) == ClinicalFacts(hcc_risk=True)


def test_free_text_and_malformed_sequences_say_nothing():
    header = Dataset()
    header.AdmittingDiagnosesDescription = "no cirrhosis"
    header.add_new(0x00081302, "OB", b"K746")
    assert from_headers([header]) == ClinicalFacts()


def test_recorded_facts_overrule_the_headers_only_where_they_are_known():
    headers = from_headers([coded("AdmittingDiagnosesCodeSequence", ("I10", "K74.6"), ("I10", "K76.0"))])
    facts = headers.overruled_by(ClinicalFacts(cirrhosis=False))
    assert (headers.at_risk, facts.at_risk, facts.steatosis) == (True, None, True)
    assert headers.overruled_by(ClinicalFacts(hcc_risk=False)).at_risk is False


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tag", [0x00081301, 0x00081302, 0x00081303, 0x00081304])
@pytest.mark.parametrize("implicit_vr", [False, True])
def test_the_newer_diagnosis_sequences_in_either_syntax(tag, implicit_vr):
    header, file = Dataset(), BytesIO()
    codes = coded("AdmittingDiagnosesCodeSequence", ("I10", "K74.60"), ("I10", "C18.7"))
    header.add_new(tag, "SQ", codes.AdmittingDiagnosesCodeSequence)
    header.save_as(file, implicit_vr=implicit_vr, little_endian=True)
    facts = from_headers([dcmread(BytesIO(file.getvalue()), force=True)])
    assert (facts.cirrhosis, facts.primary_tumour) == (True, True)
