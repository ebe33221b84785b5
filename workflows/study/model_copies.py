"""The folder models/, which we share with the user: we replace and delete only the files that we wrote there.

DVC empties any folder that it owns, on `dvc exp run` and `dvc checkout` too. So it owns the originals in work/, and
in models/ and results/ only single files.
"""

import filecmp
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path

from workflows.study.layout import Layout
from workflows.study.records import read_record, write_record
from workflows.study.study import Study


def copy_models(study: Study) -> None:
    """Makes our files in models/ those of the last training, if that is whole. Until then the older ones stay."""
    paths = study.paths
    originals: dict[Path, Path] = {}
    for dataset, model in product(study.params.datasets, study.params.models):
        folder = paths.trained_model(dataset, model)
        if not (folder.is_dir() and paths.trained(dataset, model).exists()):
            return
        originals |= {paths.model(dataset, model) / file.relative_to(folder): file for file in folder.rglob("*")}
    originals = {copy: file for copy, file in originals.items() if file.is_file()}
    earlier = (
        {paths.models / name for name in read_record(paths.written, list[str])} if paths.written.exists() else set()
    )
    note_written(paths, earlier | originals.keys())
    drafts = {
        copy: copy.with_name(f".{copy.name}.part")
        for copy, file in originals.items()
        if not (copy.is_file() and filecmp.cmp(file, copy))
    }
    for copy, draft in drafts.items():
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        shutil.copy2(originals[copy], draft)
    for copy, draft in drafts.items():  # Only now, so that a full disk leaves no model half replaced.
        draft.replace(copy)
    for stale in earlier - originals.keys():
        stale.unlink(missing_ok=True)
        with suppress(OSError):  # Up to the first folder that holds anything else.
            for parent in stale.parents:
                parent.rmdir()
    note_written(paths, originals)


def note_written(paths: Layout, files: Iterable[Path]) -> None:
    write_record(paths.written, sorted(file.relative_to(paths.models).as_posix() for file in files))
