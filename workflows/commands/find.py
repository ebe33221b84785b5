"""The command that searches recordings without a model: `find`."""

import json
import os
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from features.errors import InputError
from workflows.commands.terminal import print_table
from workflows.commands.use import AsJson, Overwrite


def find(
    arguments: Annotated[
        list[str],
        Argument(metavar="TEXT INPUT", help="Some words in English, in quotes; then videos, or folders of them."),
    ],
    like: Annotated[
        list[str] | None,
        Option(metavar="CLIP", help="Search by this example; TEXT may then be left out. Repeat it for several."),
    ] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="How many moments to give.")] = 20,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also write .csv, .eaf (ELAN), .boris or .tsv (BORIS).")
    ] = None,
    overwrite: Overwrite = False,
    fps: Annotated[float | None, Option(min=0.01, help="For videos that carry no frame rate. By default 30.")] = None,
    encoder: Annotated[str | None, Option(help="An X-CLIP, CLIP or SigLIP model, by hub name or folder.")] = None,
) -> None:
    """Find the moments most like some words, or like an example clip. Needs no model and no labels."""
    from features.annotations.annotation import Annotation
    from features.annotations.writing import check_output, write_annotations
    from hlstcm.search import moments
    from workflows.progress import progress

    text, inputs = _text_and_inputs(arguments, bool(like))
    errors: list[InputError] = []
    if out:
        check_output(out, [*moments.recordings_in(inputs, fps, lambda _: None)], overwrite)
    with progress("Searching", 1, announced=False) as done:
        found = moments.find(
            text, inputs, like=like or (), top=top, encoder=encoder, fps=fps, on_progress=done, on_error=errors.append
        )
    if as_json:
        print(json.dumps([asdict(each) for each in found], indent=1))
    elif found:
        rows = [(each.input, f"{each.start_s:.2f}", f"{each.end_s:.2f}", each.label, each.score) for each in found]
        print_table([("input", "start_s", "end_s", "label", "score"), *rows])
    elif not errors:
        print("no moments: the videos are blank")
    if out and found:
        events = [
            Annotation(Path(each.input), each.start_s, each.end_s, each.label, score=each.score) for each in found
        ]
        # Recordings without a moment are left out: listed, they would read back as holding no events.
        for file in write_annotations(out, events, [], overwrite, fps):
            print(f"wrote {file}", file=sys.stderr)
    if errors:
        raise InputError("\n".join(map(str, errors)))


def _text_and_inputs(arguments: list[str], has_example: bool) -> tuple[str | None, list[str]]:
    """A path that is mistyped, or given without any words, must not be searched for as words."""
    first, *rest = arguments
    looks_like_path = re.search(r"^[\w.~-]*/\S*$|\.[A-Za-z]\w{1,3}$", first)
    if has_example and (not rest or looks_like_path or os.path.exists(first)):  # noqa: PTH110  (Path refuses long words.)
        return None, arguments
    if not rest or (looks_like_path and os.path.exists(first)):  # noqa: PTH110
        raise InputError('give the words first and then the videos, as in: hlstcm find "people hugging" videos/')
    return first, rest
