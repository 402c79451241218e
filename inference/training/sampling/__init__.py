"""What the segmentation networks are trained on: patches of scans, redrawn in other phases and with lesions added."""
