"""Puts radiologists' major features through the LI-RADS table, and prints the share of HCC in each category.

python tests/benchmarks/lirads_readings.py ../shared/data/tables/lirads_readings.csv
"""

import sys
from collections import defaultdict
from pathlib import Path

from inference.domain.lesion import Feature
from inference.lesions.lirads.category import categorise
from inference.training.tables import read_table

COLUMNS = {
    "aphe": Feature.NONRIM_APHE,
    "washout": Feature.NONPERIPHERAL_WASHOUT,
    "capsule": Feature.CAPSULE,
    "threshold_growth": Feature.THRESHOLD_GROWTH,
}

diagnoses = defaultdict(list)
for row in read_table(Path(sys.argv[1]), ["diameter_mm", "hcc", *COLUMNS]):
    present = {feature for column, feature in COLUMNS.items() if row.flag(column)}
    diagnoses[categorise(round(row.number("diameter_mm")), present).category].append(row.flag("hcc"))
for category, is_hcc in sorted(diagnoses.items()):
    print(f"{category}: {sum(is_hcc)} of {len(is_hcc)} readings are HCC ({sum(is_hcc) / len(is_hcc):.0%})")
