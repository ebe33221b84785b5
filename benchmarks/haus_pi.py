"""HAUS-PI as a `recordings` dataset, and a baseline of boosted trees on a study's own folds.

    python -m benchmarks.haus_pi convert HAUS_FOLDER DATA     # then: hlstcm init STUDY --dataset recordings --data DATA
    python -m benchmarks.haus_pi baseline STUDY

The baseline sees 4 s to either side of each moment, and so could not run live.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.ndimage import uniform_filter1d
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

from features.events import Event
from features.spans import read_pieces
from hlstcm.events.scores import Searched, score_events, true_events
from hlstcm.models.detector.settings import RATE_HZ
from hlstcm.models.detector.steps import BOX, Stepper
from workflows.study.params import read_params
from workflows.study.study import Study


def runs_of(active: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(active, prepend=0, append=0)).reshape(-1, 2)


def convert(source: Path, data: Path) -> None:
    """A MOTChallenge file for each recording. Classes keep the names of their folders, and groups are sessions."""
    rows: list[tuple[object, ...]] = [("path", "label", "start_frame", "end_frame", "group")]
    for file in sorted(source.glob("PI-*/*.mat")):
        noted, name = loadmat(file, simplify_cells=True)["Annotation"], f"{file.parent.name}/{file.stem}.txt"
        lines = []
        for (frame, person), text in np.ndenumerate(noted["pts"]):
            if isinstance(text, str) and text.strip():
                left, top, right, bottom = map(float, text.split())
                lines.append(f"{frame + 1},{person + 1},{left:g},{top:g},{right - left:g},{bottom - top:g}\n")
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_text("frame,id,left,top,width,height\n" + "".join(lines))
        session, spans = file.stem.partition("_")[0], runs_of(np.ravel(noted["LabelActive"]) > 0)
        rows += [(name, file.parent.name, *span, session) for span in spans] or [(name, "", "", "", session)]
    with (data / "clips.csv").open("w", newline="") as table:
        csv.writer(table).writerows(rows)


def statistics(boxes: np.ndarray) -> np.ndarray:
    """(steps, 2, 4) -> (steps, features): distance, shapes and speeds, as means over windows before and after."""
    size, centre = boxes[..., 2:] - boxes[..., :2], (boxes[..., 2:] + boxes[..., :2]) / 2
    height = size[..., 1].mean(1)[:, None]
    speed = np.linalg.norm(np.gradient(centre, axis=0), axis=-1) / height
    plain = np.hstack([np.abs(centre[:, 0] - centre[:, 1]) / height, np.sort(size[..., 0] / height), np.sort(speed)])
    plain = np.hstack(
        [plain, np.sort(size[..., 1] / height), np.sort(np.abs(np.gradient(size[..., 0], axis=0)) / height)]
    )
    known, columns = np.isfinite(plain).astype(float), [plain]
    for steps in (10, 40):
        for origin in (-(steps // 2), steps // 2 - 1):
            total, count = (uniform_filter1d(each, steps, 0, origin=origin) for each in (np.nan_to_num(plain), known))
            columns.append(np.where(count > 0.01, total / np.maximum(count, 0.01), np.nan))
    return np.hstack(columns)


def baseline(folder: Path) -> None:
    study = Study(folder.absolute(), folder.absolute(), read_params(folder / "params.yaml"))
    listing, manifest = study.index("recordings").listing, study.manifest("extract", "recordings")
    true, values, searched = true_events(listing), {}, []
    for recording in listing.recordings:
        (people,) = read_pieces(study.store.root, manifest.spans[recording.id])
        values[recording.id] = statistics(Stepper().push(people).of((1, 2), BOX))

    def steps(event: Event) -> slice:
        return slice(int(event.start_s * RATE_HZ), int(event.end_s * RATE_HZ) + 1)

    def described(name: str, event: Event) -> np.ndarray:
        own = np.nan_to_num(values[name][steps(event), :10])
        thirds = [part.mean(0) for part in np.array_split(own.repeat(3, 0), 3)]
        return np.hstack([len(own), own.min(0), own.max(0), own.std(0), *thirds])

    for fold in listing.protocols[0].folds:
        names = [each.id for each in listing.training_recordings(fold)]
        active = {name: np.zeros(len(values[name]), bool) for name in names}
        events = [(name, event) for name in names for event in true[name]]
        for name, event in events:
            active[name][steps(event)] = True
        finder = HistGradientBoostingClassifier(random_state=0)
        finder.fit(np.vstack([values[name] for name in names])[::2], np.hstack(list(active.values()))[::2])
        namer = ExtraTreesClassifier(300, random_state=0)
        namer.fit([described(*each) for each in events], [event.label for _, event in events])
        for recording in (each for each in listing.recordings if each.id in fold.searched):
            chances = uniform_filter1d(finder.predict_proba(values[recording.id])[:, 1], 2 * RATE_HZ)
            found = [Event(*(run / RATE_HZ), (), "") for run in runs_of(chances > 0.5) if np.ptp(run) >= 2 * RATE_HZ]
            labels = namer.predict([described(recording.id, each) for each in found]) if found else []
            found = [Event(each.start_s, each.end_s, (), label) for each, label in zip(found, labels, strict=True)]
            searched.append(Searched(recording.duration_s, true[recording.id], found))
    for name, value in score_events(searched, listing.task.classes).figures().items():
        print(f"{name}: {value:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=("convert", "baseline"))
    parser.add_argument("folders", type=Path, nargs="+")
    options = parser.parse_args()
    (convert if options.step == "convert" else baseline)(*options.folders)


if __name__ == "__main__":
    main()
