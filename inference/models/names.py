"""The segmentation networks by name. The command line reads this without loading torch."""

DESCRIPTIONS = {
    "ct-organs": "Liver, spleen, aorta, vena cava, portal vein, gallbladder and kidneys on CT, in any phase.",
    "ct-lesions": "The liver's fine outline, its lesions, its veins and their thrombi on CT, from all phases.",
    "couinaud": "Couinaud segments 1 to 8, from the liver's shape and vessels. It learns from CT.",
    "mr-organs": "Liver and spleen on MR of any contrast, with the great vessels as learnt from CT.",
    "mr-lesions": "The liver's fine outline and its lesions on MR, from all sequences together.",
}
