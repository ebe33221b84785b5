"""Untrimmed recordings of tracks alone, from a table of events to a model that finds them."""

import json

import numpy as np

from tests.workflows import studies
from tests.workflows.studies import run

FPS = 10


def write_recording(path, seed, events):
    """Two pairs stand far apart. For three seconds, one person now and then lunges at the other, or both jump."""
    random, rows = np.random.default_rng(seed), []
    boxes = np.tile([[left, 100.0, 35, 100] for left in (100, 190, 900, 990)], (60 * FPS, 1, 1))
    for start_s in np.arange(4, 54, 7)[:events] + random.integers(3):
        for pair in (0, 2):
            label, actor = random.choice(["lunge", "jump", ""]), pair + random.integers(2)
            during = slice(start_s * FPS, (start_s + 3) * FPS)
            bump = np.abs(np.sin(np.linspace(0, 3 * np.pi, 3 * FPS))) * 0.7 + 0.3
            if label == "lunge":
                boxes[during, actor, 0] += 45 * bump * (1 if actor == pair else -1)
            elif label:
                boxes[during, pair : pair + 2, 1] -= 30 * bump[:, None]
            named = actor + 1 if label == "lunge" else ""
            rows += [f"{path.name},{label},{start_s},{start_s + 3},{pair + 1} {pair + 2},{named},{FPS}"] * bool(label)
    boxes += random.normal(0, 0.5, boxes.shape)
    lines = [
        f"{frame + 1},{who + 1},{','.join(f'{each:.1f}' for each in boxes[frame, who])}\n"
        for frame, who in np.ndindex(60 * FPS, 4)
    ]
    path.write_text("".join(lines))
    return rows or [f"{path.name},,,,,,{FPS}"]


def test_a_study_of_recordings_learns_background_boundaries_and_roles(tmp_path):
    rows = [row for seed in range(5) for row in write_recording(tmp_path / f"{seed}.txt", seed, 7 * (seed < 4))]
    (tmp_path / "events.csv").write_text("\n".join(["path,label,start_s,end_s,people,actor,fps", *rows]))
    settings = ["folds=2", "training.epochs=15", "training.calibrate=false", "early_prediction=false"]
    settings += ["recipes.detector.sampling.steps=64", "recipes.detector.network.layers=4"]
    arguments = "--dataset", "recordings", "--data", tmp_path / "events.csv", "--models", "hlstcm"
    study = studies.init(tmp_path / "study", *arguments, settings=settings)
    assert "false alarms an hour" in run("dvc", "repro", cwd=study)

    figures = studies.metrics(study, "recordings", "hlstcm")["2_fold"]
    events = figures["events"]
    assert (events["true"], events["hours"]) == (len(rows) - 1, 5 / 60)
    assert min(events["f1_with_label_50"], events["role_accuracy"], figures["role_accuracy"]) > 0.9
    assert events["start_error_s"] < 0.5 and "f1_with_label_50" in figures["baseline_events"]
    assert studies.model_runs(study)[0].data.metrics["2_fold/events/f1_with_label_50"] == events["f1_with_label_50"]
    page = (study / "results/report.html").read_text()
    assert page.count('class="strip"') == 5 and page.count('title="') == events["true"] + events["found"]

    expected = write_recording(tmp_path / "new.txt", 9, 3)
    model = study / "models/recordings/hlstcm"
    found = json.loads(run("hlstcm", "predict", model, tmp_path / "new.txt", "--timeline", "--fps", FPS, "--json"))
    assert sorted((each["label"], str(each["actor"] or "")) for each in found) == sorted(
        (row.split(",")[1], row.split(",")[5]) for row in expected
    )
