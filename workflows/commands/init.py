"""`hlstcm init`: a study folder in which `dvc repro` runs."""

import io
import os
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from features.errors import InputError
from workflows.study.layout import TEMPLATE, Layout

if TYPE_CHECKING:
    from features.clips import Media
    from workflows.study.study import Study

_MOST_CLIPS_READ = 500
"""A larger dataset is only listed, so that `init` stays quick. Its damaged clips show when the study reads them."""


def init(
    folder: Annotated[Path, Argument(help="The study's folder, made if need be.")],
    dataset: Annotated[
        list[str], Option(help="demo, folder, recordings, sbu, ut, bit, cad, volleyball, ntu60 or ntu120. Repeats.")
    ],
    data: Annotated[list[str] | None, Option(help="Where the dataset is: one for each --dataset but demo.")] = None,
    models: Annotated[str | None, Option(help="Names with commas between. By default, what the data suits.")] = None,
    paper: Annotated[Literal["hlstcm", "irn"] | None, Option(help="Every row of this paper's tables.")] = None,
    preset: Annotated[Literal["default", "paper"], Option(help="paper is each paper as written.")] = "default",
    start: Annotated[
        str | None, Option("--from", metavar="MODEL", help="A saved model to start from, of any classes.")
    ] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting. Repeats.")] = None,
) -> None:
    """Make a study folder in which `dvc repro` runs."""
    from ruamel.yaml import YAML

    from hlstcm import MLFLOW_SCHEMES
    from hlstcm.models.table import PAPER_ROWS
    from workflows.study.params import AUTO, checked, reader_of
    from workflows.study.study import Study

    if models and paper:
        raise InputError("give --models or --paper, not both")
    paths = Layout(folder.absolute(), folder.absolute())
    for name in (
        "params.yaml",
        "dvc.yaml",
        ".gitignore",
        ".dvc",
        paths.work.name,
        paths.models.name,
        paths.results.name,
        paths.artifacts.name,
        "store",
    ):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already; choose a new folder for the study")
    yaml = YAML()
    yaml.width = 4096
    yaml.representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))
    params = yaml.load(TEMPLATE / "settings.yaml")
    names = _numbered(dataset)
    params["datasets"][:] = names
    params["data"].update(_places(names, data or []))
    params["preset"] = preset
    if models or paper:
        params["models"][:] = PAPER_ROWS[paper] if paper else [name.strip() for name in (models or "").split(",")]
    if start is not None:
        params["start_from"] = start
    for setting in settings or []:
        _set(params, setting, yaml)
    if isinstance(start := params.get("start_from"), str) and start != AUTO and not start.startswith(MLFLOW_SCHEMES):
        params["start_from"] = str(Path(start).expanduser().absolute())  # Typed here, but read inside the study.
    study = Study(paths.root, paths.home, checked(YAML(typ="safe").load(_dumped(params, yaml))))  # As stages read it.
    media = [_check_data(study, name) for name in study.params.datasets]
    if not (models or paper or any(setting.startswith("models=") for setting in settings or [])):
        if study.params.preset == "paper":
            params["models"][:] = ["hlstcm", "irn", "fusion"] if "video" in media else ["irn"]
        elif "video" not in media:
            params["models"][:] = ["hlstcm"] * ("boxes" in media) + ["irn"] * ("poses" in media) + ["fusion"]
        elif {reader_of(name) for name in names} == {"recordings"}:
            params["models"][:] = ["hlstcm", "irn", "fusion"]
    ignored = (TEMPLATE / "ignored.txt").read_text()
    pipeline = (TEMPLATE / "pipeline.yaml").read_text()
    files = {"params.yaml": _dumped(params, yaml), "dvc.yaml": pipeline, ".gitignore": ignored}
    started, copies = _start(study, params["models"], media)
    _create(folder, {name: text.encode() for name, text in files.items()} | copies)
    if started:
        print(f"Starting from {study.params.start_from}: {', '.join(started)}")
    print(f"Made a study of {', '.join(params['models'])} on {', '.join(names)}. Next:\n  cd {folder}\n  dvc repro")


def _start(study: "Study", models: Sequence[str], media: Sequence["Media"]) -> tuple[list[str], dict[str, bytes]]:
    """The models that start from `start_from`, and the files of the study's copy of it."""
    from workflows.stages.start_copy import files_to_copy, original_of
    from workflows.study.start import StartModel
    from workflows.study.study import lack_of

    params = study.params
    if not (name := params.start_from):
        return [], {}
    original = original_of(study, name)
    trained = [
        (each, model)
        for dataset, own in zip(params.datasets, media, strict=True)
        for each in models
        if not lack_of(model := params.model(each, dataset, media=own), own, dataset)
    ]
    started = StartModel.at(original, params).reached(trained)
    return started, {
        str(path.relative_to(study.home)): data for path, data in files_to_copy(study, name, original).items()
    }


def _dumped(params: Any, yaml: Any) -> str:
    text = io.StringIO()
    yaml.dump(params, text)
    return text.getvalue()


