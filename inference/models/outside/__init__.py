"""Runs other people's segmentation models. Each kind is a `Labeller`: volumes in, a label map out."""
