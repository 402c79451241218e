"""What MONAI's own tools need in a bundle: the metadata, and a workflow that runs the network over a folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from inference.domain.card import Card
from inference.domain.structures import Structure
from inference.models.channels import Output, VeinOutput
from inference.models.names import STAGES, Stage
from inference.models.preprocessing import Preprocessing

SCHEMA = "https://github.com/Project-MONAI/MONAI-extra-test-data/releases/download/0.8.1/meta_schema_20240725.json"
IGNITE_VERSION = "0.4.11"


@dataclass(frozen=True)
class Interface:
    """What a network takes and gives, and the parts of its workflow that follow from that."""

    modality: str
    channels: Sequence[str]
    shape: Sequence[int | str]
    outputs: Sequence[str]
    output_shape: Sequence[int | str]
    """Empty for a classifier."""
    workflow: dict[str, Any]


def segmentation_interface(name: str, inputs: Preprocessing, output_count: int) -> Interface:
    """Its workflow turns each NIfTI scan into the network's own label map, without the stages that follow it."""
    stage, modality = STAGES[name]
    outputs = {
        Stage.ORGANS: [each.name.lower() for each in Structure],
        Stage.LESIONS: [each.name.lower() for each in (*Output, *VeinOutput)],
        Stage.SEGMENTS: ["background", *(f"segment_{number}" for number in range(1, 9))],
    }[stage][:output_count]
    classes = min(output_count, len(Output)) if stage is Stage.LESIONS else output_count
    enlarged = f"torch.nn.functional.interpolate(x[None, :{classes}], scale_factor=(1, 2, 2), mode='trilinear')[0]"
    own = "inference.detection.bundle_input.NetworkInputd"
    workflow = {
        "phase": "portal",
        "datalist": "$sorted(glob.glob(@dataset_dir + '/*.nii*'))",
        "preprocessing": _compose(
            "image",
            {"_target_": "LoadImaged", "ensure_channel_first": True},
            {"_target_": "Orientationd", "axcodes": "SPL", "labels": None},
            {"_target_": "Spacingd", "pixdim": "@liver_node_inputs::spacing_mm"},
            {"_target_": own, "inputs": "@liver_node_inputs", "modality": modality, "phase": "@phase"},
            {"_target_": "DivisiblePadd", "k": list(inputs.size_multiples), "mode": "edge"},
        ),
        "postprocessing": _compose(
            "pred",
            {"_target_": "Lambdad", "func": f"$lambda x: {enlarged}"},
            {"_target_": "AsDiscreted", "argmax": True},
            {"_target_": "Invertd", "transform": "@preprocessing", "orig_keys": "image"},
            {"_target_": "SaveImaged", "output_dir": "@output_dir", "output_postfix": "seg", "output_dtype": "uint8"},
        ),
        "handlers": [],
    }
    channels = ["reference", *(f"{phase} {what}" for phase in inputs.phases for what in ("contrast", "was scanned"))]
    z, y, x = inputs.size_multiples
    shape, halved = [f"{2 * side}*n" for side in (z, y, x)], [f"{2 * z}*n", f"{y}*n", f"{x}*n"]
    return Interface(modality, channels, shape, outputs, halved, workflow)


def classifier_interface(card: Card, phases: Sequence[str], shape: Sequence[int], outputs: Sequence[str]) -> Interface:
    """Its workflow writes a table of logits for a folder of prepared crops, one NumPy file for each lesion."""
    saver = {"_target_": "ClassificationSaver", "output_dir": "@output_dir"}
    saver["batch_transform"] = "$lambda batch: [each['image'].meta for each in batch]"
    saver["output_transform"] = "$monai.handlers.from_engine('pred')"
    workflow = {
        "datalist": "$sorted(glob.glob(@dataset_dir + '/*.npy'))",
        "preprocessing": _compose("image", {"_target_": "LoadImaged"}),
        "postprocessing": _compose("pred", {"_target_": "EnsureTyped"}),
        "handlers": [saver],
    }
    return Interface(card.scope.modality or "n/a", phases, shape, outputs, (), workflow)


def inference_config(config: dict[str, Any], interface: Interface, weights: str) -> dict[str, Any]:
    """`config`, which is all that the node reads, within a workflow that MONAI can run."""
    data = "$[{'image': path} for path in @datalist]"
    evaluator = {"_target_": "SupervisedEvaluator", "device": "@device", "val_data_loader": "@dataloader"}
    evaluator |= {"network": "@network", "inferer": "@inferer", "postprocessing": "@postprocessing"}
    return {
        **config,
        "imports": ["$import glob"],
        "bundle_root": ".",
        "dataset_dir": ".",
        "output_dir": "output",
        "device": "$torch.device('cuda' if torch.cuda.is_available() else 'cpu')",
        "network": "$@network_def.to(@device)",
        **interface.workflow,
        "dataset": {"_target_": "Dataset", "data": data, "transform": "@preprocessing"},
        "dataloader": {"_target_": "DataLoader", "dataset": "@dataset"},
        "inferer": {"_target_": "SimpleInferer"},
        "evaluator": evaluator | {"val_handlers": "@handlers"},
        "run": [
            f"$@network.load_state_dict(torch.load(@bundle_root + '/{weights}', weights_only=True))",
            "$@evaluator.run()",
        ],
    }


def training_config(config: dict[str, Any]) -> dict[str, Any]:
    """Only the network, which `monai.bundle.load` looks for in this file unless it is told otherwise."""
    return {"note": "`liver-node train` does the training.", "network_def": config["network_def"]}


def metadata(card: Card, interface: Interface) -> dict[str, Any]:
    """The card's main facts in the form of MONAI's schema."""
    image = _tensor("image", "magnitude", interface.channels, interface.shape) | {"modality": interface.modality}
    kind = "image" if interface.output_shape else "tuples"
    return {
        "schema": SCHEMA,
        "name": card.name,
        "version": card.version,
        "task": "Segmentation" if interface.output_shape else "Classification of liver lesions",
        "description": card.description,
        "authors": "Trained with liver-node",
        "copyright": card.terms,
        "data_source": "; ".join(card.training_data),
        "intended_use": "Research. Not a medical device.",
        "monai_version": version("monai"),
        "pytorch_version": version("torch"),
        "numpy_version": version("numpy"),
        "required_packages_version": {"liver-node": version("liver-node"), "pytorch-ignite": IGNITE_VERSION},
        "network_data_format": {
            "inputs": {"image": image},
            "outputs": {"pred": _tensor(kind, "logits", interface.outputs, interface.output_shape)},
        },
    }


def _compose(key: str, *steps: dict[str, Any]) -> dict[str, Any]:
    return {"_target_": "Compose", "transforms": [step | {"keys": key} for step in steps]}


def _tensor(kind: str, form: str, channels: Sequence[str], shape: Sequence[int | str]) -> dict[str, Any]:
    return {
        "type": kind,
        "format": form,
        "num_channels": len(channels),
        "spatial_shape": list(shape),
        "dtype": "float32",
        "value_range": [],
        "is_patch_data": False,
        "channel_def": {str(number): str(name) for number, name in enumerate(channels)},
    }
