"""The demonstration: a phantom study, a small PACS, and the node between them."""
