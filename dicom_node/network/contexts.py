"""Which SOP classes and transfer syntaxes the node takes and offers."""

from collections import defaultdict
from collections.abc import Iterable

from pydicom import uid
from pydicom.uid import UID
from pynetdicom import build_context
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import ServiceClass, StorageServiceClass, VerificationServiceClass
from pynetdicom.sop_class import uid_to_service_class

IMAGE_CLASSES = (
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
)
LOSSLESS = (
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.RLELossless,
)
# Not JPEG Extended: our codecs cannot read its 12-bit form, the one that CT and MR use. Refused, it is sent unpacked.
LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
SENT = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)

VERIFICATION = UID("1.2.840.10008.1.1")
FIND, MOVE, GET = (UID(f"1.2.840.10008.5.1.4.1.2.2.{number}") for number in (1, 2, 3))
"""Of the Study Root model."""
COMMITMENT, COMMITMENT_INSTANCE = UID("1.2.840.10008.1.20.1"), UID("1.2.840.10008.1.20.1.1")


def acceptable(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """The contexts to accept: lossless syntaxes first, and else in the sender's order, which spares it a conversion."""
    syntaxes: dict[UID, list[UID]] = defaultdict(list)
    for context in proposed:
        if (sop_class := context.abstract_syntax) and _is_served(sop_class):
            syntaxes[sop_class] += [syntax for syntax in context.transfer_syntax if is_readable(sop_class, syntax)]
    return [
        build_context(sop_class, sorted(dict.fromkeys(each), key=lambda syntax: syntax not in LOSSLESS) or list(SENT))
        for sop_class, each in syntaxes.items()
    ]


def _is_served(sop_class: UID) -> bool:
    service = uid_to_service_class(sop_class)
    unknown_storage = service is ServiceClass and (not sop_class.keyword or "Storage" in sop_class.keyword)
    return unknown_storage or service in (StorageServiceClass, VerificationServiceClass)


def is_readable(sop_class: UID, syntax: UID) -> bool:
    """Whether the node takes this class in this syntax. Of other objects than CT and MR only the header is read."""
    return syntax in LOSSLESS + LOSSY or (sop_class not in IMAGE_CLASSES and syntax in uid.AllTransferSyntaxes)
