"""The IRN written out as loops over clips, windows, people and pairs of joints, on a network's own weights.

A joint's place in a frame is a tensor of its coordinates, or None where it is missing.
"""

import math
from itertools import combinations, product

import torch

from features.skeletons import BODY_BONES

JOINTS = range(15)


def mean(values):
    values = [value for value in values if value is not None]
    return torch.stack(values).mean(0) if values else None


def read_people(joints):
    """{slot: [joint][frame]} for the people who appear, about the clip's centre, in twice the mean bone length."""
    people = {
        slot: [[None if place.isnan().any() else place for place in joints[:, slot, joint]] for joint in JOINTS]
        for slot in range(joints.shape[1])
        if not joints[:, slot].isnan().all()
    }
    centre = mean(place for person in people.values() for track in person for place in track)
    unit = 2 * mean(
        (one - other).norm()
        for person, (a, b) in product(people.values(), BODY_BONES)
        for one, other in zip(person[a], person[b], strict=True)
        if one is not None and other is not None
    )
    return {
        slot: [[None if place is None else (place - centre) / unit for place in track] for track in person]
        for slot, person in people.items()
    }


def window_frames(steps, settings):
    span = (settings.window - 1) * settings.dilation + 1
    starts = [0] if settings.lstm else [max(steps - span, 0) // 2]
    while settings.lstm and starts[-1] + span < steps:
        starts.append(starts[-1] + settings.window // 2 * settings.dilation)
    return [range(start, start + span, settings.dilation) for start in starts]


def in_window(track, frames):
    """(frames, dims) with gaps filled, or None for a joint that the window never shows."""
    seen = {t: track[frame] for t, frame in enumerate(frames) if frame < len(track) and track[frame] is not None}
    if not seen:
        return None

    def guess(t):
        return sum(place / (t - s) ** 4 for s, place in seen.items()) / sum(1 / (t - s) ** 4 for s in seen)

    return torch.stack([seen[t] if t in seen else guess(t) for t in range(len(frames))])


def viewpoint(people, slot, settings):
    """A person's partners, and the change of coordinates into their view."""
    places = {each: mean(place for track in person for place in track) for each, person in people.items()}
    partners = sorted(people.keys() - {slot}, key=lambda each: (places[each] - places[slot]).norm())
    if not settings.facing:
        return partners[: settings.partners], lambda c: c
    towards = (places[partners[0]] if partners else mean(people[slot][5] + people[slot][8])) - places[slot]
    if len(towards) == 2:
        turn = [[math.copysign(1, towards[0]), 0], [0, 1]]
    else:
        angle = math.atan2(towards[2], towards[0])
        turn = [[math.cos(angle), 0, math.sin(angle)], [0, 1, 0], [-math.sin(angle), 0, math.cos(angle)]]
    return partners[: settings.partners], lambda c: (c - places[slot]) @ torch.tensor(turn, dtype=c.dtype).T


def joint_object(c, joint, travel, seen, settings):
    """j = (coordinates over T frames, joint index, body part). Its confidence is 1 where it is `seen`."""
    moving = [c] * settings.velocities + [travel] * (settings.following and c.shape[1] == 2)
    velocities = [3 * each.diff(dim=0).T.flatten() for each in moving]
    velocities[settings.velocities : settings.velocities] = [torch.tensor(seen, dtype=c.dtype)] * settings.confidences
    name = [joint == each for each in JOINTS] if settings.one_hot else [joint, joint // 3]
    return torch.cat([c.T.flatten(), *velocities, torch.tensor(name, dtype=c.dtype)])


def h(ci, ck, settings):
    """D_t = |c_t^i - c_t^k| and M_t = |c_t^i - c_{t+1}^k|."""
    if not settings.distance_and_motion:
        return []
    distance, motion = (ci - ck).norm(dim=1), (ci[:-1] - ck[1:]).norm(dim=1)
    if settings.closeness:
        return [distance, 3 * (motion - distance[:-1]), 3 * torch.exp(-2 * distance)]
    return [distance, motion]


def perceptron(module, x):
    for layer in module.modules():
        if isinstance(layer, torch.nn.Linear):
            x = torch.relu(x @ layer.weight.T + layer.bias)
    return x


def pair_inputs(people, frames, settings):
    """{kind: {slot: [(the body parts that the pair is pooled under, g's input)]}}."""
    inputs = {"inter": {}, "intra": {}}
    for slot in people:
        partners, turned = viewpoint(people, slot, settings)
        c = {}
        for each, joint in product([slot, *partners], JOINTS):
            if (track := in_window(people[each][joint], frames)) is not None:
                c[each, joint] = turned(track)
        travel = mean(track for (each, _), track in c.items() if each == slot)
        if settings.following and travel is not None and travel.shape[1] == 2:
            c = {key: track - travel for key, track in c.items()}
        seen = {
            (each, joint): [any(x is not None for x in people[each][joint][t : t + 1]) for t in frames]
            for each, joint in c
        }
        j = {
            key: joint_object(track, key[1], travel, seen[key], settings)
            for key, track in c.items()
            if travel is not None
        }
        pairs = {
            "inter": [((slot, i), (other, k), {i // 3}) for other, i, k in product(partners, JOINTS, JOINTS)],
            "intra": [((slot, i), (slot, k), {i // 3, k // 3}) for i, k in combinations(JOINTS, 2)],
        }
        for kind, each in pairs.items():
            inputs[kind][slot] = [
                (parts, torch.cat([j[a], j[b], *h(c[a], c[b], settings)])) for a, b, parts in each if a in j and b in j
            ]
    inputs["naive"] = {slot: inputs["inter"][slot] + inputs["intra"][slot] for slot in people}
    return inputs


def mean_of_g(g, pairs, settings):
    pools = [[x for parts, x in pairs if part in parts] for part in range(5)]
    pools = pools if settings.by_body_part else [[x for _, x in pairs]]
    nothing = torch.zeros_like(g[-1].bias)
    return torch.cat([perceptron(g, torch.stack(pool)).mean(0) if pool else nothing for pool in pools])


def pooled(network, kind, inputs, slot):
    """What `f` is given of one relation: for the person in `slot`, or with None for everybody together."""
    settings, branch = network.settings, network.branches[kind]
    g, inputs = branch.relations.g, inputs[kind]
    if slot is not None:
        x = mean_of_g(g, inputs[slot], settings)
    elif kind == "intra":
        each = [mean_of_g(g, pairs, settings) for pairs in inputs.values()]
        each = each if len(each) > 1 else [each[0], 0 * each[0]]
        x = mean(torch.cat(two) for two in combinations(each, 2))
    else:
        x = mean_of_g(g, [pair for pairs in inputs.values() for pair in pairs], settings)
    return (x - branch.norm.mean) / torch.sqrt(branch.norm.variance + 1e-4) if settings.batch_norm else x


def fc1(network, inputs, slot=None):
    kinds = network.settings.relations
    if network.settings.fuse_after_fc1:
        return torch.cat([perceptron(network.fc1[kind], pooled(network, kind, inputs, slot)) for kind in kinds])
    return perceptron(network.fc1, torch.cat([pooled(network, kind, inputs, slot) for kind in kinds]))


def shown(people, frames):
    return [slot for slot in people if any(in_window(track, frames) is not None for track in people[slot])]


def f(network, people, frames):
    """None for a window that shows nobody."""
    if not (present := shown(people, frames)):
        return None
    inputs = pair_inputs(people, frames, network.settings)
    if not network.settings.per_person:
        return perceptron(network.f, fc1(network, inputs))
    each = torch.stack([fc1(network, inputs, slot) for slot in present])
    return perceptron(network.f, torch.cat([each.mean(0), each.amax(0)]))


def shortcut(network, people, windows):
    settings, rows = network.settings, []
    for frames in windows:
        if present := shown(people, frames):
            inputs = pair_inputs(people, frames, settings)
            slots = present if settings.per_person else [None]
            each = [torch.cat([pooled(network, kind, inputs, slot) for kind in settings.relations]) for slot in slots]
            rows.append(torch.cat([mean(each), mean((x - mean(each)).abs() for x in each)]))
    rows = torch.stack(rows)
    return network.shortcut.weight @ torch.cat([rows.mean(0), rows.amax(0), rows.amin(0)]) / 10 + network.shortcut.bias


def logits(network, joints):
    """One clip without padding, (steps, people, 15, dims)."""
    people, lstm = read_people(joints), network.lstm
    states = [f(network, people, frames) for frames in window_frames(len(joints), network.settings)]
    while states[-1] is None:
        states.pop()
    state = states[0]
    if lstm:
        state = cell = torch.zeros(lstm.hidden_size, dtype=joints.dtype)
        for x in states:
            gates = lstm.weight_hh_l0 @ state + lstm.bias_ih_l0 + lstm.bias_hh_l0
            i, forget, g, o = (gates if x is None else gates + lstm.weight_ih_l0 @ x).chunk(4)
            cell = forget.sigmoid() * cell + i.sigmoid() * g.tanh()
            state = o.sigmoid() * cell.tanh()
        if network.settings.max_over_windows:
            state = torch.cat([state, torch.stack([x for x in states if x is not None]).amax(0)])
    own = network.classifier.weight @ state + network.classifier.bias
    if not network.settings.shortcut:
        return own
    return (own + shortcut(network, people, window_frames(len(joints), network.settings))) / 2
