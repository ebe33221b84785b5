"""The commands that use a saved model: `predict`, `evaluate`, `watch` and `export`."""

import math
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import hlstcm
from features.clips import Source
from features.errors import InputError
from features.outputs import vacant

if TYPE_CHECKING:
    from hlstcm.use.prediction import Prediction
    from hlstcm.use.predictor import Predictor, Read

Model = Annotated[str, Argument(help="A model's folder, or an MLflow URI such as runs:/ID/model.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
OnRay = Annotated[bool, Option("--ray", help="Extract on Ray: the study's cluster, or else this machine.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output files that exist.")]
MinProbability = Annotated[float, Option(min=0, max=1, help="Leave out events that are less likely than this.")]
Fps = Annotated[float | None, Option(min=0.01, help="For clips that carry no frame rate. By default 30.")]
Detector = Annotated[str | None, Option(help="Where the model's detector lies on this machine.")]
Backbone = Annotated[str | None, Option(help="Where the model's backbone lies on this machine.")]
Encoder = Annotated[str | None, Option(help="Where the scene encoder lies on this machine.")]
PoseModel = Annotated[str | None, Option(help="Where the model's pose estimator lies on this machine.")]


def predict(
    model: Model,
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Clips of any kind, or folders of clips.")],
    as_json: AsJson = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    timeline: Annotated[bool, Option("--timeline", help="Find who did what to whom, and when.")] = False,
    summary: Annotated[
        bool, Option("--summary", help="The timeline's counts and durations per pair and label.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the timeline as .csv, .eaf, .boris or .tsv.")
    ] = None,
    least_sure_first: Annotated[bool, Option("--least-sure-first", help="In that order, to be corrected.")] = False,
    min_probability: MinProbability = 0.0,
    overlay: Annotated[Path | None, Option(metavar="FILE.mp4", help="Write a video with people and labels.")] = None,
    fps: Fps = None,
    ray: OnRay = False,
    overwrite: Overwrite = False,
    detector: Detector = None,
    backbone: Backbone = None,
    pose_model: PoseModel = None,
    encoder: Encoder = None,
) -> None:
    """Label clips with a saved model, or find the events in recordings."""
    timeline = timeline or summary
    if out and not timeline:
        raise InputError("--out writes events, and so needs --timeline; for the labels of clips, use --csv")
    if as_json and as_csv:
        raise InputError("choose one of --json and --csv")
    if ray and (timeline or overlay):
        raise InputError("--ray labels whole clips, and goes with neither --timeline nor --overlay")
    from features.formats.recognise import clips_at

    clips = [clip for each in inputs for clip in clips_at(each, fps)]
    if overlay and len(clips) > 1:
        raise InputError(f"--overlay takes one clip, not {len(clips)}")
    if overlay:
        vacant(overlay, overwrite, inputs)
    paths = [Path(clip if isinstance(clip, str) else clip.paths[0]) for _, clip in clips]
    if out:
        from features.annotations.writing import check_output

        if summary and out.suffix.lower() not in (".csv", ".tsv"):
            raise InputError(f"{out}: a summary is a spreadsheet; give a name that ends in .csv or .tsv")
        check_output(out, paths, overwrite)
    predictor = hlstcm.load(model, detector=detector, backbone=backbone, pose_model=pose_model, encoder=encoder)
    from workflows.commands import events, printing

    errors, roles = [], predictor.classifier.knows_roles
    if timeline:
        found = []
        search = partial(
            predictor.timeline, fps=fps, min_probability=min_probability, overlay=overlay, overwrite=overwrite
        )
        for (name, clip), path in zip(clips, paths, strict=True):
            try:
                with _searching(name, clip, fps) as done:
                    found.append(events.Found(name, path, search(clip, on_progress=done)))
            except InputError as error:
                errors.append(error)
        if summary:
            events.give_summary(found, out, as_json, as_csv, roles)
        elif out and found:
            events.write_events(out, found, least_sure_first, overwrite, fps)
        if not summary and (as_json or as_csv or not out):
            events.print_events(events.in_order(found, least_sure_first), as_json, as_csv, roles)
    else:
        if overlay:
            results: list[Prediction | InputError] = [
                predictor.predict(clips[0][1], fps=fps, overlay=overlay, overwrite=overwrite)
            ]
        else:
            with nullcontext() if ray or len(clips) == 1 else _progress("Labelling", 1) as done:
                read = _on_ray(predictor) if ray else None
                results = predictor.predict_many([clip for _, clip in clips], fps=fps, read=read, on_progress=done)
        errors = [each for each in results if isinstance(each, InputError)]
        rows = list(zip([name for name, _ in clips], results, strict=True))
        if least_sure_first:
            rows.sort(key=lambda row: getattr(row[1], "probability", 0) or 0)
        printing.print_labels(rows, predictor.task.classes, as_json, as_csv, roles)
    if errors:
        raise InputError("\n".join(map(str, errors)))


def evaluate(
    model: Model,
    data: Annotated[Path, Option(help="A folder per class, a table like clips.csv, or files of annotations.")],
    dataset: Annotated[str, Option(help="The layout of --data, if it is a published dataset's.")] = "folder",
    timeline: Annotated[bool, Option("--timeline", help="Score the events that it finds in whole recordings.")] = False,
    min_probability: MinProbability = 0.0,
    as_json: AsJson = False,
    ray: OnRay = False,
    detector: Detector = None,
    backbone: Backbone = None,
    pose_model: PoseModel = None,
    encoder: Encoder = None,
) -> None:
    """Score a saved model on other labelled clips or recordings, without training."""
    if not data.exists():
        raise InputError(f"{data}: does not exist")
    if timeline and (ray or dataset not in ("folder", "recordings")):
        raise InputError("--timeline takes a table of events, and goes with neither --ray nor a published --dataset")
    predictor = hlstcm.load(model, detector=detector, backbone=backbone, pose_model=pose_model, encoder=encoder)
    if timeline:
        from workflows.commands.events import print_timeline_evaluation

        with _progress("Searching", 1) as show:
            searched = predictor.evaluate_timeline(data, min_probability=min_probability, on_progress=show)
        print_timeline_evaluation(searched, as_json)
        return
    with nullcontext() if ray else _progress("Labelling", 1) as done:
        evaluation = predictor.evaluate(data, dataset, read=_on_ray(predictor) if ray else None, on_progress=done)
    from workflows.commands.printing import print_evaluation

    print_evaluation(evaluation, as_json)


def watch(
    model: Model,
    source: Annotated[str, Argument(help="A camera's number, an rtsp:// or http:// address, or a recording.")],
    min_probability: MinProbability = 0.0,
    fps: Annotated[float | None, Option(min=0.01, help="For streams whose frames carry no times.")] = None,
    give_up_after: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Stop once the stream has been lost for this long.")
    ] = None,
    detector: Detector = None,
    backbone: Backbone = None,
    pose_model: PoseModel = None,
) -> None:
    """Print a live feed's events as JSON lines, as they start and end."""
    from features.video.live import is_live
    from workflows.commands.events import print_notices

    if is_live(model) and not Path(model).exists():  # The error would show it, and its password.
        raise InputError("give the model first, and then the camera or the address")
    predictor = hlstcm.load(model, detector=detector, backbone=backbone, pose_model=pose_model)
    give_up_s, tell = math.inf if give_up_after is None else give_up_after, partial(print, "note:", file=sys.stderr)
    print_notices(
        predictor.watch(source, fps=fps, min_probability=min_probability, give_up_s=give_up_s, on_trouble=tell)
    )


def export(
    model: Model,
    onnx: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    skeleton: Annotated[str | None, Option(help="The joints of the input. By default the training clips'.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a pose model as ONNX, from raw keypoints to probabilities."""
    hlstcm.load(model).export_onnx(onnx, skeleton=skeleton, overwrite=overwrite)
    print(onnx)


def _on_ray(predictor: "Predictor") -> "Read":
    from workflows.bulk import extract_on_ray

    return partial(extract_on_ray, track=predictor.track, extract=predictor.extract, skeletons=predictor.skeletons)


def _searching(
    name: str, clip: str | Source, fps: float | None
) -> AbstractContextManager[Callable[[float], None] | None]:
    from features.formats.recognise import source_for
    from features.video.reading import frame_times

    video = (source_for(clip) if isinstance(clip, str) else clip).video
    return _progress(f"Searching {name}", max(frame_times(video, fps)[-1], 1)) if video else nullcontext()


def _progress(title: str, total: float) -> AbstractContextManager[Callable[[float], None]]:
    from workflows.progress import progress

    return progress(title, total)
