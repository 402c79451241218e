"""Grids, resampling and masks. Nothing here knows about livers."""
