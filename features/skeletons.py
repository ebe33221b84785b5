"""Skeletons as lists of joint names, and the 15 body joints that every one of them maps onto."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from features.errors import InputError


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _sides(*parts: str, order: tuple[str, str] = ("left", "right")) -> tuple[str, ...]:
    """Each part on both sides in turn: left_eye, right_eye, left_ear, ..."""
    return tuple(f"{side}_{part}" for part in parts for side in order)


def _limb(side: str, parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for part in parts.split())


_ARM, _LEG = "shoulder elbow wrist", "hip knee ankle"

BODY_JOINTS = (
    *("head", "neck", "torso"),
    *_limb("left", _ARM),
    *_limb("right", _ARM),
    *_limb("left", _LEG),
    *_limb("right", _LEG),
)
"""The joints that models see, in SBU's order. Joint `j` belongs to body part `j // 3`."""

BODY_BONES = (
    *((0, 1), (1, 2), (1, 3), (3, 4), (4, 5), (1, 6), (6, 7)),
    *((7, 8), (2, 9), (9, 10), (10, 11), (2, 12), (12, 13), (13, 14)),
)

_STAND_INS = {"head": ("nose",), "neck": _sides("shoulder"), "torso": _sides("hip")}


@dataclass(frozen=True)
class Skeleton:
    """The names of a pose format's joints, in the order of its arrays."""

    name: str
    joints: tuple[str, ...]

    def __post_init__(self) -> None:
        if not any(self.sources_of(joint) for joint in BODY_JOINTS):
            raise InputError(f'skeleton "{self.name}" has none of the joints that models use: {", ".join(BODY_JOINTS)}')

    def sources_of(self, body_joint: str) -> tuple[int, ...]:
        """The joints whose mean is `body_joint`; none if this skeleton cannot supply it."""
        for names in ((body_joint,), _STAND_INS.get(body_joint, ())):
            if names and all(name in self.joints for name in names):
                return tuple(self.joints.index(name) for name in names)
        return ()

    def to_body(self, keypoints: np.ndarray) -> np.ndarray:
        """(..., joints, dims) -> (..., 15, dims) in the order of BODY_JOINTS, NaN where a joint cannot be had."""
        first, last, known = _body_sources(self)
        body = (keypoints[..., first, :] + keypoints[..., last, :]) / 2
        body[..., ~known, :] = np.nan
        return body

    @property
    def mirror_order(self) -> list[int]:
        """For each joint, the joint that takes its place in a mirror."""
        other = {"left": "right", "right": "left"}
        names = ("_".join(other.get(word, word) for word in joint.split("_")) for joint in self.joints)
        return [self.joints.index(name) if name in self.joints else own for own, name in enumerate(names)]


