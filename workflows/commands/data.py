"""The commands that work on raw data without a study: `check`, `track` and `fetch-pose`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from features.errors import InputError
from features.outputs import vacant


def check(
    dataset: Annotated[str, Option(help="The dataset's name, such as folder.")],
    data: Annotated[Path, Option(help="Where it is.")],
    poses: Annotated[Path | None, Option(help="A folder of precomputed poses.")] = None,
    folds: Annotated[int | None, Option(help="How many folds to make, or 0 to train without testing.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Read a dataset and report its clips, classes, splits and problems. Inside a study, its settings are used."""
    from rich.console import Console

    from features.datasets.checks import check_dataset
    from features.datasets.table import dataset_named
    from workflows.commands.check_view import check_view
    from workflows.progress import progress
    from workflows.store import plain
    from workflows.study.study import Study

    dataset_named(dataset)
    study = Study.if_here()
    folds = study.params.folds if study and folds is None else folds
    with progress("Reading the clips", 1, announced=False) as done:
        found = check_dataset(dataset, data, poses, study.params.own_skeletons if study else (), done, folds)
    if as_json:
        print(json.dumps(found, default=plain, indent=1))
    else:
        Console(markup=False, highlight=False).print(check_view(found), soft_wrap=True)
    if found.problems:
        raise Exit(1)


def track(
    video: Annotated[Path, Argument(metavar="VIDEO_OR_FRAMES", help="A video file or a folder of frames.")],
    out: Annotated[Path, Option(help="The text file to write.")],
    fps: Annotated[float | None, Option(min=0.01, help="The frame rate of a folder of frames. By default 30.")] = None,
    detector: Annotated[str | None, Option(help="Another transformers detector, by hub name or folder.")] = None,
    overwrite: Annotated[bool, Option(help="Replace --out if it exists.")] = False,
) -> None:
    """Write every person's track, in MOTChallenge text format. Inside a study, its settings are used."""
    if not video.exists():
        raise InputError(f"{video} does not exist")
    vacant(out, overwrite, [video])

    from features.clips import Source
    from features.tracking.settings import TrackSettings
    from features.tracking.tracker import write_tracks
    from workflows.progress import progress
    from workflows.study.study import Study

    study = Study.if_here()
    settings = study.tracking() if study else TrackSettings()
    settings = replace(settings, detector=detector or settings.detector)
    with progress("Tracking", 1, announced=False) as done:
        people = write_tracks(Source(video=str(video), fps=fps), out, settings, done)
    print(f"{out}: {len(set(people.ids[people.present].tolist()))} track(s)")


def fetch_pose(folder: Annotated[Path, Argument(help="Where to put the file.")]) -> None:
    """Save a copy of BlazePose, the default pose model, for machines that cannot download it themselves."""
    from features.weights import fetch_blazepose

    path = fetch_blazepose(folder).absolute()
    print(f"{path}\nUse it with `--set pose.model={path}`, or as pose.model in params.yaml.")
