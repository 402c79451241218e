"""Learned classifiers of lesions, and what they are allowed to say."""

from inference.lesions.classifiers.consultation import consult

__all__ = ["consult"]
