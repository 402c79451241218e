"""Reviewed studies as labelled cases: how one is kept, and how many become cohorts."""
