"""Each sign takes the samples of one lesion and says present, absent or not assessable, with its numbers."""