@cache
def _body_sources(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sources = [skeleton.sources_of(joint) for joint in BODY_JOINTS]
    ends = np.array([(found[0], found[-1]) if found else (0, 0) for found in sources])
    return ends[:, 0], ends[:, 1], np.array([bool(found) for found in sources])


_OPENPOSE_ARMS = ("nose", "neck", *_limb("right", _ARM), *_limb("left", _ARM))
_OPENPOSE_REST = (*_limb("right", _LEG), *_limb("left", _LEG), *_sides("eye", "ear", order=("right", "left")))

_COCO = ("nose", *_sides(*_words(f"eye ear {_ARM} {_LEG}")))
_FEET = (*_limb("left", "big_toe small_toe heel"), *_limb("right", "big_toe small_toe heel"))
_HALPE = (*_COCO, "head_top", "neck", "torso", *_sides("big_toe", "small_toe", "heel"))
_FACE_AND_HANDS = (
    *(f"face_{number}" for number in range(68)),
    *(f"{side}_hand_{number}" for side in ("left", "right") for number in range(21)),
)
_H36M_IN_32 = (0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27)
_H36M = (
    *("torso", *_limb("right", _LEG), *_limb("left", _LEG)),
    *("spine", "neck", "nose", "head_top", *_limb("left", _ARM), *_limb("right", _ARM)),
)

BODY = Skeleton("sbu15", BODY_JOINTS)
SKELETONS = {
    skeleton.name: skeleton
    for skeleton in (
        BODY,
        Skeleton("coco17", _COCO),
        Skeleton("coco18", (*_OPENPOSE_ARMS, *_OPENPOSE_REST)),
        Skeleton("body25", (*_OPENPOSE_ARMS, "torso", *_OPENPOSE_REST, *_FEET)),
        Skeleton(
            "blazepose33",
            (
                "nose",
                *_limb("left", "eye_inner eye eye_outer"),
                *_limb("right", "eye_inner eye eye_outer"),
                *_sides(*_words(f"ear mouth {_ARM} pinky index thumb {_LEG} heel big_toe")),
            ),
        ),
        Skeleton(
            "ntu25",
            (
                *("torso", "spine", "neck", "head"),
                *_limb("left", f"{_ARM} hand"),
                *_limb("right", f"{_ARM} hand"),
                *_limb("left", f"{_LEG} foot"),
                *_limb("right", f"{_LEG} foot"),
                "upper_spine",
                *_limb("left", "hand_tip thumb"),
                *_limb("right", "hand_tip thumb"),
            ),
        ),
        Skeleton("h36m17", _H36M),
        Skeleton(
            "h36m32",
            tuple(
                _H36M[_H36M_IN_32.index(place)] if place in _H36M_IN_32 else f"unused_{place}" for place in range(32)
            ),
        ),
        Skeleton("mpi15", ("head", *_OPENPOSE_ARMS[1:], *_limb("right", _LEG), *_limb("left", _LEG), "chest")),
        Skeleton(
            "mpii16",
            (
                *(*_limb("right", _LEG)[::-1], *_limb("left", _LEG), "torso", "chest", "neck", "head"),
                *(*_limb("right", _ARM)[::-1], *_limb("left", _ARM)),
            ),
        ),
        Skeleton(
            "azure32",
            (
                *("torso", "spine", "chest", "neck"),
                *_limb("left", f"clavicle {_ARM} hand hand_tip thumb"),
                *_limb("right", f"clavicle {_ARM} hand hand_tip thumb"),
                *_limb("left", f"{_LEG} foot"),
                *_limb("right", f"{_LEG} foot"),
                *("head", "nose", *_limb("left", "eye ear"), *_limb("right", "eye ear")),
            ),
        ),
        Skeleton("halpe26", _HALPE),
        Skeleton("halpe136", (*_HALPE, *_FACE_AND_HANDS)),
        Skeleton("coco23", (*_COCO, *_FEET)),
        Skeleton("coco133", (*_COCO, *_FEET, *_FACE_AND_HANDS)),
    )
}

WITHOUT_FACE_AND_HANDS = {SKELETONS["halpe136"]: SKELETONS["halpe26"], SKELETONS["coco133"]: SKELETONS["coco23"]}
"""The first joints of each whole-body skeleton. No model uses the rest, which would take five times the room."""

_GUESSED = [each for name, each in SKELETONS.items() if name not in ("h36m17", "h36m32", "mpi15", "mpii16", "coco23")]
"""Other skeletons of those sizes are as common or commoner, so a file must name them."""
HOW_TO_DESCRIBE = "describe it in params.yaml as `skeletons: {name: [joint names]}`"


def skeleton_for(
    joints: int, own: Sequence[Skeleton], usual: Iterable[Skeleton] = _GUESSED, name: str | None = None
) -> Skeleton:
    """The named skeleton, or the only one of that size: among the user's own first, then those usual in the format."""
    if name is not None:
        known = {**SKELETONS, **{skeleton.name: skeleton for skeleton in own}}
        if (skeleton := known.get(name) or known.get(name.lower().replace("_", "").replace("-", ""))) is None:
            raise InputError(f"the skeleton {name[:40]!r} is not one of {', '.join(known)}; {HOW_TO_DESCRIBE}")
        if len(skeleton.joints) != joints:
            raise InputError(f"has {joints} joints, but the skeleton {skeleton.name} has {len(skeleton.joints)}")
        return skeleton
    for candidates in (own, usual):
        fitting = [skeleton for skeleton in candidates if len(skeleton.joints) == joints]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            names = " or ".join(skeleton.name for skeleton in fitting)
            raise InputError(f"{joints} joints could be {names}; name one in `skeleton`, beside `keypoints`")
    raise InputError(f"no known skeleton has {joints} joints; {HOW_TO_DESCRIBE}")