def _numbered(datasets: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for name in datasets:
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return names


def _places(names: Sequence[str], data: Sequence[str]) -> dict[str, str]:
    from features.datasets.table import dataset_named
    from features.storage import is_uri
    from workflows.study.params import reader_of

    for name in names:
        dataset_named(reader_of(name))
    wanting = names if len(data) == len(names) else [name for name in names if reader_of(name) != "demo"]
    if len(data) != len(wanting):
        raise InputError(f"give one --data for each of {', '.join(wanting) or 'the datasets other than demo'}")
    for place in data:
        if not is_uri(place) and not Path(place).expanduser().exists():
            raise InputError(f"--data {place} does not exist")
    places = [place if is_uri(place) else str(Path(place).expanduser().resolve()) for place in data]
    return dict(zip(wanting, places, strict=True))


def _set(params: Any, setting: str, yaml: Any) -> None:
    from ruamel.yaml import YAMLError

    key, equals, text = setting.partition("=")
    *sections, name = key.strip().split(".")
    if not equals:
        raise InputError(f'--set "{setting}" must have the form KEY=VALUE')
    if key in ("seeds", "models", "datasets") and not text.strip().startswith("["):
        text = f"[{text}]"
    try:
        value = yaml.load(text)
    except YAMLError as error:
        raise InputError(f'--set {key}: "{text}" is not a YAML value') from error
    names_a_file = key in ("pose.model", "appearance.backbone", "scene.encoder", "track.detector")
    names_a_file = names_a_file or sections in (["data"], ["poses"])
    if names_a_file and text and Path(text).expanduser().exists():  # Typed here, but read inside the study.
        value = str(Path(text).expanduser().resolve())
    for section in sections:
        params = params.setdefault(section, {})
        if not isinstance(params, dict):
            raise InputError(f"--set {key}: {section} is one setting, not a section")
    params[name] = value


def _check_data(study: "Study", dataset: str) -> "Media":
    """Refuses what `hlstcm check` does, but for as many damaged clips as a study goes on without.

    Returns what every clip has. The demo's clips, and those that would have to be downloaded, pass for video.
    """
    from features.datasets.checks import check_dataset
    from features.datasets.table import list_dataset
    from workflows.progress import progress
    from workflows.study.params import reader_of

    params = study.params
    data, poses = (study.place(each[dataset]) if dataset in each else None for each in (params.data, params.poses))
    if data is None or data.remote or (poses and poses.remote):
        return "video"
    where = reader_of(dataset), Path(data.location), Path(poses.location) if poses else None, params.own_skeletons
    listing = list_dataset(*where, folds=params.folds)
    problems = list(listing.problems)
    if not problems and len(listing.clips) <= _MOST_CLIPS_READ:
        with progress("Reading the clips", 1, announced=False) as done:
            damaged = check_dataset(*where, on_progress=done, folds=params.folds).problems
        if len(damaged) > params.max_failed_share * len(listing.clips):
            share = f"more than max_failed_share ({params.max_failed_share:g})"
            problems = [f"{data}: {len(damaged)} of {len(listing.clips)} clips cannot be used, {share}", *damaged]
    if problems:
        more = [f"and {len(problems) - 20:,} more, which `hlstcm check` lists"] * (len(problems) > 20)
        raise InputError("\n".join(problems[:20] + more))
    return listing.media


def _create(folder: Path, files: dict[str, bytes]) -> None:
    """All of it or nothing."""
    names = {*(Path(name).parts[0] for name in files), ".bin", ".dvc", ".dvcignore", ".git"}
    ours = [path for name in names if not os.path.lexists(path := folder / name)]
    folders = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        _fill(folder, files)
    except BaseException:
        for path in ours:
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for path in folders:
            with suppress(OSError):
                path.rmdir()
        raise


def _fill(folder: Path, files: dict[str, bytes]) -> None:
    def run(*command: str, check: bool = True) -> bool:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if check and done.returncode:
            raise InputError(f"{folder}: `{' '.join(command)}` failed: {' '.join(done.stderr.split())}")
        return not done.returncode

    folder.mkdir(parents=True, exist_ok=True)
    run("git", "init", "--quiet")
    run(sys.executable, "-m", "dvc", "init", "--quiet")
    files = {**files, ".dvc/config": b"[core]\n    analytics = false\n    check_update = false\n"}
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    with suppress(OSError):  # Only a convenience, and some file systems have no links.
        (folder / ".bin").mkdir()
        (folder / ".bin" / "hlstcm").symlink_to(Path(sysconfig.get_path("scripts"), "hlstcm"))
    # `dvc exp run` needs a commit, and git needs an author for it.
    known = run("git", "var", "GIT_AUTHOR_IDENT", check=False)
    author = () if known else ("-c", "user.name=hlstcm", "-c", "user.email=hlstcm@localhost")
    ours = [*files, ".dvc/.gitignore", ".dvcignore"]
    run("git", "add", "--", *ours)
    run("git", *author, "commit", "--quiet", "--message", "Start a study", "--", *ours)
