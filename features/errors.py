"""The one error that users are meant to see."""


class InputError(Exception):
    """Something the user supplied cannot be used. The message is one line that names the file and the cause."""
