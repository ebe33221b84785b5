"""Finding the clips in a tree of folders."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from features.clips import Source
from features.formats.recognise import file_source, folder_source, is_alphapose, with_poses_beside


def find_clips(files: Iterable[Path], containers: set[Path]) -> tuple[dict[Path, Source], list[Path]]:
    """The clips by their file or folder, and the files that belong to none. `containers` are never clips themselves."""
    folders = defaultdict(list)
    for file in files:
        folders[file.parent].append(file)
    clips: dict[Path, Source] = {}
    others: list[Path] = []
    for folder, own in folders.items():
        sources = {file: source for file in own if (source := with_poses_beside(file_source(file)))}
        holds_clips = folder in containers or any(file.suffix.lower() not in (".json", ".txt") for file in sources)
        if not holds_clips and (whole := folder_source(folder, [file.name for file in own])):
            clips[folder] = whole
            continue
        sources = {file: each for file, each in sources.items() if file.suffix.lower() != ".json" or is_alphapose(file)}
        others += [file for file in own if file not in sources]
        videos = {file.stem for file, source in sources.items() if source.video}
        clips |= {file: source for file, source in sources.items() if source.video or file.stem not in videos}
    return clips, others
