"""What follows from all of a study's lesions together: response, transplant criteria, burden and the next step."""
