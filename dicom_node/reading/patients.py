"""Whether two headers name the same patient. The service and the reading of a folder judge it alike."""

from typing import NamedTuple

from pydicom.dataset import Dataset

from dicom_node.reading.attributes import Attributes

KEYWORDS = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex")


class NamedPatient(NamedTuple):
    """A patient as one header names them."""

    patient_id: str
    issuer: str
    name: str
    birth_date: str
    sex: str

    @classmethod
    def of(cls, header: Dataset) -> "NamedPatient":
        return cls(*map(Attributes.of(header).text, KEYWORDS))

    def is_other_than(self, other: "NamedPatient") -> bool:
        """Whether ID, issuer, name, birth date or sex differ. Of all but the ID, an empty value contradicts nothing."""
        if (self.patient_id or self.name) != (other.patient_id or other.name):
            return True
        pairs = zip(self._traits(), other._traits(), strict=True)
        return any(ours and theirs and not ours & theirs for ours, theirs in pairs)

    def _traits(self) -> list[set[str]]:
        """A name may come in several scripts, and its case and separators vary between scanner and workstation."""
        names = {"".join(filter(str.isalnum, script.casefold())) for script in self.name.split("=")}
        birth_date = "".join(filter(str.isdigit, self.birth_date))
        return [values - {""} for values in ({self.issuer}, names, {birth_date}, {self.sex.upper()} - {"U"})]
