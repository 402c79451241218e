"""Serum scores of fibrosis, and its stage from a site's own model."""
