"""Made-up people whose true paths are known."""

import cv2
import numpy as np

from features.people import People
from features.skeletons import BODY

# A standing body, one unit tall, in the order of BODY_JOINTS.
_ARM, _LEG = np.array([[0.1, 0.18], [0.14, 0.34], [0.15, 0.5]]), np.array([[0.06, 0.52], [0.07, 0.76], [0.07, 1]])
_STANDING = np.concatenate([[[0, 0], [0, 0.15], [0, 0.4]], _ARM, _ARM * [-1, 1], _LEG, _LEG * [-1, 1]])


def walker(start, end, frames=60, height=200, feet=400, seen=slice(None)):
    """(frames, 15, 2): someone who walks from one x to another, swinging an arm; NaN outside `seen`."""
    pose = np.tile(_STANDING * height, (frames, 1, 1))
    pose[:, 5, 0] += 0.1 * height * np.sin(np.arange(frames) / 4 + start)
    pose[..., 0] += np.linspace(start, end, frames)[:, None]
    pose[..., 1] += feet - height
    result = np.full_like(pose, np.nan)
    result[seen] = pose[seen]
    return result


def scene(*walkers, fps=30, ids=None):
    keypoints = np.stack(walkers, axis=1)
    return People.from_keypoints(np.arange(len(keypoints)) / fps, keypoints, BODY, ids=ids)


def shuffled(people, seed=0):
    """Each frame's people in a new order, as a pose estimator lists them."""
    slots = np.tile(np.arange(people.slots), (people.frames, 1))
    return people.rearranged(np.random.default_rng(seed).permuted(slots, axis=1))


def path_of(people, person):
    """(frames, 4): the boxes of one id, NaN where it is absent."""
    boxes = np.full((people.frames, 4), np.nan, np.float32)
    frames, slots = np.nonzero(people.ids == person)
    boxes[frames] = people.boxes[frames, slots]
    return boxes


def ids_in(people):
    return np.unique(people.ids[people.present]).tolist()


def backdrop(width=640, height=360, seed=0, level=128):
    noise = np.random.default_rng(seed).integers(level - 40, level + 40, (height // 12, width // 12, 1), np.uint8)
    return cv2.cvtColor(cv2.resize(noise, (width, height)), cv2.COLOR_GRAY2RGB)


def save_tiny_detr(folder, labels=("person",)):
    """Random weights, with batch norms that do something, and a head that calls everything a person."""
    import torch
    from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor, ResNetConfig

    torch.manual_seed(0)
    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], out_features=["stage2"])
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    config = DetrConfig(
        backbone_config=backbone, num_queries=4, id2label=dict(enumerate(labels)), init_std=0.2, **sizes
    )
    network = DetrForObjectDetection(config)
    with torch.no_grad():
        for name, buffer in network.named_buffers():
            buffer.uniform_(*((0.5, 1.5) if name.endswith(("running_var", "weight")) else (-0.2, 0.2)))
        network.class_labels_classifier.bias[0] = 8
    network.save_pretrained(folder)
    DetrImageProcessor().save_pretrained(folder)
    return str(folder)
