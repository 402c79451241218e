"""The MR lesion paper: five types of lesion from designed features and extremely randomised trees."""
