"""Trains and evaluates the segmentation networks."""
