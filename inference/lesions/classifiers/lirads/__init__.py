"""The LI-RADS paper: a diameter and three major features from 3D networks."""
