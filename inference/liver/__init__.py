"""Assesses the liver itself: volumes, fat, uptake of contrast agent, and fibrosis."""
