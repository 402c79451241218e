"""Reads the main veins: whether each is open, what fills it if not, and how near each lesion lies."""

from inference.veins.read import read_veins

__all__ = ["read_veins"]
