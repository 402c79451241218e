"""A MONAI bundle or an ONNX file as the source of an outside model."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inference.domain.outside import BundleRun, OnnxRun
from inference.domain.protocol import Phase
from inference.models.adding.install import Source, files_under, labels_for
from inference.models.bundle import CONFIG, METADATA, WEIGHTS
from inference.models.card import CARD_FILE, ModelError
from inference.models.names import Stage
from inference.models.outside.onnx import ONNX_FILE, open_onnx

USUAL_PATCH = (96, 96, 96)


def bundle_source(folder: Path, stage: Stage, labels: Mapping[int, str], phases: tuple[Phase, ...]) -> Source:
    """Reads the names of the labels from the bundle's metadata, where it has them."""
    if (folder / CARD_FILE).exists():
        raise ModelError(f"{folder} has a card already. Copy the folder into the models folder.")
    for needed in (CONFIG, WEIGHTS):
        if not (folder / needed).is_file():
            raise ModelError(f"{folder} has no {needed}, which a MONAI bundle needs here.")
    config, metadata = read_json(folder / CONFIG), read_json(folder / METADATA) if (folder / METADATA).exists() else {}
    formats = metadata.get("network_data_format", {})
    check_channels(formats.get("inputs", {}).get("image", {}).get("num_channels"), phases)
    sigmoid = '"sigmoid": true' in json.dumps(config.get("postprocessing"))
    names = formats.get("outputs", {}).get("pred", {}).get("channel_def", {})
    first = int(sigmoid and "background" not in str(names.get("0")).lower())
    named = {int(channel) + first: str(name) for channel, name in names.items() if channel.isdigit()}
    if sigmoid and not first:
        named = {}  # its metadata describes the label map, and not the channels
    runs = BundleRun(labels=labels_for(stage, named, labels), phases=phases, sigmoid=sigmoid)
    title = f"{folder.resolve().name} {metadata.get('version', '')}".strip()
    files = files_under(folder / "configs", "configs") | {WEIGHTS: folder / WEIGHTS}
    return Source(title, runs, files, str(metadata.get("copyright", "")))


def onnx_source(file: Path, phases: tuple[Phase, ...], patch: tuple[int, int, int] | None, **stated: Any) -> Source:
    """Takes the size of the patch from the file, where its input has a fixed one. `stated` are fields of the card."""
    _, channels, *sides = open_onnx(file).get_inputs()[0].shape
    check_channels(channels, phases)
    sizes = [
        side if isinstance(side, int) else chosen for side, chosen in zip(sides, patch or USUAL_PATCH, strict=True)
    ]
    if patch and list(patch) != sizes:
        raise ModelError(f"{file} takes only patches of {' by '.join(map(str, sizes))}. Leave out --patch.")
    return Source(file.name, OnnxRun.model_validate({"phases": phases, "patch": sizes} | stated), {ONNX_FILE: file})


def check_channels(channels: object, phases: tuple[Phase, ...]) -> None:
    """Raises unless there is a phase for each input channel, where their number is known."""
    if isinstance(channels, int) and channels != max(len(phases), 1):
        raise ModelError(f"The model reads {channels} channel{'s' * (channels > 1)}. Give --phase for each, in order.")


def read_json(path: Path) -> dict[str, Any]:
    """One of a model's own JSON files."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"{path} cannot be read: {error}") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} holds no JSON object.")
    return content
