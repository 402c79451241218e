"""How the node talks to other systems, and who may connect."""
