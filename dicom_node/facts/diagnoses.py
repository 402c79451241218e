"""Clinical facts from coded diagnoses in DICOM headers. A code says yes; the lack of one never says no."""

import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from pydicom import Dataset, Sequence
from pydicom.values import convert_SQ

from inference.domain.facts import ClinicalFacts

# The code sequences of the admitting, principal, primary, secondary and histological diagnoses.
DIAGNOSES = (0x00081084, 0x00081301, 0x00081302, 0x00081303, 0x00081304)
# Those of the reasons for the requested procedure, the performed procedure and the visit.
REASONS = (0x0040100A, 0x00401012, 0x00321067)
REQUEST_ATTRIBUTES = 0x00400275
SCHEMES = {"icd10": r"I10C?|ICD-?10.*", "icd9": r"I9C?|ICD-?9.*", "snomed": r"SCT|SNOMED.?CT"}


@dataclass(frozen=True)
class Codes:
    """Regular expressions for whole codes, without their dots.

    No letter may follow: in Germany one marks a diagnosis as only suspected (V) or as ruled out (A).
    """

    icd10: str
    icd9: str
    snomed: str


CIRRHOSIS = Codes(r"(K703|K717|K74[456])\d*", r"571[25]", r"19943007|420054005")
CHRONIC_HEPATITIS_B = Codes(r"B18[01]\d*", r"070[23][23]", r"61977001")
STEATOSIS = Codes(r"(K700|K7581|K760)\d*", r"571[08]", r"197321007")
HCC = Codes(r"C220", r"", r"109841003|25370001")
# Solid tumours outside the liver, now or earlier, less the skin cancers that hardly ever reach it. An earlier
# tumour of an unnamed digestive organ (Z85.0, Z85.00) may have been the liver's own.
PRIMARY_TUMOUR = Codes(
    r"(?!C22|C44)C([0-6]\d|7[0-5A])\d*|C787|Z85(0[1-46-9]|[1-5])\d*",
    r"(?!155|173)1([4-8]\d|9[0-4])\d*|1977",
    r"94381002|254837009|363349007|363351006|363358000|363406005|363418001",
)
# Budd-Chiari syndrome, cardiac cirrhosis, hereditary telangiectasia and congenital cirrhosis grow benign nodules
# that look like HCC, so LI-RADS excludes cirrhosis from these causes.
EXCLUDED_CAUSE = Codes(r"I820|K761|I780|P7881", r"4530|5730|4480", r"82385007")


def from_headers(headers: Iterable[Dataset]) -> ClinicalFacts:
    diagnoses: set[tuple[str, str]] = set()
    reasons: set[tuple[str, str]] = set()
    for header in headers:
        diagnoses.update(_codes(header, DIAGNOSES))
        for request in (header, *_items(header, REQUEST_ATTRIBUTES)):
            reasons.update(_codes(request, REASONS))
    # A tumour given as the reason for a scan is often only suspected. A chronic disease is why it was booked.
    either = diagnoses | reasons
    return ClinicalFacts(
        hcc_risk=_among(diagnoses, HCC),
        cirrhosis=None if _among(either, EXCLUDED_CAUSE) else _among(either, CIRRHOSIS),
        hepatitis_b=_among(either, CHRONIC_HEPATITIS_B),
        steatosis=_among(either, STEATOSIS),
        primary_tumour=_among(diagnoses, PRIMARY_TUMOUR),
    )


def _among(found: set[tuple[str, str]], codes: Codes) -> bool | None:
    return any(re.fullmatch(getattr(codes, scheme), code) for scheme, code in found) or None


def _codes(header: Dataset, tags: tuple[int, ...]) -> Iterator[tuple[str, str]]:
    for tag in tags:
        for item in _items(header, tag):
            designator = str(item.get("CodingSchemeDesignator") or "").strip().upper()
            code = str(item.get("CodeValue") or "").strip().upper().replace(".", "")
            yield from ((scheme, code) for scheme, name in SCHEMES.items() if code and re.fullmatch(name, designator))


def _items(header: Dataset, tag: int) -> list[Dataset]:
    value = header[tag].value if tag in header else None
    if isinstance(value, bytes):  # in Implicit VR, pydicom does not know a sequence that is newer than its dictionary
        with suppress(EOFError, OSError, ValueError, struct.error):
            value = convert_SQ(value, is_implicit_VR=True, is_little_endian=True)
    return list(value) if isinstance(value, Sequence) else []
