"""The values that the stages pass on."""
