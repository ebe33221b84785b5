"""Which skeleton a file's joints belong to."""

from collections.abc import Iterable, Sequence

from features.errors import InputError
from features.skeletons import SKELETONS, Skeleton

_HOW_TO_DESCRIBE = "describe it in params.yaml as `skeletons: {name: [joint names]}`"


def skeleton_for(
    joints: int, own: Sequence[Skeleton], usual: Iterable[Skeleton] = SKELETONS.values(), name: str | None = None
) -> Skeleton:
    """The named skeleton, or the only one of that size: among the user's own first, then those usual in the format."""
    if name is not None:
        known = {**SKELETONS, **{skeleton.name: skeleton for skeleton in own}}
        if (skeleton := known.get(name) or known.get(name.lower().replace("_", "").replace("-", ""))) is None:
            raise InputError(f"the skeleton {name[:40]!r} is not one of {', '.join(known)}; {_HOW_TO_DESCRIBE}")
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
    raise InputError(f"no known skeleton has {joints} joints; {_HOW_TO_DESCRIBE}")
