"""Trains and evaluates the fibrosis model on a site's cohort."""
