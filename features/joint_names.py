"""Skeletons from the joint names in a file, however it spells and orders them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from features.errors import InputError
from features.skeletons import BODY_JOINTS, HOW_TO_DESCRIBE, SKELETONS, WITHOUT_FACE_AND_HANDS, Skeleton

_FEWEST_BODY_JOINTS = 4
"""A head and two shoulders, which also give the neck."""

_BUILT_IN = [each for each in SKELETONS.values() if each not in WITHOUT_FACE_AND_HANDS and each.name != "h36m32"]
_JOINTS = tuple(dict.fromkeys(joint for skeleton in _BUILT_IN for joint in skeleton.joints))
_OTHER_SPELLINGS = {
    "torso": "pelvis pelv hip hips mid_hip hip_center hip_centre spine_base",
    "spine": "spine_navel spine_naval spine_mid",
    "chest": "thorax thrx spine_chest",
    "upper_spine": "spine_shoulder",
    "neck": "upper_neck",
    "head_top": "top_head forehead",
    "big_toe": "foot_index",
    "shoulder": "sho shoul",
    "elbow": "elb",
    "wrist": "wri",
    "knee": "kne",
    "ankle": "ank",
}
_NEXT_BEST = {"head_top": "head", "hand": "wrist", "foot": "ankle"}
"""What a part is taken for, in a file that has nothing nearer."""
_PREFIX = re.compile(r"^(k4abt_joint|joint_?type|pose_?landmarks?|landmarks?|pose|body|joint|keypoint|kp)[\W_]+")
_FULL_HUMAN = {"chin": "neck", "1": "right", "2": "left"}
"""DeepLabCut's model `full_human` has MPII's joints in MPII's order, and calls them ankle1, ankle2, ..."""


def joint_named(name: str) -> str | None:
    """Our name for "LShoulder", "shoulder_left", "LEFT_SHOULDER" and the like."""
    name = unicodedata.normalize("NFKC", name).strip().lower()
    return _spellings().get(re.sub(r"[\W_]", "", _PREFIX.sub("", name)))


def skeleton_named(names: Sequence[str], own: Sequence[Skeleton] = ()) -> tuple[Skeleton, list[int]]:
    """The skeleton, and the places of its joints among `names`. What is no part of a body, such as a ball, is left out.

    One of the user's `own` with as many joints is taken in the file's order, if it names more of the body.
    """
    if {"chin", "ankle1", "ankle2"} <= {*names}:
        names = [_FULL_HUMAN.get(name) or f"{name[:-1]}{_FULL_HUMAN.get(name[-1:], name[-1:])}" for name in names]
    places: dict[str, int] = {}
    for place, joint in enumerate(map(joint_named, names)):
        if joint:
            places.setdefault(joint, place)
    for joint in list(places):
        side, part = _side_and_part(joint)
        if part in _NEXT_BEST and not places.keys() & {side + _NEXT_BEST[part], "nose" * (part == "head_top")}:
            places[side + _NEXT_BEST[part]] = places.pop(joint)
    if {"head", "nose", "left_heel"} <= places.keys() - {"head_top"}:  # Halpe's name for the top of the head
        places["head_top"] = places.pop("head")
    joints = tuple(joint for joint in _JOINTS if joint in places)
    named = next((each for each in _BUILT_IN if {*each.joints} == {*joints}), None)
    if named is None and not places.keys().isdisjoint(BODY_JOINTS):
        named = Skeleton(f"named{len(joints)}", joints)
    fitting = [each for each in own if len(each.joints) == len(names) and _body_joints(each) > _body_joints(named)]
    if len(fitting) == 1:
        return fitting[0], list(range(len(names)))
    if named is None or _body_joints(named) < _FEWEST_BODY_JOINTS:
        shown = " ".join(", ".join(names).split())[:100]
        raise InputError(
            f"its joints ({shown}) are not named as a person's are, such as left_shoulder; rename them, or if they "
            f"form a person's skeleton, {HOW_TO_DESCRIBE}"
        )
    return named, [places[joint] for joint in named.joints]


def _body_joints(skeleton: Skeleton | None) -> int:
    return sum(bool(skeleton.sources_of(joint)) for joint in BODY_JOINTS) if skeleton else 0


def _side_and_part(joint: str) -> tuple[str, str]:
    part = joint.removeprefix("left_").removeprefix("right_")
    return joint.removesuffix(part), part


@cache
def _spellings() -> dict[str, str]:
    """In lower case, without separators."""
    found: dict[str, str] = {}
    for joint in _JOINTS:
        side, part = _side_and_part(joint)
        for word in (part, *_OTHER_SPELLINGS.get(part, "").split()):
            for mark in (side, side[:1]):
                found |= {spelling.replace("_", ""): joint for spelling in (mark + word, word + mark)}
    return found
