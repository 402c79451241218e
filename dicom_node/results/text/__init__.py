"""The report in words, which every form of the results shares."""
