"""Holds a bundle to MONAI's own checks."""

import json

import torch
from monai import bundle

FIELDS = ("schema", "version", "monai_version", "pytorch_version", "numpy_version", "task", "description", "authors")
TENSOR = {"type": "string", "format": "string", "num_channels": "integer", "dtype": "string"}
TENSOR |= {"spatial_shape": "array", "value_range": "array", "is_patch_data": "boolean", "channel_def": "object"}


def _having(**parts):
    properties = {name: {"type": part} if isinstance(part, str) else part for name, part in parts.items()}
    return {"type": "object", "properties": properties, "required": list(parts)}


SCHEMA = _having(
    **dict.fromkeys((*FIELDS, "copyright"), "string"),
    required_packages_version="object",
    network_data_format=_having(inputs=_having(image=_having(**TENSOR)), outputs=_having(pred=_having(**TENSOR))),
)
"""What MONAI's schema requires. `verify_metadata` downloads that only if it is given no file."""


def assert_monai_accepts(folder, scratch):
    """Returns the network that `monai.bundle.load` gives."""
    config, meta = (str(folder / "configs" / name) for name in ("inference.json", "metadata.json"))
    (scratch / "schema.json").write_text(json.dumps(SCHEMA))
    bundle.verify_metadata(meta, str(scratch / "schema.json"))
    bundle.verify_net_in_out("network_def", meta, config, "cpu")
    workflow = bundle.ConfigWorkflow(config, workflow_type="inference")
    workflow.initialize()
    assert workflow.check_properties() == []
    network = bundle.load(folder.name, bundle_dir=folder.parent, device="cpu")
    stored = torch.load(folder / "models/model.pt", weights_only=True)
    assert all(torch.equal(weights, stored[name].to(weights)) for name, weights in network.state_dict().items())
    return network.eval()


def run_workflow(folder, data, out):
    config = str(folder / "configs/inference.json")
    bundle.run(config_file=config, bundle_root=str(folder), dataset_dir=str(data), output_dir=str(out))
