"""How a model abstains."""


class OutOfScopeError(Exception):
    """Why a model has nothing to say about a lesion or a study, as the end of a sentence."""
