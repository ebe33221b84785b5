"""Tiny datasets in their owners' layouts. Each takes a folder, fills it and returns it; labels can be learnt."""

import json
import pickle

import cv2
import numpy as np

from features.datasets.demo import film
from features.datasets.table import list_dataset
from features.skeletons import BODY_JOINTS, SKELETONS
from features.video.writing import write_video

_STANDS_FOR = {"nose": "head", "eye": "head", "ear": "head", "hand": "wrist", "foot": "ankle", "spine": "torso"}


def pair(interaction="kick", seed=0, skeleton="sbu15", frames=12):
    """(frames, 2, joints, 2) in pixels. Joints that the demo's figures lack sit on a neighbour."""
    figures, _ = film(interaction, np.random.default_rng(seed))
    joints = np.stack([figure.joints for figure in figures], axis=1)
    joints = joints[np.linspace(0, len(joints) - 1, frames).astype(int)]
    return joints[:, :, [_body_joint(name) for name in SKELETONS[skeleton].joints]]


def _body_joint(name):
    side, _, part = name.rpartition("_")
    part = _STANDS_FOR.get(part, part)
    return next((BODY_JOINTS.index(each) for each in (f"{side}_{part}", part) if each in BODY_JOINTS), 2)


def in_metres(pixels):
    """As a Kinect gives them: y up, and about three metres away."""
    metres = (pixels - [112, 90]) * [0.02, -0.02]
    return np.concatenate([metres, 3 + 0.1 * metres[..., :1]], axis=-1)


