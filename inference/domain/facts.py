"""What is known about the patient apart from the images. None always means unknown."""

from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any, NamedTuple

from inference.domain.treatment import RecordedTreatment


class FactError(ValueError):
    """A clinical fact that cannot be right or cannot be understood."""


class Laboratory(NamedTuple):
    """A laboratory test, with its unit and the range of plausible results."""

    name: str
    unit: str
    lowest: float
    highest: float


# The limits hold every value seen in patients, and catch the usual other units: µkat/L for the enzymes (60 times
# smaller), and platelets per µL (1000 times larger).
LABORATORY = {
    "ast_u_per_l": Laboratory("AST", "U/L", 3, 30_000),
    "alt_u_per_l": Laboratory("ALT", "U/L", 3, 30_000),
    "platelets_1e9_per_l": Laboratory("platelets", "10^9/L", 1, 2_500),
}


@dataclass(frozen=True)
class LabValue:
    """A laboratory result and its date."""

    value: float
    taken: date


@dataclass(frozen=True)
class ClinicalFacts:
    """The patient's risks, history and laboratory results."""

    hcc_risk: bool | None = None
    cirrhosis: bool | None = None
    hepatitis_b: bool | None = None
    steatosis: bool | None = None
    primary_tumour: bool | None = None
    """A known malignancy outside the liver."""
    treated: bool | None = None
    """A liver lesion has been treated, without a word on which, how or when."""
    vascular_disorder: bool | None = None
    """Budd-Chiari syndrome, cardiac congestion, hereditary telangiectasia or congenital fibrosis."""
    ast_u_per_l: LabValue | None = None
    alt_u_per_l: LabValue | None = None
    platelets_1e9_per_l: LabValue | None = None
    treatments: tuple[RecordedTreatment, ...] | None = None

    def __post_init__(self) -> None:
        for key, test in LABORATORY.items():
            result = getattr(self, key)
            if result and not test.lowest <= result.value <= test.highest:
                raise FactError(
                    f"{test.name} must be in {test.unit}, from {test.lowest} to {test.highest}; "
                    f"{result.value:g} looks like another unit"
                )

    @property
    def prone_to_hcc(self) -> bool | None:
        """Whether the liver is one in which HCC grows.

        Lacking cirrhosis and hepatitis B settles nothing: an earlier HCC counts too.
        """
        if self.vascular_disorder or (self.hcc_risk is None and (self.cirrhosis or self.hepatitis_b)):
            return True
        return self.hcc_risk

    @property
    def at_risk(self) -> bool | None:
        """Whether LI-RADS applies. A vascular disorder grows benign nodules that look like HCC, and so excludes it."""
        return False if self.vascular_disorder else self.prone_to_hcc

    @property
    def any_treatment(self) -> bool | None:
        """Whether the liver's lesions have been treated in any way."""
        return True if self.treatments else self.treated

    def as_of(self, day: date | None) -> "ClinicalFacts":
        """Without the treatments from that day on, which a study of that day does not show. The rest are sorted."""
        done = {each for each in self.treatments or () if day is None or each.day < day}
        return replace(self, treatments=tuple(sorted(done, key=lambda each: (each.day, str(each)))) or None)

    def without_lesion_numbers(self) -> "ClinicalFacts":
        """For a study whose lesions are not numbered as in the earlier reports."""
        return replace(self, treatments=self.treatments and tuple(replace(t, lesion=None) for t in self.treatments))

    def known(self) -> dict[str, Any]:
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}

    def overruled_by(self, other: "ClinicalFacts") -> "ClinicalFacts":
        """These facts, with whatever the other ones know in their place."""
        return replace(self, **other.known())
