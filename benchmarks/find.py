"""How well `hlstcm find` ranks labelled clips: python -m benchmarks.find cctv|joined|ut PATH

PATH is a folder with `fight/`, `noFight/` and a clips.csv of groups, or for `ut` the UT-Interaction clips. The figure
is average precision. The baselines use the same windows and the same encoder.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import average_precision_score

import hlstcm
from features.clips import Clip, Source
from features.datasets.table import list_dataset
from features.streams.scene import SceneSettings, parts_of
from features.streams.text_encoder import TextEncoder, unit
from features.video.reading import frame_times, read_frames
from features.video.writing import write_video
from hlstcm.search.descriptions import Descriptions

PHRASES = {
    "cctv": {"people fighting": "fight", "fight": "fight", "violence": "fight"},
    "ut": {
        **{"people shaking hands": "handshake", "people hugging": "hug", "kicking": "kick"},
        **{"pointing": "point", "punching": "punch", "pushing": "push"},
    },
}
CONTRAST = "people walking or standing"
_WIDTH, _HEIGHT, _FPS = 640, 360, 25
_EXAMPLES = 20


def best_scores(files: Sequence[Path], text: str | None, like: Sequence[Path] = ()) -> np.ndarray:
    best = {each.input: each.score for each in reversed(hlstcm.find(text, files, like=like, top=None))}
    return np.array([best.get(str(file), -9) for file in files])


def separately(clips: Sequence[Clip], phrases: dict[str, str], folder: Path) -> None:
    """An example is searched for among the clips of other groups, so that its place does not give them away."""
    files = [folder / f"{number}{Path(clip.source.paths[0]).suffix}" for number, clip in enumerate(clips)]
    for clip, file in zip(clips, files, strict=True):
        shutil.copy(clip.source.paths[0], file)
    labels, groups = np.array([clip.label for clip in clips]), np.array([clip.group for clip in clips])
    words, descriptions = TextEncoder(SceneSettings.encoder), Descriptions(SceneSettings.encoder)
    rows = [np.concatenate([each.rows for each in descriptions.pieces(Source(str(file)))]) for file in files]
    crops = [each[:, parts_of(each.shape[1])["crops"]].astype(np.float32) for each in rows]
    embedded = [unit(each @ words.projection.T) for each in crops]

    def nearest(vector: np.ndarray) -> np.ndarray:
        return np.array([(each @ vector).max() for each in embedded])

    for text, label in phrases.items():
        own, other = words([text, CONTRAST])
        found = [best_scores(files, text), nearest(own), nearest(own - other)]
        figures = [average_precision_score(labels == label, each) for each in found]
        print(f'"{text}":', "{:.3f}; nearest {:.3f}, with a second phrase {:.3f}".format(*figures), flush=True)
    for label in dict.fromkeys(phrases.values()):
        figures = []
        for example in np.random.default_rng(0).permutation(np.flatnonzero(labels == label))[:_EXAMPLES]:
            others = np.flatnonzero(groups != groups[example])
            found = [
                best_scores([files[at] for at in others], None, [files[example]]),
                nearest(embedded[example].mean(0))[others],
            ]
            figures.append([average_precision_score(labels[others] == label, each) for each in found])
        chance = np.mean(labels == label)
        print(
            f"one example of {label}:",
            "{:.3f}; nearest {:.3f}, chance {:.3f}".format(*np.mean(figures, 0), chance),
            flush=True,
        )


def letterboxed(source: Source) -> Iterator[np.ndarray]:
    times_s = frame_times(source.paths[0])
    wanted = np.searchsorted(times_s, np.arange(0, times_s[-1], 1 / _FPS))
    for frame in read_frames(source):
        height, width = frame.pixels.shape[:2]
        scale = min(_WIDTH / width, _HEIGHT / height)
        pixels = cv2.resize(frame.pixels, (round(width * scale), round(height * scale)), interpolation=cv2.INTER_AREA)
        spare = np.array([_HEIGHT, _WIDTH, 3]) - pixels.shape
        yield from [np.pad(pixels, np.stack([spare // 2, spare - spare // 2], 1))] * int((wanted == frame.index).sum())


def joined(clips: Sequence[Clip], phrases: dict[str, str], folder: Path) -> None:
    """A clip gets the score of the best moment that shares half of the shorter of the two, or else comes last."""
    clips, edges_s = [clips[at] for at in np.random.default_rng(0).permutation(len(clips))], [0.0]

    def frames() -> Iterator[np.ndarray]:
        for clip in clips:
            yield from (own := list(letterboxed(clip.source)))
            edges_s.append(edges_s[-1] + len(own) / _FPS)

    write_video(folder / "joined.mp4", frames(), _FPS)
    starts_s, ends_s = np.array(edges_s[:-1]), np.array(edges_s[1:])
    for text, label in phrases.items():
        scores, right, hits = np.full(len(clips), -9.0), np.array([clip.label == label for clip in clips]), []
        for each in hlstcm.find(text, folder / "joined.mp4", top=None):
            shared_s = np.minimum(ends_s, each.end_s) - np.maximum(starts_s, each.start_s)
            covered = shared_s >= np.minimum(ends_s - starts_s, each.end_s - each.start_s) / 2
            scores[covered] = scores[covered].clip(min=each.score)
            hits.append(right[shared_s.argmax()])
        figure = average_precision_score(right, scores)
        print(f'"{text}" in {edges_s[-1]:.0f} s: {figure:.3f}; of the first 50 moments, {sum(hits[:50])} are right')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["cctv", "joined", "ut"])
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    is_ut = arguments.kind == "ut"
    clips = list_dataset("ut" if is_ut else "folder", arguments.data).clips
    with tempfile.TemporaryDirectory() as folder:
        (joined if arguments.kind == "joined" else separately)(clips, PHRASES["ut" if is_ut else "cctv"], Path(folder))


if __name__ == "__main__":
    main()
