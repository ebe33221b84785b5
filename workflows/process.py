"""What each of our processes sets first: no library reports home or prints advice, and imports are quick."""

import gc
import io
import os
import sys

NO_TELEMETRY = {
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def prepare_process() -> None:
    os.environ.update(NO_TELEMETRY)
    # Importing torch, Ray and MLflow makes millions of objects that stay. At Python's default of 700, looking through
    # them for garbage takes three tenths of the time of the imports.
    gc.set_threshold(100_000)


def allow_any_text() -> None:
    """In an ASCII locale Python can neither name nor print "é". Only a new start changes that, for its children too."""
    if sys.getfilesystemencoding() == "ascii":
        os.environ["PYTHONUTF8"] = "1"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # Other locales lack some characters too.
