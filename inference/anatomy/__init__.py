"""Finds the organs, outlines the liver and spleen, and divides the liver into Couinaud segments."""
