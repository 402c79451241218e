"""The CT lesion paper: four groups of lesions from a multiphase convolutional dense network."""
