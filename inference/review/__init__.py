"""A reader's review: the draft that the console shows, and how a signed one enters an analysis."""
