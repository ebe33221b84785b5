from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from features.clips import Clip, Fold, Listing, Protocol, Source, Task
from hlstcm.label_curve import LabelCurve, label_curve
from hlstcm.metrics import interval
from hlstcm.models.table import model_for
from hlstcm.recipe import Context
from hlstcm.training.examples import Examples
from tests.learning import toys
from workflows.report.few_labels import advice, caution
from workflows.report.tables import Row, Table

(BASELINE,) = model_for("baseline", Context("default", "folder", toys.TASK)).members.values()


def curve_of(clips, labels, groups, train, test):
    examples = Examples(clips, labels, BASELINE.network, toys.TASK)
    return label_curve(examples, BASELINE, groups, [(np.array(train), np.array(test))])


def test_the_curve_rises_on_noisy_clips_and_learns_from_training_clips_alone():
    clips, labels, groups = toys.dataset(84)
    noise = np.random.default_rng(0).normal(0, 45, (84, *clips[0].keypoints.shape)).astype(np.float32)
    clips = [replace(clip, keypoints=clip.keypoints + own) for clip, own in zip(clips, noise, strict=True)]
    curve = curve_of(clips, labels, groups, range(48), range(48, 84))
    assert curve.clips == [3, 6, 12, 24, 48] and curve.accuracy[-1] > curve.accuracy[0] + 0.1
    changed = curve_of([*clips[:-1], toys.clip(0)], [*labels[:-1], 1], groups, range(48), range(48, 84))
    np.testing.assert_array_equal(changed.right[:, :-1], curve.right[:, :-1])


def test_unreadable_clips_count_as_wrong_and_one_clip_a_class_gives_no_curve():
    clips, labels, groups = toys.dataset(9)
    data = [*clips, toys.nobody()], [*labels, 0], [*groups, "last"]
    assert curve_of(*data, [*range(6), -1], [6, 7, 8, 9, -1]).right[-1].tolist() == [1, 1, 1, 0, 0]
    assert curve_of(*data, range(3), range(3, 9)) is None


@pytest.mark.parametrize(
    ("tested", "before", "after", "own", "expected"),
    [
        (200, 0.6, 0.7, 0.8, "likely to help"),
        (200, 0.7, 0.7, 0.8, "levelled off"),
        (10, 0.7, 0.7, 0.8, "Too few clips were tested"),
        (10, 0.6, 0.7, 0.8, "Too few clips were tested"),
        (200, 0.6, 0.7, 0.99, "irn already scores 99%"),
    ],
)
def test_the_advice_claims_no_more_than_the_test_clips_show(tested, before, after, own, expected):
    right = np.array([np.arange(tested) < share * tested for share in (before, after)], float)
    assert expected in advice(LabelCurve([10, 20], right), {"irn": own})


def test_few_test_clips_are_cautioned_against_and_many_are_not():
    def said(count, groups):
        clips = tuple(Clip(str(n), "ab"[n % 2], str(n % groups), Source()) for n in range(count))
        protocol = Protocol("split", (Fold("test", (), tuple(clip.id for clip in clips)),))
        row = Row("irn", "", SimpleNamespace(accuracy=0.75, interval=interval(0.75, count), events={}), None, [])
        return caution(Listing(Task(("a", "b")), clips, (protocol,)), Table("folder", "split", [row]))

    for part in ("Only 8 clips", "12.5 points", "from 41 to 93", "2 group(s)", '"a" has 4 test clip(s)'):
        assert part in said(8, groups=2)
    assert said(200, groups=20) is None
