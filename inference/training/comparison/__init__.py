"""Compares a candidate model with the installed one, on the same patients."""
