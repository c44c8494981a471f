"""Failures that a user can act on. Each message names the cause and the remedy.

The API maps these to status codes in one place; the CLI prints the message and exits.
"""


class TransrecError(Exception):
    pass


class InvalidInput(TransrecError):
    """A request, file or setting that is malformed or past a limit."""


class NotFound(TransrecError):
    pass


class Conflict(TransrecError):
    """Well formed, but at odds with what is stored."""


class Gone(TransrecError):
    """It existed once, such as the model behind a cursor."""


class Unavailable(TransrecError):
    """The database or the model store cannot answer now. Trying again may work."""


class BrokenModel(TransrecError):
    """Model files that are missing, corrupt or of a newer format."""


class TrainingFailed(TransrecError):
    pass
