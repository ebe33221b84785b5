import numpy as np
from scipy.stats import ks_2samp

from features.datasets.demo import CLASSES, INTERACTIONS, RELATIONAL_CLASSES, generate
from features.datasets.table import list_dataset
from features.digests import content_digest
from features.formats.supplied import read_supplied
from features.video.reading import read_frames


def test_the_demo_is_the_same_every_time_and_its_joints_lie_on_its_figures(tmp_path):
    generate(tmp_path / "one", 2), generate(tmp_path / "two", 2)
    assert content_digest(tmp_path / "one") == content_digest(tmp_path / "two")
    listing = list_dataset("demo", tmp_path / "one")
    assert listing.synthetic and listing.task.classes == CLASSES and listing.problems == listing.notes == ()
    assert len(listing.protocols[0].folds[0].test) == len(CLASSES)
    for clip in listing.clips:
        people, frames = read_supplied(clip.source), list(read_frames(clip.source))
        np.testing.assert_allclose(people.times_s, [frame.time_s for frame in frames])
        # Each box has its own figure's joints, in a hug too.
        np.testing.assert_array_equal(people.keypoints, np.load(clip.source.poses.path)["keypoints"])
        for frame, knees in zip(frames, people.keypoints[:, :, 10].round().astype(int), strict=True):
            assert frame.pixels[knees[:, 1], knees[:, 0]].min(axis=1).max() < 155  # the scenery is all paler


def test_the_relational_classes_differ_only_in_how_the_figures_relate():
    def arms(label, seed):
        pairs = (INTERACTIONS[label](np.linspace(0, 1, 16), np.random.default_rng([seed, n])) for n in range(300))
        return np.array([[posture.near_arm[0] for posture in pair] for pair in pairs])

    def agreement(first, second):
        return np.array([np.corrcoef(one, other)[0, 1] for one, other in zip(first, second, strict=True)])

    mirror, turns = (arms(label, seed) for seed, label in enumerate(RELATIONAL_CLASSES))
    assert agreement(mirror[:, 0], mirror[:, 1]).min() > 0.8 and agreement(turns[:, 0], turns[:, 1]).max() < -0.8
    assert all(ks_2samp(mirror[:, who, at], turns[:, who, at]).pvalue > 0.01 for who in (0, 1) for at in (0, 8, 15))
    swapped = [agreement(each[:, 0], np.roll(each[:, 1], 1, axis=0)) for each in (mirror, turns)]
    assert ks_2samp(*swapped).pvalue > 0.01
