"""Training and evaluation of the three lesion classifiers."""
