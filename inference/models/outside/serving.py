"""Which outside model serves a stage of a study, and how it is shown the study."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.outside import BundleRun, OnnxRun, Run
from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.domain.words import listed
from inference.imaging.grid import Grid
from inference.imaging.resampling import resample
from inference.models.card import ModelError, NothingFoundError
from inference.models.library import Library, Model
from inference.models.names import STAGES, Stage
from inference.models.outside.labeller import Labeller, LabelMap, affine_of, grid_of
from inference.models.outside.meanings import IGNORED, LIVER, check_card

NAMES = {place: name for name, place in STAGES.items()}
SQUARE_COSINE = 1e-4


def installed(stage: Stage, modality: Modality, library: Library) -> Model | None:
    """The outside model of a stage, if the site has one."""
    model = library.find(NAMES[stage, modality.value])
    return model if model and model.card.runs else None


def serving(stage: Stage, aligned: AlignedStudy, library: Library) -> Model | None:
    """The outside model of a stage, if the study has its phases. One on trial must not be scored for ours."""
    model = installed(stage, aligned.modality, library)
    if model and (missing := missing_phases(model, aligned)):
        if model == library.on_trial:
            raise ModelError(f"{title(model)} needs the {listed(missing)} phase, which a case of the cohort lacks.")
        return None
    return model


def missing_phases(model: Model, aligned: AlignedStudy) -> list[Phase]:
    """Those that the model reads, and of which the study has no usable pass."""
    return [phase for phase in runs_of(model).phases if aligned.best(phase) is None]


def volumes_read(model: Model, aligned: AlignedStudy) -> list[AlignedVolume]:
    """One for each of the model's channels."""
    return list(filter(None, map(aligned.best, runs_of(model).phases))) or [aligned.reference]


def runs_of(model: Model) -> Run:
    """What the card of an outside model says about running it."""
    assert model.card.runs
    return model.card.runs


def title(model: Model) -> str:
    """An outside model as the subject of a sentence."""
    return f"The outside model {model.card.name} ({model.card.version})"


@lru_cache(maxsize=len(STAGES))
def load_labeller(model: Model) -> Labeller:
    """The model, ready to run. Each kind's libraries are loaded only where a site has that kind."""
    check_card(model.card)
    if isinstance(runs := runs_of(model), BundleRun | OnnxRun):
        from inference.models.outside import network

        return network.from_bundle(model, runs) if isinstance(runs, BundleRun) else network.from_onnx(model, runs)
    from inference.models.outside.program import ProgramLabeller

    model.verify()
    return ProgramLabeller(runs, model.folder)


def label_study(model: Model, aligned: AlignedStudy) -> LabelMap:
    """Shows the model its phases, registered, as whole slices at the reference's spacing through liver and spleen."""
    whole = aligned.reference.call.volume.grid
    slices = whole.box_covering(aligned.grid)[0]
    return label_volumes(model, volumes_read(model, aligned), whole.crop((slices, slice(None), slice(None))))


def label_volumes(model: Model, volumes: list[AlignedVolume], grid: Grid) -> LabelMap:
    """Runs the model on a part of the reference's grid. Whatever goes wrong is a `ModelError`, never an empty map."""
    labeller, grid = load_labeller(model), _without_tilt(grid)
    channels = np.stack([_on(volume, grid) for volume in volumes]).transpose(0, 3, 2, 1)
    try:
        values, affine = labeller.label(channels, affine_of(grid))
        labels = _whole_numbers(values.T)
    except Exception as error:  # other people's code may raise anything
        raise ModelError(f"{title(model)} failed: {str(error).rstrip('.') or type(error).__name__}.") from error
    found = LabelMap(labels, grid_of(affine, labels.shape), runs_of(model).labels)
    _check_labels(model, found)
    return found


def _on(volume: AlignedVolume, grid: Grid) -> np.ndarray:
    source = volume.call.volume
    outside = float(source.pixels.min())
    return resample(source.pixels, source.grid, grid, outside=outside, transform=volume.transform)


def _without_tilt(grid: Grid) -> Grid:
    """Few readers of NIfTI take the sheared grid of a tilted gantry. This one has the same slices, and is square."""
    normal = np.cross(grid.axes[1], grid.axes[2])
    across = normal * (normal @ grid.steps_mm[0])
    if np.allclose(across, grid.steps_mm[0], atol=SQUARE_COSINE * grid.spacing_mm[0]):
        return grid
    gap_mm = float(np.linalg.norm(across))
    x, y, z = (across / gap_mm).tolist()
    square = replace(grid, spacing_mm=(gap_mm, *grid.spacing_mm[1:]), axes=((x, y, z), *grid.axes[1:]))
    ends = square.to_index(grid.to_patient([(0, 0, 0), (grid.shape[0] - 1, 0, 0)])) * (0, 1, 1)
    shape = np.add(grid.shape, np.ceil(np.ptp(ends, axis=0))).astype(int)
    return replace(square, shape=tuple(shape.tolist()), origin_mm=square.point(ends.min(0)))


def _whole_numbers(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        labels = np.ascontiguousarray(values, np.uint16)
    if not np.array_equal(labels, values):
        raise ValueError("its label map holds values that are not whole numbers from 0 up")
    return labels


def _check_labels(model: Model, found: LabelMap) -> None:
    """A label map that does not say what its card expects must not pass for a liver without lesions."""
    values = np.unique(found.values[found.values > 0]).tolist()
    unlisted = [str(value) for value in values if value not in found.meanings]
    if unlisted and STAGES[model.card.name][0] is Stage.LESIONS:
        raise ModelError(
            f"{title(model)} gave the label {listed(unlisted[:5])}, which its card does not list. "
            f"List it there, as {IGNORED} if it is no lesion."
        )
    if found.knows(LIVER) and LIVER not in map(found.meanings.get, values):
        raise NothingFoundError(f"{title(model)} found no liver.")
