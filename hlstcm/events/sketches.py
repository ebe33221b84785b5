"""A detector for a model that has none, learnt from boxes that are drawn to fit the profile of its training clips."""

from dataclasses import replace

import numpy as np

from features.clips import Task
from features.errors import InputError
from features.people import People
from hlstcm.events.staging import Staged
from hlstcm.events.training import fit_detector
from hlstcm.models.detector.network import DetectorNetwork
from hlstcm.models.detector.recipes import detector_recipe
from hlstcm.models.detector.settings import RATE_HZ
from hlstcm.profile import Profile, Range, Traits

_CLIPS = 96
_TRIES = 4
"""Of this many sketches, the one that is most like a training clip is kept."""


def sketched_detector(task: Task, profile: Profile) -> DetectorNetwork:
    """It finds events, and leaves their labels to the classifier. Making it takes a few seconds."""
    ranges = [(label, usual) for label, usual in enumerate(profile.classes) if usual]
    if not ranges:
        raise InputError("the model has seen nobody, and so cannot tell who acts")
    random, chosen = np.random.default_rng(0), [ranges[at % len(ranges)] for at in range(max(_CLIPS, len(ranges)))]
    clips, labels = [_likeliest(usual, random) for _, usual in chosen], [label for label, _ in chosen]
    recipe = detector_recipe(frozenset(), recordings=False)
    recipe = replace(recipe, training=replace(recipe.training, updates=400))
    network = fit_detector(
        recipe, task, Staged(clips, labels, [None] * len(clips), task, postures=False), seed=0, device="cpu"
    ).network
    assert isinstance(network, DetectorNetwork)
    network.names.fill_(False)
    return network


def _likeliest(usual: Range, random: np.random.Generator) -> People:
    spans = zip(vars(usual.low).values(), vars(usual.middle).values(), vars(usual.high).values(), strict=True)
    wanted = Traits(*(random.triangular(*each) if each[0] < each[2] else each[1] for each in spans))

    def misfit(clip: People) -> float:
        own = Traits.of(clip)
        return sum(abs(getattr(own, name) - getattr(wanted, name)) for name in ("travel", "movement", "gesture"))

    return min((_sketch(wanted, round(usual.middle.people) > 1, random) for _ in range(_TRIES)), key=misfit)


def _sketch(wanted: Traits, pair: bool, random: np.random.Generator) -> People:
    """Each may travel, lunge and come back, reach out, and rise or crouch."""
    times_s = np.arange(max(round(min(wanted.duration_s, 20) * RATE_HZ), 4) + 1) / RATE_HZ
    margin_s = min(wanted.margin_s, times_s[-1] / 3)
    done = ((times_s - margin_s) / (times_s[-1] - 2 * margin_s)).clip(0, 1)[:, None]
    there_and_back = (np.sin(np.pi * done ** np.exp(random.normal(0, 0.3, 2))) * random.uniform(1, 1.6)).clip(max=1)
    shares = random.permutation([1, random.random()])
    travel = random.choice([-1, 1], 2) * wanted.travel * times_s[-1] * shares * done
    lunge, reach, rise = wanted.gesture * random.dirichlet([0.7, 1, 0.3])[:, None] * random.uniform(0.3, 1.2, (3, 2))
    facing, half = np.array([1, -1]), random.uniform(0.12, 0.2, 2)
    places = travel + facing * lunge * there_and_back
    back, front = places - facing * half, places + facing * (half + reach * there_and_back)
    top = -1 - random.choice([-0.5, 1]) * rise * there_and_back
    boxes = np.stack([np.minimum(back, front), top, np.maximum(back, front), np.minimum(top + 1, 0)], -1)
    boxes += (
        random.normal(0, 0.03, (len(times_s) // 2 + 1, 2, 4)).repeat(2, 0)[: len(boxes)]
        * there_and_back[..., None]
        * min(wanted.movement, 1)
    )
    boxes[:, 1] *= np.exp(random.normal(0, 0.03 + wanted.disparity))
    boxes[:, 1, 1::2] += random.normal(0, 0.06)
    middles = boxes[..., ::2].mean(-1)
    boxes[:, 1, ::2] += wanted.distance - (middles[:, 1] - middles[:, 0]).min()
    return People.from_boxes(times_s, boxes[:, : 1 + pair])
