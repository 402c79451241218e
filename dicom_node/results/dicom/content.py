"""SR content items that both reports use."""

import highdicom as hd
from highdicom.sr import ContentItem, RelationshipTypeValues
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code

from dicom_node.results.dicom.codes import DCM, SCT
from dicom_node.results.identity import PRODUCT
from dicom_node.results.result_set import ResultSet
from dicom_node.results.text.wording import sentence
from dicom_node.results.uids import derived_uid

CONTAINS = RelationshipTypeValues.CONTAINS
MODIFIES = RelationshipTypeValues.HAS_CONCEPT_MOD
QUALIFIES = RelationshipTypeValues.HAS_PROPERTIES
INFERRED_FROM = RelationshipTypeValues.INFERRED_FROM
"""TID 300 allows a number below a number only in this relationship."""
ENGLISH = Code("en", "RFC5646", "English")


def text(name: Code, value: str, relationship: RelationshipTypeValues = CONTAINS) -> ContentItem:
    """DICOM text ends its lines with CR LF."""
    return hd.sr.TextContentItem(name, "\r\n".join(value.splitlines()), relationship)


def coded(name: Code, value: Code, relationship: RelationshipTypeValues = CONTAINS) -> ContentItem:
    """A CODE item."""
    return hd.sr.CodeContentItem(name, value, relationship)


def numeric(name: Code, value: float, unit: Code, relationship: RelationshipTypeValues = CONTAINS) -> ContentItem:
    """A NUM item."""
    return hd.sr.NumContentItem(name, value, unit, relationship_type=relationship)


def parent(item: ContentItem, children: list[ContentItem]) -> ContentItem:
    """The item, with these further children below it."""
    if children:
        item.ContentSequence = hd.sr.ContentSequence([*item.get("ContentSequence", []), *children])
    return item


def modified(item: ContentItem, name: Code, value: Code) -> ContentItem:
    """The item with a coded concept modifier."""
    return parent(item, [coded(name, value, MODIFIES)])


def located(item: ContentItem, site: Code) -> ContentItem:
    """The item with its finding site."""
    return modified(item, SCT.FindingSite, site)


def explained(item: ContentItem, *reasons: str | None) -> ContentItem:
    """The item, with its reasons as a comment if it has any."""
    explanation = " ".join(sentence(reason) for reason in reasons if reason)
    return parent(item, [text(DCM.Comment, explanation, QUALIFIES)] if explanation else [])


def section(name: Code, children: list[ContentItem]) -> ContentItem:
    """A CONTAINER item with its children."""
    return parent(hd.sr.ContainerContentItem(name, is_content_continuous=False, relationship_type=CONTAINS), children)


def language() -> hd.sr.LanguageOfContentItemAndDescendants:
    """The items that say that a report is in English."""
    return hd.sr.LanguageOfContentItemAndDescendants(hd.sr.CodedConcept.from_code(ENGLISH))


def observers(result_set: ResultSet) -> hd.sr.ObservationContext:
    """The items that name this software as the observer, and the reader who has verified the report."""
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=derived_uid(PRODUCT), name=PRODUCT)
    name = result_set.verifier
    person = hd.sr.ObserverContext(DCM.Person, hd.sr.PersonObserverIdentifyingAttributes(name)) if name else None
    return hd.sr.ObservationContext(person, hd.sr.ObserverContext(DCM.Device, device))


def verify(document: Dataset, result_set: ResultSet) -> None:
    """Marks a report as verified, if a reader has signed off these very findings."""
    if result_set.verified:
        observer = Dataset()
        observer.VerifyingObserverName = result_set.verifier
        observer.VerifyingObserverIdentificationCodeSequence = []
        observer.VerifyingOrganization = result_set.institution or "Not stated"
        observer.VerificationDateTime = f"{result_set.verified.at.astimezone(result_set.made.tzinfo):%Y%m%d%H%M%S%z}"
        document.VerificationFlag, document.VerifyingObserverSequence = "VERIFIED", [observer]
