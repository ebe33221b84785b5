"""The H-LSTCM paper as loops over steps, people and gates, for one clip. Numbers are those of its equations.

A clip is a list of steps, and a step a list of people: a feature vector, or None for somebody absent. Only weights
are taken from the network under test.
"""

import torch
from torch import sigmoid, tanh


def lstm(layer, xs):
    W_x = dict(zip("ifgo", layer.input_weight.chunk(4), strict=True))
    W_h = dict(zip("ifgo", layer.recurrent_weight.chunk(4), strict=True))
    b = dict(zip("ifgo", layer.bias.chunk(4), strict=True))
    h, c = torch.zeros_like(W_h["i"][0]), torch.zeros_like(b["i"])
    hs = []
    for x in xs:
        if x is None:
            hs.append(None)
            continue
        i = sigmoid(W_x["i"] @ x + W_h["i"] @ h + b["i"])  # 1
        f = sigmoid(W_x["f"] @ x + W_h["f"] @ h + b["f"])  # 2
        o = sigmoid(W_x["o"] @ x + W_h["o"] @ h + b["o"])  # 3
        g = tanh(W_x["g"] @ x + W_h["g"] @ h + b["g"])  # 4
        c = f * c + i * g  # 5
        h = o * tanh(c)  # 6
        if layer.projection is not None:
            h = layer.projection @ h  # Section V-B: more cells than outputs.
        hs.append(h)
    return hs


def co_lstm(layer, clip):
    """The output at every step, held while nobody is there, and the cell gates by (step, person)."""
    people = range(len(clip[0]))
    slot = [s if layer.slots > 1 else 0 for s in people]
    *own_W, W_ph, W_oh = layer.recurrent_weight.split(layer.cells)
    *own_b, b_p, b_o = layer.bias.split(layer.cells)
    W_x = [dict(zip("ifgpo", layer.input_weights[slot[s]].chunk(5), strict=True)) for s in people]
    W_h = [dict(zip("ifg", own_W[3 * slot[s] :], strict=False)) for s in people]
    b = [dict(zip("ifg", own_b[3 * slot[s] :], strict=False)) for s in people]
    h, c = torch.zeros_like(b_o), [torch.zeros_like(b_o) for _ in people]
    hs, pi = [], {}
    for t, x in enumerate(clip):
        here = [s for s in people if x[s] is not None]
        for s in here:
            i = sigmoid(W_x[s]["i"] @ x[s] + W_h[s]["i"] @ h + b[s]["i"])  # 9
            f = sigmoid(W_x[s]["f"] @ x[s] + W_h[s]["f"] @ h + b[s]["f"])  # 10
            g = tanh(W_x[s]["g"] @ x[s] + W_h[s]["g"] @ h + b[s]["g"])  # 11
            c[s] = f * c[s] + i * g  # 12
            pi[t, s] = sigmoid(W_x[s]["p"] @ x[s] + W_ph @ h + b_p)  # 13
        if here:
            co_memory = sum(pi[t, s] * c[s] for s in here)  # 14
            o = sigmoid(sum(W_x[s]["o"] @ x[s] for s in here) + W_oh @ h + b_o)  # 15
            h = o * tanh(co_memory)  # 16
        hs.append(h)
    return hs, pi


def single_person(network, clip):
    tracks = [lstm(network.person_lstm, track) for track in zip(*clip, strict=True)]
    dynamics = [list(step) for step in zip(*tracks, strict=True)]
    if network.settings.residual:  # Not in the paper.
        return [
            [h if h is None else h + x for h, x in zip(*step, strict=True)] for step in zip(dynamics, clip, strict=True)
        ]
    return dynamics


def halves(clip):
    half = len(clip[0]) // 2
    return [[step[:half] for step in clip], [step[half:] for step in clip]]


def known(vectors):
    return [vector for vector in vectors if vector is not None]


def side_by_side(sequences, clip):
    """Concatenated at each step of the clip at which anybody is there."""
    return [torch.cat(parts) for step, *parts in zip(clip, *sequences, strict=True) if known(step)]


# Each model gives a list of state sequences, one for each softmax whose output is averaged.


def co_lstsm(network, clip, teams):
    if not teams:
        return [side_by_side([co_lstm(network.co_lstms[0], clip)[0]], clip)]
    outputs = [co_lstm(layer, team)[0] for layer, team in zip(network.co_lstms, halves(clip), strict=True)]
    return [lstm(network.top_lstm, side_by_side(outputs, clip))]  # Section V-F


def hlstcm(network, clip, teams):
    return co_lstsm(network, single_person(network, clip), teams)


def b1(network, clip, teams):
    zero = torch.zeros_like(known(x for step in clip for x in step)[0])
    return [side_by_side([[zero if x is None else x for x in track] for track in zip(*clip, strict=True)], clip)]


def b2(network, clip, teams):
    outputs = []
    for team in halves(clip) if teams else [clip]:
        hs = [torch.zeros_like(network.person_lstm.recurrent_weight[0])]
        for (h,) in single_person(network, [known(step)[:1] or [None] for step in team]):
            hs.append(hs[-1] if h is None else h)
        outputs.append(hs[1:])
    states = side_by_side(outputs, clip)
    return [lstm(network.top_lstm, states) if teams else states]


def b3(network, clip, teams):
    return [known(track) for track in zip(*single_person(network, clip), strict=True) if known(track)]


def b4(network, clip, teams):
    dynamics, zero = single_person(network, clip), torch.zeros_like(network.person_lstm.recurrent_weight[0])
    pooled = [
        [torch.stack(known(step) or [zero]).max(0).values for step in team]
        for team in (halves(dynamics) if teams else [dynamics])
    ]
    return [lstm(network.top_lstm, side_by_side(pooled, clip))]


def probabilities_and_loss(network, sequences, label):
    settings = network.settings

    def classify(h):
        z = network.classifier.weight @ h + network.classifier.bias
        z = tanh(z) if settings.tanh_scores else z  # 7
        if settings.one_against_rest:
            y = sigmoid(z)
            return y / y.sum(), -sum((y[k] if k == label else 1 - y[k]).log() for k in range(len(y)))
        y = z.exp() / z.exp().sum()  # 8
        return y, -y[label].log()  # 18

    ys, losses = [], []
    for hs in sequences:
        mean, largest = sum(hs) / len(hs), torch.stack(hs).max(0).values
        state = {"last": hs[-1], "mean": mean, "mean_and_max": torch.cat([mean, largest])}[settings.readout]
        y, loss = classify(state)  # 19
        ys.append(y)
        losses.append(sum(classify(h)[1] for h in hs) if settings.loss_at_every_step else loss)  # Section IV-B
    return sum(ys) / len(ys), sum(losses) / len(losses)
