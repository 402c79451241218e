"""What a study can show, and how far a search for lesions in it can be trusted."""
