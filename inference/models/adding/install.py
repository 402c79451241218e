"""Copies an outside model into a site's models folder, whole or not at all."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from inference.domain.card import Card, Scope
from inference.domain.outside import Run
from inference.domain.words import listed
from inference.models.card import CARD_FILE, ModelError
from inference.models.library import Model, seal
from inference.models.names import STAGES, Stage
from inference.models.outside.meanings import IGNORED, LESION, check_card, may_hide_lesions, meaning_of
from inference.models.outside.serving import load_labeller


@dataclass(frozen=True)
class Source:
    """An outside model where its owner keeps it."""

    title: str
    """Short, since it stands for the version in each report."""
    runs: Run
    files: Mapping[str, Path] = field(default_factory=dict)
    """By the path that each gets within the model's folder."""
    terms: str = ""


def install(source: Source, name: str, models_dir: Path) -> Model:
    """Writes the model under `name`, once it has loaded. Its files are copied, so that the card can vouch for them."""
    stage, modality = STAGES[name]
    card = Card(
        name=name,
        version=source.title,
        description=f"The {stage} on {modality}, from an outside model.",
        trained_on="unknown data",
        terms=source.terms,
        scope=Scope(modality=modality),
        runs=source.runs,
    )
    check_card(card)
    if (models_dir / CARD_FILE).exists():
        raise ModelError(f"{models_dir} is one model. Name the folder that holds it as the models folder.")
    if (folder := models_dir / name).exists():
        raise ModelError(f"{folder} exists. Move it away, or add this model to another folder.")
    models_dir.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".adding-", dir=models_dir) as hidden:  # a running node passes over it
        (staged := Path(hidden, name)).mkdir()
        for path, file in source.files.items():
            (staged / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, staged / path)
        model = seal(staged, card, [staged / path for path in source.files])
        load_labeller(model)
        return Model(staged.rename(folder), model.card)


def files_under(folder: Path, within: str) -> dict[str, Path]:
    """A folder's files, by their paths beneath `within`."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return {f"{within}/{file.relative_to(folder).as_posix()}": file for file in files}


def labels_for(stage: Stage, names: Mapping[int, str], stated: Mapping[int, str]) -> dict[int, str]:
    """What the model's own names for its labels suggest, unless a meaning is stated."""
    suggested = {value: meaning_of(name, stage) for value, name in names.items() if value}
    unclear = [value for value in suggested if value not in stated and may_hide_lesions(names[value])]
    if unclear and stage is Stage.LESIONS:
        labels = listed([f"{value} ({names[value]})" for value in unclear])
        raise ModelError(
            f"Say what the label {labels} means, as in --label {unclear[0]}={LESION} or {unclear[0]}={IGNORED}. "
            "A lesion that was ignored for its name would never be reported."
        )
    return dict(sorted({**suggested, **stated}.items()))


def located(program: str) -> str:
    """A program's full path, since the node may run with another PATH."""
    if not (path := shutil.which(program)):
        raise ModelError(f"The program {program} was not found, or cannot be run. Give its full path.")
    return str(Path(path).absolute())
