"""Poses (frames, people, joints, 2) as each tool writes them. Each writer takes the path, and returns it."""

import json
import pickle

import h5py
import numpy as np

from features.skeletons import SKELETONS
from tests.features import trees
from tests.features.figures import SIZE

COCO = SKELETONS["coco17"].joints
SCORE = 0.9


def scored(joints):
    return np.concatenate([joints, np.full((*joints.shape[:-1], 1), SCORE)], axis=-1)


def write_rows(path, rows, delimiter=","):
    cells = (["" if cell != cell else str(cell) for cell in row] for row in rows)  # NaN is an empty cell
    return trees.write(path, "".join(delimiter.join(row) + "\n" for row in cells))


def mmpose_people(poses):
    return [{"keypoints": pose.tolist(), "keypoint_scores": [SCORE] * len(pose), "bbox_score": 1} for pose in poses]


def mmpose(path, joints, names=None):
    """The inferencer's file or, with `names`, a demo script's."""
    frames = [{"frame_id": n + bool(names), "instances": mmpose_people(poses)} for n, poses in enumerate(joints)]
    about = {"dataset_name": "coco", "keypoint_id2name": dict(sorted(enumerate(names or ()), key=str))}
    return trees.write(path, json.dumps({"meta_info": about, "instance_info": frames} if names else frames, indent=2))


def poseflow(path, joints):
    pictures = {
        f"{frame}.jpg": [{"keypoints": trees.with_confidence(pose), "idx": n} for n, pose in enumerate(poses, 1)]
        for frame, poses in enumerate(joints)
    }
    return trees.write(path, json.dumps(pictures, sort_keys=True))


def azure(path, joints, fps=15):
    """`joints` are azure32's, in 3D."""
    frames = [
        {
            "bodies": [{"body_id": n, "joint_positions": pose.tolist()} for n, pose in enumerate(poses, 4)],
            "frame_id": frame,
            "timestamp_usec": 200_000 + round(1e6 * frame / fps),
        }
        for frame, poses in enumerate(joints)
    ]
    names = ["_".join(name.upper().split("_", 1)[::-1]) for name in SKELETONS["azure32"].joints]
    names[:3] = "PELVIS", "SPINE_NAVEL", "SPINE_CHEST"
    return trees.write(path, json.dumps({"bone_list": [], "frames": frames, "joint_names": names}, indent=4))


def ultralytics(folder, joints, video="clip", size=SIZE, more=lambda person: [person + 1], fields=3):
    for frame, poses in enumerate(joints / size, 1):
        rows = [
            [0, *pose.mean(0), *np.ptp(pose, axis=0), *scored(pose)[:, :fields].flat, *more(person)]
            for person, pose in enumerate(poses)
            if np.isfinite(pose).all()
        ]
        if rows:
            write_rows(folder / f"{video}_{frame}.txt", [[f"{value:g}" for value in row] for row in rows], " ")
    return folder


def deeplabcut_table(joints, names):
    """The levels' names, the columns and the values. One person makes a single-animal table."""
    people = [(f"individual{n}",) for n in range(joints.shape[1])] if joints.shape[1] > 1 else [()]
    columns = [("DLC_net", *who, name, part) for who in people for name in names for part in ("x", "y", "likelihood")]
    levels = ["scorer", *["individuals"] * (len(people) > 1), "bodyparts", "coords"]
    return levels, columns, scored(joints).reshape(len(joints), -1)


def deeplabcut(path, joints, names=COCO):
    levels, columns, values = deeplabcut_table(joints, names)
    return write_rows(path, [*zip(levels, *columns, strict=True), *([n, *row] for n, row in enumerate(values))])


