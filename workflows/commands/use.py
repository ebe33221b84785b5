"""The commands that use a saved model: `predict`, `evaluate` and `export`."""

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
Detector = Annotated[str | None, Option(help="Where the model's detector lies on this machine.")]
Backbone = Annotated[str | None, Option(help="Where the model's backbone lies on this machine.")]
Encoder = Annotated[str | None, Option(help="Where the scene encoder lies on this machine.")]
PoseModel = Annotated[str | None, Option(help="Where the model's pose estimator lies on this machine.")]


def predict(
    model: Model,
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Clips of any kind, or folders of clips.")],
    as_json: AsJson = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    timeline: Annotated[bool, Option("--timeline", help="Find who did what with whom, and when.")] = False,
    min_probability: Annotated[float, Option(min=0, max=1, help="The least that --timeline reports.")] = 0.5,
    overlay: Annotated[Path | None, Option(metavar="FILE.mp4", help="Write a video with people and labels.")] = None,
    fps: Annotated[float | None, Option(min=0.01, help="For clips that carry no frame rate. By default 30.")] = None,
    ray: OnRay = False,
    overwrite: Overwrite = False,
    detector: Detector = None,
    backbone: Backbone = None,
    pose_model: PoseModel = None,
    encoder: Encoder = None,
) -> None:
    """Label clips with a saved model."""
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
    predictor = hlstcm.load(model, detector=detector, backbone=backbone, pose_model=pose_model, encoder=encoder)
    from workflows.commands import printing

    errors = []
    if timeline:
        found = []
        search = partial(
            predictor.timeline, fps=fps, min_probability=min_probability, overlay=overlay, overwrite=overwrite
        )
        for name, clip in clips:
            try:
                with _searching(name, clip, fps) as done:
                    found += [(name, segment) for segment in search(clip, on_progress=done)]
            except InputError as error:
                errors.append(error)
        printing.print_segments(found, as_json, as_csv)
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
        printing.print_labels([name for name, _ in clips], results, predictor.task.classes, as_json, as_csv)
    if errors:
        raise InputError("\n".join(map(str, errors)))


def evaluate(
    model: Model,
    data: Annotated[Path, Option(help="Labelled clips: a folder per class, or a clips.csv.")],
    dataset: Annotated[str, Option(help="The layout of --data, if it is a published dataset's.")] = "folder",
    as_json: AsJson = False,
    ray: OnRay = False,
    detector: Detector = None,
    backbone: Backbone = None,
    pose_model: PoseModel = None,
    encoder: Encoder = None,
) -> None:
    """Score a saved model on other labelled clips, without training."""
    if not data.exists():
        raise InputError(f"{data}: does not exist")
    predictor = hlstcm.load(model, detector=detector, backbone=backbone, pose_model=pose_model, encoder=encoder)
    with nullcontext() if ray else _progress("Labelling", 1) as done:
        evaluation = predictor.evaluate(data, dataset, read=_on_ray(predictor) if ray else None, on_progress=done)
    from workflows.commands.printing import print_evaluation

    print_evaluation(evaluation, as_json)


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
