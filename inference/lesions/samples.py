"""A lesion's values in each volume, against nearby liver, and how large a difference is more than noise."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.protocol import Agent, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.statistics import median, smoothed, spread
from inference.lesions.zones import LesionZones

# The smallest difference from liver that a reader sees in a liver window, however quiet the scan.
VISIBLE_HU = 10.0
VISIBLE_SHARE_OF_SIGNAL = 0.10
# Standard deviations of noise. Chance then marks under 1% of a lesion, and a part needs 10%.
BEYOND_NOISE = 2.5
LEAST_COVERAGE = 0.7
LEAST_LIVER_VOXELS = 20
PROFILE_STEP_MM = 1.5
WASHOUT_PHASES = (Phase.PORTAL, Phase.DELAYED)


def share(where: np.ndarray, zone: np.ndarray) -> float:
    """The fraction of a zone in which something holds."""
    return int(np.count_nonzero(where & zone)) / max(int(np.count_nonzero(zone)), 1)


@dataclass(frozen=True, eq=False)
class Sample:
    """One lesion in one volume. Hounsfield units on CT, the scanner's signal on MR."""

    volume: AlignedVolume
    zones: LesionZones
    is_ct: bool
    values: np.ndarray
    smooth: np.ndarray
    """Averaged over a few millimetres, as the eye does, without what lies outside the liver."""
    liver: float
    noise: float
    """Of one voxel of nearby liver."""
    smooth_noise: float
    smoothed_ml: float
    complete: bool
    """The volume reaches all of the lesion."""

    @property
    def phase(self) -> Phase:
        return self.volume.call.phase

    @property
    def slice_mm(self) -> float:
        return max(self.volume.call.volume.grid.spacing_mm)

    @property
    def resolves(self) -> bool:
        """Slices thicker than half the lesion mix liver into all of it."""
        return self.zones.long_axis_mm >= 2 * self.slice_mm

    @cached_property
    def excess(self) -> np.ndarray:
        return self.smooth - self.liver

    @cached_property
    def fine_excess(self) -> np.ndarray:
        """Averaged within the slice and over about 3 mm, which keeps a bright nodule apart from a dark centre."""
        return smoothed(self.values, self.zones.tissue, np.array([0, 1, 1]) / self.zones.spacing_mm) - self.liver

    @cached_property
    def lesion(self) -> float:
        return median(self.values[self.zones.interior])

    @cached_property
    def core(self) -> float:
        return median(self.values[self.zones.core])

    @property
    def visible(self) -> float:
        return VISIBLE_HU if self.is_ct else VISIBLE_SHARE_OF_SIGNAL * abs(self.liver)

    @property
    def limit(self) -> float:
        """The least difference that counts in `smooth`."""
        return max(self.visible, BEYOND_NOISE * self.smooth_noise)

    def error(self, voxels: np.ndarray | float) -> np.ndarray:
        """The noise that is left in the mean of so many neighbouring voxels."""
        spots = np.maximum(voxels, 1) * self.zones.voxel_ml / self.smoothed_ml
        return np.asarray(np.minimum(self.noise, self.smooth_noise / np.sqrt(spots)))

    def limit_in(self, zone: np.ndarray, visibility: float = 1.0) -> float:
        """The least difference that counts in the average of a zone."""
        return max(visibility * self.visible, BEYOND_NOISE * float(self.error(int(zone.sum()))))

    def profiles(self, outer_mm: float, inner_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """Difference from liver and its noise, for each sector and each layer between two depths. NaN if empty."""
        zones = self.zones
        step_mm = max(PROFILE_STEP_MM, float(zones.spacing_mm[1]))
        layers = int((inner_mm - outer_mm) / step_mm) + 1
        used = zones.tissue & (zones.sector >= 0) & (zones.depth_mm >= outer_mm) & (zones.depth_mm < inner_mm)
        used &= np.isfinite(self.values)
        cell = zones.sector[used].astype(int) * layers + ((zones.depth_mm[used] - outer_mm) / step_mm).astype(int)
        cells = (int(zones.sector.max()) + 1) * layers
        counts = np.bincount(cell, minlength=cells).reshape(-1, layers)
        sums = np.bincount(cell, self.values[used] - self.liver, cells).reshape(-1, layers)
        means = np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
        return means, self.error(counts)

    def scaled(self, factor: float) -> "Sample":
        """The same sample with every signal multiplied."""
        signals = ("values", "smooth", "liver", "noise", "smooth_noise")
        return replace(self, **{name: factor * getattr(self, name) for name in signals})

    def steps(self, value: float) -> float:
        """A value against liver, rounded as it is printed: in whole HU, or on MR in whole percent."""
        difference = np.round(value) - np.round(self.liver) if self.is_ct else np.round(100 * (value / self.liver - 1))
        return float(difference) + 0.0

    def least_steps(self, zone: np.ndarray) -> float:
        """As `limit_in`, in the unit of `steps`."""
        return float(np.round(self.limit_in(zone) * (1 if self.is_ct else 100 / self.liver)))

    @property
    def unit(self) -> str:
        """What follows a number of `steps`."""
        return " HU" if self.is_ct else "%"

    def amount(self, value: float) -> str:
        return f"{value:.0f} HU" if self.is_ct else f"{value:.0f}"

    def contrast(self, excess: float) -> str:
        """A difference from liver, in words that also hold on MR, whose signal has no unit."""
        return f"{excess:+.0f} HU" if self.is_ct else f"{excess / self.liver:+.0%}"


def take_sample(volume: AlignedVolume, zones: LesionZones, modality: Modality) -> Sample | None:
    """The lesion in one volume. None where that misses too much of it, or has no liver to compare it with."""
    values = zones.cut(volume.values)
    known = np.isfinite(values)
    nearby, coverage = zones.liver & known, share(known, zones.mask)
    if coverage < LEAST_COVERAGE or nearby.sum() < LEAST_LIVER_VOXELS:
        return None
    sigma_mm = float(np.clip(zones.long_axis_mm / 12, 1.0, 2.5))
    smooth = smoothed(values, zones.tissue, sigma_mm / zones.spacing_mm)

    # Vessels, ducts and lesions that were not outlined stand out from the parenchyma, and are left out.
    around, raw = smooth[nearby], values[nearby]
    uneven = spread(around)
    parenchyma = raw[np.abs(around - median(around)) <= 2 * uneven]
    # Slow changes across the liver, from perfusion or a coil, hide less from the eye than noise does.
    apart = max(1, round(4 * sigma_mm / zones.spacing_mm[1]))
    smooth_noise = float(np.fmax(np.fmin(_local_noise(smooth, nearby, apart), uneven), uneven / 2))
    liver, is_ct = median(parenchyma), modality is Modality.CT
    if not (is_ct or liver > 0):
        return None
    smoothed_ml = float(np.maximum(2 * np.sqrt(np.pi) * sigma_mm, zones.spacing_mm).prod()) / 1000
    return Sample(
        volume, zones, is_ct, values, smooth, liver, spread(parenchyma), smooth_noise, smoothed_ml, coverage > 0.98
    )


def _local_noise(values: np.ndarray, zone: np.ndarray, apart: int) -> float:
    """From pairs of voxels in one slice that are too far apart to share their noise."""
    rows = (values[:, apart:] - values[:, :-apart])[zone[:, apart:] & zone[:, :-apart]]
    columns = (values[..., apart:] - values[..., :-apart])[zone[..., apart:] & zone[..., :-apart]]
    return spread(np.concatenate([rows, columns])) / np.sqrt(2)


class Samples:
    """Every volume that shows the lesion. Passes are in order of time."""

    def __init__(self, zones: LesionZones, aligned: AlignedStudy, anatomy: Anatomy) -> None:
        self.zones, self.agent, self.is_ct = zones, aligned.agent, aligned.modality is Modality.CT
        self.reference, self._aligned, self._anatomy = aligned.reference, aligned, anatomy
        taken = (take_sample(volume, zones, aligned.modality) for volume in aligned.volumes if volume.fits)
        self.all = [sample for sample in taken if sample]

    def of(self, *phases: Phase) -> list[Sample]:
        return [sample for sample in self.all if sample.phase in phases]

    def best(self, phase: Phase) -> Sample | None:
        passes, best = self.of(phase), self._aligned.best(phase)
        return next((sample for sample in passes if sample.volume is best), passes[-1] if passes else None)

    @property
    def venous(self) -> list[Sample]:
        """The passes that can show washout."""
        return self.of(*self.venous_phases)

    @property
    def venous_phases(self) -> tuple[Phase, ...]:
        """After the portal phase gadoxetate darkens anything that is not liver, and an unknown agent may be that."""
        return (Phase.PORTAL,) if self.agent is Agent.GADOXETATE or self.agent_is_unknown else WASHOUT_PHASES

    @property
    def agent_is_unknown(self) -> bool:
        return not self.is_ct and self.agent not in (Agent.GADOXETATE, Agent.EXTRACELLULAR)

    @property
    def late(self) -> list[Sample]:
        return self.of(Phase.PORTAL, Phase.DELAYED, Phase.TRANSITIONAL)

    def scale_conflict(self, *samples: Sample) -> str | None:
        """Why the values of these samples, in order of time, cannot be compared with each other. None if they can."""
        return self._aligned.scale_conflict(*(sample.volume for sample in samples))

    def on_scale_of(self, earlier: Sample, later: Sample) -> Sample:
        """An earlier sample, fit to be compared with a later one.

        Where their scales differ, its liver is made as bright as the later one's. That overstates what was there
        before, so it can prove that a lesion enhances, and never that it does not.
        """
        return earlier.scaled(later.liver / earlier.liver) if self.scale_conflict(earlier, later) else earlier

    def baseline(self, enhanced: Sample) -> Sample | None:
        """The precontrast sample `on_scale_of` an enhanced one."""
        before = self.best(Phase.PRECONTRAST)
        return before and self.on_scale_of(before, enhanced)

    def missing(self, *phases: Phase) -> str:
        """Why there is no sample of these phases."""
        names = " or ".join(_NAMES.get(phase, f"{phase} phase") for phase in phases)
        volumes = [volume for volume in self._aligned.volumes if volume.call.phase in phases]
        if not volumes:
            return f"no {names}"
        if not any(volume.fits for volume in volumes):
            return f"the {names} could not be registered"
        return f"the {names} does not cover the lesion and nearby liver"

    def organ(self, structure: Structure, sample: Sample, percentile: float = 50) -> float | None:
        values = sample.volume.values[self._anatomy.sampled_voxels(structure)]
        values = values[np.isfinite(values)]
        return float(np.percentile(values, percentile)) if values.size >= 10 else None

    def blood(self, sample: Sample) -> float | None:
        # Registration follows the liver, so part of the aorta's outline may lie beside it in this volume.
        return self.organ(Structure.AORTA, sample, 70)


_NAMES = {
    Phase.T2: "T2 series",
    Phase.DWI: "diffusion series",
    Phase.ADC: "ADC map",
    Phase.IN_PHASE: "in-phase series",
    Phase.OPPOSED_PHASE: "opposed-phase series",
}
