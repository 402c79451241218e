"""Cohorts, simulation, trainers and evaluation. The pipeline never imports this package."""
