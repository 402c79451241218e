"""Measures each lesion's features, and gives it a type and a LI-RADS category."""
