"""Follows lesions from one study of a patient to the next."""

from inference.priors.comparison import Compared, compare
from inference.priors.record import write_record

__all__ = ["Compared", "compare", "write_record"]
