"""The commands that work on raw data without a study: `check`, `track` and `fetch-pose`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from features.clips import Source, Supplied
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
    recording: Annotated[Path, Argument(help="A video file, a folder of frames, or a file of poses or tracks.")],
    out: Annotated[Path | None, Option(help="The text file to write, in MOTChallenge format.")] = None,
    overlay: Annotated[Path | None, Option(help="An MP4 file to write, with everybody's box and id.")] = None,
    tracks: Annotated[Path | None, Option(help="Show this video's own tracks, as in a table's `tracks`.")] = None,
    poses: Annotated[Path | None, Option(help="Show this video's own poses, as in a table's `poses`.")] = None,
    fps: Annotated[float | None, Option(min=0.01, help="The frame rate, if there is none. By default 30.")] = None,
    detector: Annotated[str | None, Option(help="Another transformers detector, by hub name or folder.")] = None,
    overwrite: Annotated[bool, Option(help="Replace --out and --overlay if they exist.")] = False,
) -> None:
    """Follow everybody, with the ids to use as `people` and `actor`. Inside a study, its settings are used."""
    inputs = [each for each in (recording, tracks, poses) if each]
    if missing := next((each for each in inputs if not each.exists()), None):
        raise InputError(f"{missing} does not exist")
    if not out and not overlay:
        raise InputError("give --out FILE.txt for the tracks, --overlay FILE.mp4 to see them, or both")
    if overlay and (overlay.suffix.lower() != ".mp4" or (out and out.resolve() == overlay.resolve())):
        raise InputError(f"{overlay}: the overlay needs a name of its own that ends in .mp4")
    for output in filter(None, (out, overlay)):
        vacant(output, overwrite, inputs)

    from features.formats.supplied import read_supplied, whole_of
    from features.tracking.settings import TrackSettings
    from features.tracking.tracker import tracked_part, write_boxes, write_tracks
    from workflows.progress import progress
    from workflows.study.study import Study

    study = Study.if_here()
    # Poses that lie beside a video give its ids. But --out alone is asked for boxes to go with them.
    source = _with_people(recording, fps, tracks, poses, beside=bool(overlay) and not detector)
    if source.needs_tracking:
        settings = study.tracking() if study else TrackSettings()
        settings = replace(settings, detector=detector or settings.detector)
        source = tracked_part(replace(source, named_actors=True))
        with progress("Tracking", 1, announced=False) as done:
            people = write_tracks(source, out, settings, done)
    else:
        people = read_supplied(whole_of(source), study.params.own_skeletons if study else ())
        if out:
            write_boxes(people, source, out)
    if overlay:
        from hlstcm.use.overlay import write_overlay

        with progress("Drawing", 1, announced=False) as done:

            def captions(time_s: float) -> list[str]:
                done(min(time_s / (people.times_s[-1] or 1), 1))
                return [f"{time_s:.1f} s"]

            write_overlay(overlay, source if source.video else people, [people], captions)
    supplied = source.tracks or source.poses
    count = f"{len(set(people.ids[people.present].tolist()))} track(s)"
    print(f"{', '.join(map(str, filter(None, (out, overlay))))}: {count}{f' of {supplied.path}' if supplied else ''}")


def _with_people(recording: Path, fps: float | None, tracks: Path | None, poses: Path | None, beside: bool) -> Source:
    """The source that a table's row with this `path`, `tracks` and `poses` has."""
    from features.formats.pose_files import for_video
    from features.formats.recognise import source_for

    source = source_for(recording, fps)
    if not source.video:
        if tracks or poses:
            raise InputError(f"{recording}: --tracks and --poses go with a video, and this is not one")
        return source
    own = for_video(source_for(poses).poses, source.video) if poses else source.poses if beside else None
    if poses and not own:
        raise InputError(f"{poses}: holds no poses")
    return replace(source, poses=own, tracks=Supplied(str(tracks), "mot") if tracks else None)


def fetch_pose(folder: Annotated[Path, Argument(help="Where to put the file.")]) -> None:
    """Save a copy of BlazePose, the default pose model, for machines that cannot download it themselves."""
    from features.weights import fetch_blazepose

    path = fetch_blazepose(folder).absolute()
    print(f"{path}\nUse it with `--set pose.model={path}`, or as pose.model in params.yaml.")
