"""Loading a transformers model with all of its weights, or not at all."""

from pathlib import Path
from typing import Any

from features.errors import InputError


def load_pretrained(model_class: Any, folder: Path, **options: Any) -> Any:
    """transformers fills in missing weights at random, with a warning at most. Here that is an error."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    network, report = model_class.from_pretrained(folder, output_loading_info=True, local_files_only=True, **options)
    if report["missing_keys"]:
        raise InputError(f"{folder}: lacks weights of {model_class.__name__}, such as {min(report['missing_keys'])}")
    return network.eval()


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
