"""The Segmentation and the two Structured Reports, with their coded concepts."""
