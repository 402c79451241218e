"""Follows lesions from one study of a patient to the next."""

from inference.priors.comparison import ComparedLesions, compare, fingerprints
from inference.priors.record import write_record

__all__ = ["ComparedLesions", "compare", "fingerprints", "write_record"]
