"""How the demonstration fails."""


class DemoError(Exception):
    """Says why it cannot go on."""
