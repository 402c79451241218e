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
# A code without its dot, and the marks that may follow it: German ones for certain (G), past (Z) and the side, and
# the dagger and asterisk. Any other letter, as for suspected (V) or ruled out (A), makes it no diagnosis.
CODE = re.compile(r"(C49A\d?|C[47][AB]\d*|[A-Z]?\d+)[-+*†! GZLRB]*")


@dataclass(frozen=True)
class Codes:
    """Codes without their dots. An ICD code or range includes its subdivisions, while SNOMED CT has no ranges."""

    icd10: str = ""
    icd9: str = ""
    snomed: str = ""

    def include(self, scheme: str, code: str) -> bool:
        """Whether a code of this scheme is among them."""
        if scheme == "snomed":
            return code in self.snomed.split()
        ranges = (entry.split("-") for entry in getattr(self, scheme).split())
        return any(ends[0] <= code and code[: len(ends[-1])] <= ends[-1] for ends in ranges)


CIRRHOSIS = Codes("K703 K717 K744-K746", "5712 5715", "19943007 420054005")
CHRONIC_HEPATITIS_B = Codes("B180-B181", "07022-07023 07032-07033", "61977001")
STEATOSIS = Codes("K700 K7581 K760", "5710 5718", "197321007")
HCC = Codes("C220", snomed="109841003 25370001")
LIVER_CANCER = Codes("C22 Z8505", "155 V1007", HCC.snomed)
# Solid tumours outside the liver, now or earlier, less the skin cancers that hardly ever reach it. An earlier
# tumour of an unnamed digestive organ (Z85.0, Z85.00) may have been the liver's own.
PRIMARY_TUMOUR = Codes(
    "C00-C21 C23-C43 C45-C76 C7A-C7B C97 Z8501-Z8504 Z8506-Z8509 Z851-Z855 Z858-Z8581 Z85820-Z85821 Z8583-Z8589",
    "140-154 156-172 174-195 2090-2093 2097 V1001-V1006 V1009 V101-V105 V1081-V1082 V1084-V1089 V1091",
    "254837009 363349007 363351006 363358000 363406005 363418001 372244006 161432005 420120006 443492008",
)
# Metastases, and a cancer of unknown site. They come from outside the liver unless the liver has a cancer of its own.
UNKNOWN_PRIMARY = Codes("C77-C79 C80 Z859", "196-199 V109", "94381002 255052006")
# Budd-Chiari syndrome, cardiac congestion, veno-occlusive disease, hereditary telangiectasia and congenital cirrhosis.
VASCULAR_DISORDER = Codes("I820 K761 K765 I780 P7881", "4530 5730 4480", "82385007")


def from_headers(headers: Iterable[Dataset]) -> ClinicalFacts:
    diagnoses: set[tuple[str, str]] = set()
    reasons: set[tuple[str, str]] = set()
    for header in headers:
        diagnoses.update(_codes(header, DIAGNOSES))
        for request in (header, *_items(header, REQUEST_ATTRIBUTES)):
            reasons.update(_codes(request, REASONS))
    return from_codes(diagnoses, reasons)


def from_codes(diagnosed: Iterable[tuple[str, str]], requested_for: Iterable[tuple[str, str]]) -> ClinicalFacts:
    """The facts in diagnoses and in the reasons for a request, each a coding scheme designator and a code value."""
    diagnoses, reasons = _understood(diagnosed), _understood(requested_for)
    # A tumour given as the reason for a scan is often only suspected. A chronic disease is why it was booked.
    either = diagnoses | reasons
    has_spread = None if _among(diagnoses, LIVER_CANCER) else _among(diagnoses, UNKNOWN_PRIMARY)
    return ClinicalFacts(
        hcc_risk=_among(diagnoses, HCC),
        cirrhosis=_among(either, CIRRHOSIS),
        hepatitis_b=_among(either, CHRONIC_HEPATITIS_B),
        steatosis=_among(either, STEATOSIS),
        primary_tumour=_among(diagnoses, PRIMARY_TUMOUR) or has_spread,
        vascular_disorder=_among(either, VASCULAR_DISORDER),
    )


def _among(found: set[tuple[str, str]], codes: Codes) -> bool | None:
    return any(codes.include(scheme, code) for scheme, code in found) or None


def _codes(header: Dataset, tags: tuple[int, ...]) -> Iterator[tuple[str, str]]:
    for tag in tags:
        for item in _items(header, tag):
            yield str(item.get("CodingSchemeDesignator") or ""), str(item.get("CodeValue") or "")


def _understood(coded: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    return {
        (scheme, code[1])
        for designator, value in coded
        if (code := CODE.fullmatch(value.strip().upper().replace(".", "")))
        for scheme, name in SCHEMES.items()
        if re.fullmatch(name, designator.strip().upper())
    }


def _items(header: Dataset, tag: int) -> list[Dataset]:
    value = header[tag].value if tag in header else None
    if isinstance(value, bytes):  # in Implicit VR, pydicom does not know a sequence that is newer than its dictionary
        with suppress(EOFError, OSError, ValueError, struct.error):
            value = convert_SQ(value, is_implicit_VR=True, is_little_endian=True)
    return list(value) if isinstance(value, Sequence) else []
