"""Where clinical facts come from: coded diagnoses in the headers, and tables."""
