"""Loading a transformers model with all of its weights, or not at all."""

from pathlib import Path
from typing import Any

from features.errors import InputError


def load_pretrained(model_class: Any, folder: Path, **options: Any) -> Any:
    """transformers fills in missing weights at random, with a warning at most. Here that is an error."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    network, report = model_class.from_pretrained(
        folder, output_loading_info=True, local_files_only=True, trust_remote_code=False, **options
    )
    if report["missing_keys"]:
        raise InputError(f"{folder}: lacks weights of {type(network).__name__}, such as {min(report['missing_keys'])}")
    return network.eval()