def deeplabcut_h5(path, joints, names=COCO, kind=None):
    """As pandas' `to_hdf(format="table")` lays it out."""
    levels, columns, values = deeplabcut_table(joints, names)
    table = np.array(list(enumerate(values)), [("index", "i8"), ("values_block_0", "f8", values.shape[1:])])
    with new_hdf5(path) as file:
        file["df_with_missing/table"] = table
        file["df_with_missing"].attrs["info"] = np.bytes_(pickle.dumps({1: {"names": levels}}, 0))
        file["df_with_missing/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(kind or columns, 0))
    return path


def deeplabcut_fixed_h5(path, joints):
    """As its `to_hdf(format="fixed")` does."""
    levels, columns, values = deeplabcut_table(joints, COCO)
    with new_hdf5(path) as file:
        group = file.create_group("predictions")
        group.attrs.update(axis0_nlevels=len(levels), block0_items_nlevels=len(levels), nblocks=1)
        group["axis1"], group["block0_values"] = np.arange(len(values)), values
        for level, names in enumerate(zip(*columns, strict=True)):
            distinct, codes = np.unique(np.array(names, "S"), return_inverse=True)
            group[f"block0_items_level{level}"], group[f"block0_items_label{level}"] = distinct, codes
    return path


def new_hdf5(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return h5py.File(path, "w")


def sleap(path, *videos, drawn=None):
    """Each of `videos` is joints, of the video v0.mp4, v1.mp4, ... `drawn` corrects the first pose of all."""
    frames, instances, poses = [], [], []
    for video, joints in enumerate(videos):
        for frame, own in enumerate(joints):
            for track, pose in enumerate(own):
                instances.append((len(poses), 1, len(frames), 0, track, -1, 17 * len(poses)))
                poses.append(pose)
            frames.append((len(frames), video, frame))
    instances += [] if drawn is None else [(len(poses), 0, 0, 0, 0, 0, 0)]
    about = {
        "nodes": [{"name": name} for name in COCO[::-1]],
        "skeletons": [{"nodes": [{"id": 16 - n} for n in range(17)]}],
    }
    with new_hdf5(path) as file:
        file.create_group("metadata").attrs["json"] = np.bytes_(json.dumps(about))
        file["frames"] = np.rec.fromrecords(frames, names="frame_id,video,frame_idx", formats="u8,u4,u8")
        names = "instance_id,instance_type,frame_id,skeleton,track,from_predicted,point_id_start"
        file["instances"] = np.rec.fromrecords(instances, names=names, formats="i8,u1,u8,u4,i4,i8,u8")
        for table, points in (
            ("pred_points", np.reshape(poses, (-1, 2))),
            ("points", poses[0] if drawn is None else drawn),
        ):
            file[table] = np.rec.fromarrays([*scored(points).T, np.isfinite(points[:, 0])], names="x,y,score,visible")
        file["tracks_json"] = np.array([json.dumps([0, f"track_{n + 1}"]) for n in range(videos[0].shape[1])], "S")
        files = [json.dumps({"backend": {"filename": f"C:\\films\\v{n}.mp4"}}) for n in range(len(videos))]
        file["videos_json"] = np.array(files, "S")
    return path


def sleap_analysis(path, joints, frames_first=False):
    with new_hdf5(path) as file:
        scores = np.full(joints.shape[:3], SCORE)
        file["tracks"] = joints if frames_first else joints.transpose(1, 3, 2, 0)
        file["point_scores"] = scores if frames_first else scores.transpose(1, 2, 0)
        if frames_first:
            file["tracks"].attrs["dims"] = json.dumps(["frame", "track", "node", "xy"])
        file["node_names"] = np.array(COCO, "S")
        file["track_names"] = np.array([f"track_{n + 1}" for n in range(joints.shape[1])], "S")
    return path


def sleap_csv(path, joints):
    """Its joints are in alphabetical order."""
    order = np.argsort(COCO)
    header = [f"{COCO[joint]}.{part}" for joint in order for part in ("x", "y", "score")]
    rows = [
        [f"track_{person + 1}", frame, SCORE, *scored(joints[frame, person, order]).flat]
        for frame, person in np.ndindex(joints.shape[:2])
    ]
    return write_rows(path, [["track", "frame_idx", "instance.score", *header], *rows])


def landmarks(joints, size=SIZE):
    """MediaPipe's x, y, z and visibility."""
    return np.insert(scored(joints / size), 2, -0.1, axis=-1).round(7)


def mediapipe(path, joints, size=SIZE):
    """One person's, as `DataFrame(rows).to_csv(path)` saves them."""
    rows = landmarks(joints[:, 0], size).reshape(len(joints), -1)
    return write_rows(path, [["", *range(132)], *([n, *row] for n, row in enumerate(rows))])


WRITERS = {
    "deeplabcut": deeplabcut,
    "deeplabcut_h5": deeplabcut_h5,
    "mmpose": mmpose,
    "poseflow": poseflow,
    "sleap": sleap,
    "sleap_analysis": sleap_analysis,
    "table": sleap_csv,
    "ultralytics": ultralytics,
}
"""By format, for two people with COCO's joints."""
