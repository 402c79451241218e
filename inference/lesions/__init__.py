"""Characterises each lesion in three steps: `features` measures, `classifiers` advise, and `decision` decides."""
