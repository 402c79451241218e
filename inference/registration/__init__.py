"""Lays one volume on another around the liver, whatever their contrast."""

from inference.registration.pair import Registration, register
from inference.registration.study import align

__all__ = ["Registration", "align", "register"]
