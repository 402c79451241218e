"""How the demonstration fails."""


class DemoError(Exception):
    """The demonstration cannot go on. The text says why."""
