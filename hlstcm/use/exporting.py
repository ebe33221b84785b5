"""A pose model as one ONNX graph, from the actors' raw keypoints to probabilities."""

import json
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from features.errors import InputError
from features.people import NOBODY
from features.skeletons import BODY_JOINTS, Skeleton
from features.tracking.stitching import FILL_S
from hlstcm.batch import POSE, arranged, interpolate, slot_order, step_counts, step_shares
from hlstcm.classifier import Classifier, over_views

INPUTS = ("keypoints", "lengths", "fps")


class _Graph(nn.Module):
    """What `People.from_keypoints`, `choose_actors`, `trimmed` and `batch_of` do in numpy is done here in torch."""

    def __init__(self, classifier: Classifier, skeleton: Skeleton) -> None:
        super().__init__()
        self.classifier, self.skeleton = classifier, skeleton
        self.networks = nn.ModuleList(member.network for member in classifier.members.values())

    def forward(self, keypoints: Tensor, lengths: Tensor, fps: Tensor) -> Tensor:
        clips, frames = keypoints.shape[:2]
        real = (torch.arange(frames) < lengths[:, None])[..., None, None, None]
        known = real & (keypoints.isfinite().float().amin(-1, True) > 0) & (keypoints.abs().amax(-1, True) > 0)
        keypoints, flat = torch.where(known, keypoints, torch.nan), keypoints[..., :2]
        corners = torch.where(known, flat, torch.inf).amin(3), torch.where(known, flat, -torch.inf).amax(3)
        present = known.float().amax(3)
        boxes = torch.where(present > 0, torch.cat(corners, -1), torch.nan)
        boxes, keypoints = _filled(boxes, fps), _filled(keypoints, fps)
        first, last = _unpadded(keypoints)
        counted = present * ((torch.arange(frames) >= first) & (torch.arange(frames) <= last))[..., None, None]
        across = torch.where(counted > 0, boxes[..., :1] + boxes[..., 2:3], 0).sum((1, 3))
        across = across / counted.sum((1, 3)).clamp(min=1)
        ranks = (across[:, :, None] > across[:, None]).float().mean(2)
        occupied, teams = present.amax((1, 3)) > 0, torch.full_like(ranks, NOBODY, dtype=torch.int64)

        logits, starts, joints = [], torch.arange(clips) * frames + first[:, 0], self._body(keypoints)
        scores = self._body(known + keypoints[..., :1] * 0)  # 0 for a joint that fills a gap.
        for member in self.classifier.members.values():
            steps = step_counts((last - first)[:, 0] / fps, member.recipe.sampling)
            positions = step_shares(steps, member.recipe.sampling.steps) * (last - first)
            scored = (
                torch.cat([boxes, boxes[..., :1] * 0 + 1], -1),
                torch.cat([joints[..., : member.shape.dims], scores], -1),
            )
            sampled, body = (interpolate(each.flatten(0, 1), starts, positions, steps) for each in scored)
            views = []
            for flip in (False, True)[: 1 + member.recipe.test_mirror]:
                mirror = torch.full_like(lengths, flip, dtype=torch.bool)
                order = slot_order(occupied, mirror, False, 1 - ranks if flip else ranks)
                views.append(member.network(arranged(steps, sampled, body, teams, order, mirror)))
            logits.append(over_views(views, self.classifier.task) / member.temperature)
        return torch.where(present.amax((1, 2)) > 0, self.classifier.combined(torch.stack(logits)), torch.nan)

    def _body(self, keypoints: Tensor) -> Tensor:
        sources = [self.skeleton.sources_of(joint) for joint in BODY_JOINTS]
        first, last = (torch.tensor([(each or (0,))[end] for each in sources]) for end in (0, -1))
        halves = torch.tensor([[0.5 if each else torch.nan] for each in sources])
        return (keypoints.index_select(3, first) + keypoints.index_select(3, last)) * halves


def _unpadded(keypoints: Tensor) -> tuple[Tensor, Tensor]:
    """The first and the last frame that `trimmed` keeps, each (clips, 1)."""
    flat, frames = keypoints.flatten(2), torch.arange(keypoints.shape[1])
    seen = (~flat.isnan()).float().amax(2) > 0
    first, last = torch.where(seen, frames, frames[-1]).amin(1, True), torch.where(seen, frames, 0).amax(1, True)
    flat = torch.where(flat.isnan(), torch.inf, flat)
    changed = (flat != flat.index_select(1, (frames - 1).clamp(min=0))).float().amax(2) > 0
    changed = changed & (frames > first) & (frames <= last)
    last = torch.where(changed, frames, first).amax(1, True)
    return torch.where(changed, frames - 1, last).amin(1, True), last


def _filled(values: Tensor, fps: Tensor) -> Tensor:
    """(clips, frames, ...) with gaps of up to FILL_S interpolated. ONNX has no running maximum, so the frames that
    bound a gap are looked up by how many known ones lie before it."""
    flat = values.flatten(2)
    known, frames = ~flat.isnan(), torch.arange(flat.shape[1])[:, None]
    seen = known.long().cumsum(1)
    known_first = torch.where(known, frames, frames + flat.shape[1]).sort(1).values
    before, after = (known_first.gather(1, each.clamp(min=0).minimum(frames[-1])) for each in (seen - 1, seen))
    between = (seen > 0) & (seen < seen[:, -1:]) & (after - before <= (FILL_S + 1e-4) * fps[:, None, None])
    start, end = (flat.gather(1, each.minimum(frames[-1])) for each in (before, after))
    blended = start + (end - start) * ((frames - before) / (after - before).clamp(min=1))
    return torch.where(~known & between, blended, flat).reshape(values.shape)


def export_onnx(classifier: Classifier, skeleton: Skeleton | None, path: Path) -> None:
    """`classifier` is on the CPU. Classes and joint names go into the file's metadata."""
    members = classifier.members.values()
    if streams := sorted({name for member in members for name in member.recipe.network.inputs} - {POSE}):
        raise InputError(f"only pose models can be exported, and this one reads the {' and '.join(streams)} of a video")
    if classifier.task.teams or skeleton is None:
        raise InputError("only pose models without teams can be exported")
    dims = max(member.shape.dims for member in members)
    example = (
        torch.rand(3, 11, classifier.task.actors, len(skeleton.joints), dims),
        torch.full((3,), 11),
        torch.full((3,), 30.0),
    )
    clips, frames = torch.export.Dim("clips"), torch.export.Dim("frames")
    chatter = logging.getLogger("torch.onnx")
    level = chatter.level
    chatter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                _Graph(classifier, skeleton).eval(),
                example,
                input_names=INPUTS,
                output_names=["probabilities"],
                dynamic_shapes=({0: clips, 1: frames}, {0: clips}, {0: clips}),
                verbose=False,
            )
    finally:
        chatter.setLevel(level)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.model.metadata_props.update(classes=json.dumps(classifier.task.classes), joints=json.dumps(skeleton.joints))
    program.save(path, external_data=False)
