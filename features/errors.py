"""The errors that users are meant to see, and wording that their messages share."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something the user supplied cannot be used. The message is one line that names the file and the cause."""


class NetworkError(InputError):
    """A pretrained network cannot be had or run. No clip is to blame, so all the work stops."""


class DeviceError(NetworkError):
    """A network failed as it ran. After a CUDA error, only a new process can use that GPU."""


def unknown(what: str, name: object, known: Iterable[str], prefix: str = "") -> str:
    """The message for a name that is not among `known`, with the nearest one that is."""
    known = list(known)
    nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0.5)
    hint = f'did you mean "{prefix}{nearest[0]}"?' if nearest else f"choose from {', '.join(known)}"
    return f'unknown {what} "{prefix}{name}"; {hint}'


def first_line(error: Exception) -> str:
    """Of a library's error, whose message may run to pages."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
