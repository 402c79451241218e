"""Tiny livers whose stage shows only in how much they brighten between the last two phases."""

import numpy as np
import SimpleITK as sitk

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.protocol import Agent, PhaseCall
from inference.domain.structures import Structure
from inference.domain.study import Acquisition, Modality, Study, Volume
from inference.imaging.grid import Grid
from inference.liver.fibrosis.region import PHASES

GRID = Grid((38, 40, 42), (2.0, 2.0, 2.0))


def aligned_study(grid, images, modality=Modality.MR, agent=Agent.GADOXETATE, acquisitions=None):
    """`images` are by phase, and the first is the reference."""
    volumes = []
    for phase, image in images.items():
        values = np.asarray(image, np.float32)
        volume = Volume(modality, grid, values.copy, (acquisitions or {}).get(phase, Acquisition()))
        volumes.append(AlignedVolume(PhaseCall(volume, phase), values))
    return AlignedStudy(grid, modality, agent, volumes[0], tuple(volumes))


def study_of(aligned, **known):
    return Study(tuple(volume.call.volume for volume in aligned.volumes), **known)


def planted(stage, seed):
    """Patients differ far more in their overall enhancement, scale and noise than stages do."""
    rng = np.random.default_rng(seed)
    offsets = np.moveaxis(np.indices(GRID.shape), 0, -1) - np.array(GRID.shape) / 2
    liver = np.linalg.norm(offsets / ((16, 17, 18) * rng.uniform(0.95, 1.0, 3)), axis=-1) < 1
    gain, scale, noise = rng.uniform(1.3, 2.5), rng.uniform(200, 800), rng.uniform(0.03, 0.06)
    curve = 1, (2 + gain) / 3, 0.95 * gain, gain, gain + 0.3 - 0.05 * stage + rng.normal(0, 0.02)
    images = [scale * (np.where(liver, level, 0.4) + rng.normal(0, noise, GRID.shape)) for level in curve]
    anatomy = Anatomy(GRID, liver * np.uint8(Structure.LIVER), np.zeros(GRID.shape, np.uint16))
    return aligned_study(GRID, dict(zip(PHASES, images, strict=True))), anatomy


def write_cohort(folder, training_stages, validation_stages):
    """NIfTI files and their manifest. The laboratory values say nothing about the stage."""
    rng = np.random.default_rng(0)
    lines = [f"case,patient,split,stage,age,ast,alt,platelets,agent,registered,organs,{','.join(PHASES)}"]
    splits = ["train"] * len(training_stages) + ["validation"] * len(validation_stages)
    for number, (split, stage) in enumerate(zip(splits, [*training_stages, *validation_stages], strict=True)):
        aligned, anatomy = planted(stage, number)
        files = [f"{number}_{name}.nii" for name in ("organs", *PHASES)]
        for file, values in zip(files, (anatomy.structures, *(v.values for v in aligned.volumes)), strict=True):
            sitk.WriteImage(GRID.image(values), folder / file)
        laboratory = rng.integers((30, 20, 20, 90), (70, 90, 90, 300))
        lines.append(",".join(map(str, [number, f"p{number}", split, stage, *laboratory, "gadoxetate", "yes", *files])))
    (folder / "cohort.csv").write_text("\n".join(lines))
    return folder / "cohort.csv"