def write(path, text, newline="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline=newline)
    return path


def write_npz(path, keypoints, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        np.savez(file, keypoints=keypoints, **more)
    return path


def write_clip(path, interaction="kick", seed=0, frames=4, fps=15):
    """A video of the same frames that `pair` gives the joints of."""
    pixels = list(film(interaction, np.random.default_rng(seed))[1])
    write_video(path, [pixels[each] for each in np.linspace(0, len(pixels) - 1, frames).astype(int)], fps)
    return path


def with_confidence(pose):
    return np.column_stack([pose, np.full(len(pose), 0.9)]).ravel().round(3).tolist()


def write_openpose(folder, frames, numbers=None, key="pose_keypoints_2d"):
    """`frames` holds each frame's poses."""
    for number, poses in zip(numbers or range(len(frames)), frames, strict=True):
        people = [{"person_id": [-1], key: with_confidence(pose) if len(pose) else []} for pose in poses]
        write(folder / f"cam1_{number}_keypoints.json", json.dumps({"version": 1.3, "people": people}))
    return folder


def write_alphapose(path, frames):
    entries = [
        {"image_id": f"{number}.jpg", "category_id": 1, "keypoints": with_confidence(pose), "idx": [0.0]}
        for number, poses in enumerate(frames)
        for pose in poses
    ]
    return write(path, json.dumps(entries))


def mot_text(keypoints, teams=None):
    """Boxes around the joints, with ids from 1."""
    lines = []
    for frame, poses in enumerate(keypoints, 1):
        for person, pose in enumerate(poses):
            (x, y), (width, height) = pose.min(0) - 4, np.ptp(pose, axis=0) + 8
            team = "" if teams is None else f",{teams[person]}"
            lines.append(f"{frame},{person + 1},{x:.1f},{y:.1f},{width:.1f},{height:.1f},1,-1,-1,-1{team}\n")
    return "".join(lines)


def ntu_text(frames):
    """`frames` holds, for each frame, each body's joints (25, 3) by its number."""
    lines = [str(len(frames))]
    for bodies in frames:
        lines.append(str(len(bodies)))
        for body, joints in bodies.items():
            lines += [f"{72057594037931100 + body} 0 1 1 1 1 0 0.02764709 0.05745083 2", "25"]
            for x, y, z in joints:
                pixels = f"{256 + 100 * x:.7g} {212 - 100 * y:.7g} {960 + 300 * x:.7g} {540 - 300 * y:.7g}"
                lines.append(f"{x:.7g} {y:.7g} {z:.7g} {pixels} -0.2059419 0.05349901 0.9692109 -0.1239193 2")
    return "\n".join(lines) + "\n"


def write_ntu(path, frames):
    return write(path, ntu_text(frames), newline="\r\n")


def sbu_text(keypoints):
    normalised = np.concatenate([keypoints / [224, 144], np.full((*keypoints.shape[:3], 1), 1.7)], axis=-1)
    return "".join(
        f"{number}," + ",".join(f"{value:.5g}" for value in frame.ravel()) + "\n"
        for number, frame in enumerate(normalised, 55)
    )


def sbu(folder):
    """One subject pair from each of the five folds."""
    for seed, subjects in enumerate(("s01s02", "s02s03", "s01s03", "s02s01", "s04s02")):
        for number, interaction in (("03", "kick"), ("04", "push"), ("06", "hug")):
            path = folder / subjects / number / "001" / "skeleton_pos.txt"
            write(path, sbu_text(pair(interaction, seed)), newline="\r\n")
    return folder


def ut(folder, poses=None):
    """Two sequences of each set, of four frames a clip. With `poses`, that folder gets OpenPose's output for them."""
    for sequence in (1, 2, 11, 12):
        for number, interaction in ((1, "hug"), (2, "kick")):
            name = f"{2 * sequence + number}_{sequence}_{number}"
            write_clip(folder / f"segmented_set{1 + sequence // 11}" / f"{name}.avi", interaction, sequence)
            if poses:
                write_openpose(poses / name, pair(interaction, sequence, "body25", frames=4))
    return folder


def bit(folder, poses=None):
    """Three clips in each of two classes, of four frames each. With `poses`, that folder gets an .npz for each."""
    for label, interaction in (("highfive", "high_five"), ("kick", "kick")):
        for seed in range(3):
            write_clip(folder / label / f"{label}_{seed:04}.avi", interaction, seed)
            if poses:
                write_npz(poses / label / f"{label}_{seed:04}.npz", pair(interaction, seed, "coco17", frames=4))
    return folder


def ntu_clips(actions):
    """Names and joints (frames, 2, 25, 3) on both sides of all four protocols."""
    for setup, camera, performer in ((1, 1, 1), (1, 2, 3), (2, 3, 2), (2, 1, 6), (3, 2, 4), (4, 3, 5)):
        for action, interaction in actions.items():
            name = f"S{setup + 17 * (action > 60):03}C{camera:03}P{performer:03}R001A{action:03}"
            yield name, in_metres(pair(interaction, performer, "ntu25"))


def ntu(folder):
    """For ntu60 and ntu120, with one action that is not mutual. Bodies change order, and a ghost flickers."""
    for name, joints in ntu_clips({1: "mirror", 51: "kick", 52: "push", 55: "hug", 112: "high_five"}):
        frames = [dict(list(enumerate(bodies))[:: 1 - 2 * (place % 2)]) for place, bodies in enumerate(joints)]
        frames[3][7] = joints[0, 0] * [0.6, 0.3, 1] + [1.5, -0.5, 1]
        write_ntu(folder / "nturgb+d_skeletons" / f"{name}.skeleton", frames)
    write(folder / "NTU_RGBD120_samples_with_missing_skeletons.txt", "Samples with missing skeletons:\n\n")
    return folder


def ntu_pickle(folder, protocol=4):
    """NTU 60 as MMAction2 and PYSKL distribute it."""
    annotations = [
        {"frame_dir": name, "label": int(name[-3:]) - 1, "keypoint": joints.swapaxes(0, 1).astype(np.float16)}
        for name, joints in ntu_clips({1: "mirror", 51: "kick", 52: "push", 55: "hug"})
    ]
    names = [each["frame_dir"] for each in annotations]
    split = {"xview_train": [n for n in names if "C001" not in n], "xview_val": [n for n in names if "C001" in n]}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ntu60_3d.pkl").write_bytes(pickle.dumps({"split": split, "annotations": annotations}, protocol))
    return folder


def crowd_boxes(people, step, frame):
    """(people, 4) as x, y, w, h: people in a row, who all move by `step` pixels a frame."""
    corners = np.array([[24 + 22 * place, 36 + 9 * (place % 2)] for place in range(people)]) + np.multiply(step, frame)
    return np.column_stack([corners, np.tile([12, 30], (people, 1))])


def write_crowd(path, boxes, seed, width=320):
    rng = np.random.default_rng(seed)
    pixels = np.full((120, width, 3), rng.integers(150, 220, 3), np.uint8)
    for x, y, across, down in boxes:
        pixels[y : y + down, x : x + across] = rng.integers(0, 140, (6, 4, 3)).repeat(5, 0).repeat(3, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), pixels)


def cad(folder):
    """Two clips in each of six sequences (5 and 6 are for testing), with their own frame size and head count."""
    for sequence in range(1, 7):
        activity, step = ((2, (1, 0)), (3, (0, 0)))[sequence % 2]
        rows = []
        for frame in range(1, 16):
            boxes = crowd_boxes(2 + sequence % 3, step, frame)
            write_crowd(folder / f"seq{sequence:02}" / f"frame{frame:04}.jpg", boxes, sequence, 160 + 16 * sequence)
            if frame % 10 == 1:
                listed = boxes if frame == 1 else boxes[::-1]
                rows += ["\t".join(map(str, (frame, *box, activity, 1))) + "\n" for box in listed]
        write(folder / f"seq{sequence:02}" / "annotations.txt", "".join(rows))
    return folder


def volleyball(folder, tracks=True):
    """Four activities in each of two training videos and one test video, and a row whose frames are missing."""
    steps = {"l-pass": (-2, 0), "r-pass": (2, 0), "l_spike": (-1, 2), "r_spike": (1, 2)}
    for video in (0, 1, 4):
        rows = ["9000.jpg r_set 20 20 12 30 standing\n"]
        for place, (activity, step) in enumerate(steps.items()):
            key, players, lines = 95 + 100 * place, 12 - place % 2, []
            for frame in range(key - 6, key + 7):
                boxes = crowd_boxes(players, step, frame - key)
                write_crowd(folder / "videos" / str(video) / str(key) / f"{frame}.jpg", boxes, 10 * video + place)
                for player, (x, y, width, height) in enumerate(boxes):
                    lines.append(f"{player} {x} {y} {x + width} {y + height} {frame} 0 1 1 moving \n")
            listed = (" ".join(map(str, (*box, "moving"))) for box in crowd_boxes(players, step, 0)[::-1])
            rows.append(f"{key}.jpg {activity} {' '.join(listed)}\n")
            if tracks:
                write(folder / "volleyball_tracking_annotation" / str(video) / str(key) / f"{key}.txt", "".join(lines))
        write(folder / "videos" / str(video) / "annotations.txt", "".join(rows))
    return folder


def own_poses(folder, clips_per_class=5, labels=("hug", "kick")):
    """A `folder` dataset: <label>/<n>.npz, with COCO's joints."""
    for place, label in enumerate(labels):
        for seed in range(clips_per_class):
            interaction = ("hug", "kick", "push", "high_five", "mirror", "take_turns")[place]
            write_npz(folder / label / f"{seed}.npz", pair(interaction, seed, "coco17"), fps=6)
    return folder


def listed(data, header, rows, folds=None):
    write(data / "clips.csv", "\n".join([header, *rows]) + "\n")
    return list_dataset("folder", data, folds=folds)


def rows(more=lambda label, number: ""):
    """Of a clips.csv for `own_poses`. `more` gives each one's further cells."""
    return [f"{label}/{number}.npz,{label}{more(label, number)}" for label in ("hug", "kick") for number in range(5)]


def last_is_tested(label, number):
    return ",test" if number == 4 else ",train"
