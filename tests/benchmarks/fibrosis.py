"""Measures the fibrosis pipeline. `libraries` needs `pip install mirp`.

OMP_NUM_THREADS=1 python -m tests.benchmarks.fibrosis planted|speed|libraries|fat [../shared/data]
"""

import resource
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from inference.domain.anatomy import Anatomy
from inference.domain.protocol import Phase
from inference.liver.fat import measure_fat
from inference.liver.fibrosis.features import dynamic_features
from inference.liver.fibrosis.model import StageQuestion
from inference.liver.fibrosis.radiomics import BIN_WIDTH, phase_features
from inference.liver.fibrosis.region import PHASES, dynamic_of
from inference.liver.parenchyma import Parenchyma
from inference.training.fibrosis.fitting import RIVALS, fit
from inference.training.metrics import auc
from tests.support import gadoxetate
from tests.support.breathing import mr_organs

MIRP_FAMILIES = {
    "firstorder": ("stat", "ih"),
    "glcm": "cm",
    "glrlm": "rlm",
    "glszm": "szm",
    "gldm": "ngl",
    "ngtdm": "ngt",
}


def planted():
    """Simulated images of 48 training and 32 validation livers."""
    stages = 1 + np.arange(80) % 4
    studies = [dynamic_features(dynamic_of(*gadoxetate.planted(stage, seed))) for seed, stage in enumerate(stages)]

    def validated(question, labels, sources=None):
        fitted = fit(studies[:48], labels[:48] >= question.value, list(map(str, range(48))), 0, sources)
        return auc(labels[48:] >= question.value, fitted.scores(studies[48:]))

    for name, sources in {"dynamic": None, **RIVALS}.items():
        print(name, *(f"{validated(question, stages, sources):.2f}" for question in StageQuestion))
    shuffles = [np.random.default_rng(seed).permutation(stages) for seed in range(4)]
    print("shuffled", *(f"{np.mean([validated(q, labels) for labels in shuffles]):.2f}" for q in StageQuestion))


def speed(data):
    with _timed("five phases"):
        dynamic = _whole_liver(data)
        dynamic_features(dynamic)
    print(f"liver {dynamic.liver.sum() * dynamic.grid.voxel_ml:.0f} mL")


def libraries(data):
    """Pairs each feature with MIRP's nearest of the same family, and prints both names for checking."""
    import mirp

    dynamic = _whole_liver(data)
    values, region = np.nan_to_num(dynamic.phases[0]).astype(float), dynamic.region
    values -= BIN_WIDTH * (values[region].min() // BIN_WIDTH)  # fastrad counts bins from the lowest, and MIRP from 0
    with _timed("fastrad"):
        ours = phase_features(values, region)
    with _timed("MIRP"):
        (table,) = mirp.extract_features(
            image=values,
            mask=region.astype(np.uint8),
            base_feature_families=["statistics", "intensity_histogram", "glcm", "glrlm", "glszm", "ngldm", "ngtdm"],
            base_discretisation_method="fixed_bin_size",
            base_discretisation_bin_width=BIN_WIDTH,
            resegmentation_intensity_range=[0.0, np.nan],
            glcm_spatial_method="3d_average",
            glrlm_spatial_method="3d_average",
        )
    ours["firstorder:kurtosis"] -= 3  # MIRP gives the excess
    ours["firstorder:total_energy"] /= 1000 * dynamic.grid.voxel_ml
    for name, value in ours.items():
        family = [other for other in table if other.startswith(MIRP_FAMILIES[name.split(":")[0]])]
        difference, other = min((abs(table[other][0] / value - 1), other) for other in family)
        print(f"{difference:.0e} {name} {other}")


def fat(data):
    for case in sorted(Path(data, "mr").glob("chaos_*")):
        first, second = mr_organs(case, "in_phase"), mr_organs(case, "opposed_phase")
        images = {Phase.IN_PHASE: first.values, Phase.OPPOSED_PHASE: second.values}
        parenchyma = Parenchyma.of(Anatomy(first.grid, first.labels, np.zeros_like(first.labels)))
        found = measure_fat(gadoxetate.aligned_study(first.grid, images), parenchyma)
        print(case.name, *found.notes or [f"{found.fraction_percent:.1f}%"])


def _whole_liver(data):
    """A real liver and its texture, brightened from phase to phase."""
    scan = mr_organs(Path(data, "mr/chaos_01"), "in_phase")
    images = {phase: scan.values * gain for phase, gain in zip(PHASES, (1, 1.2, 1.6, 1.7, 2), strict=True)}
    anatomy = Anatomy(scan.grid, scan.labels, np.zeros_like(scan.labels))
    return dynamic_of(gadoxetate.aligned_study(scan.grid, images), anatomy)


@contextmanager
def _timed(name):
    start = time.process_time()
    yield
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: {time.process_time() - start:.1f} CPU seconds, peak {peak_gb:.2f} GB")


if __name__ == "__main__":
    {part.__name__: part for part in (planted, speed, libraries, fat)}[sys.argv[1]](*sys.argv[2:])
