"""Registers the volumes of a study, or of two studies, to each other around the liver, whatever their contrast."""

from inference.registration.pair import Registration, register
from inference.registration.study import align

__all__ = ["Registration", "align", "register"]
