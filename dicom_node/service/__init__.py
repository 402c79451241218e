"""The running node: intake, routing, the durable workflow, delivery and retention."""
