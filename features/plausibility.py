"""Whether what was read could be people, and how to read it so that it is.

Each check looks for one known misreading, and acts only on evidence of it. Odd data passes: people lie on the floor,
cameras look down, detectors make mistakes, and made-up joints have no shape at all.
"""

from dataclasses import dataclass, replace

import numpy as np

from features.boxes import sizes
from features.errors import InputError
from features.people import NOBODY, People
from features.proportions import Bodies
from features.skeletons import BODY_JOINTS, SKELETONS

SAMPLE_FRAMES = 48
"""A recording is judged by this many of the frames that have somebody in them."""
UP_AXES = ("-y", "y", "z")

USUAL_PICTURE = (640.0, 360.0)
"""Only its shape matters, since models measure in body lengths."""

_RATES_HZ = (0.25, 500.0)
_SIZE_ARRAYS = "give an .npz the picture's `width` and `height`"

Size = tuple[float, float]
"""Width and height, in pixels."""


class LargerCopyError(InputError):
    """The people could be right in themselves, but lie outside their video's picture."""


@dataclass(frozen=True)
class Stated:
    """What a file, or the video beside it, says about its coordinates."""

    size: Size | None = None
    """Of the picture that they were measured in."""
    video_size: Size | None = None
    up: str | None = None
    """One of UP_AXES."""
    conventional: bool = False
    """Whether a format or a header gives the numbers their meaning. Then a mere doubt is no reason to refuse them."""
    may_be_shares: bool = False
    """Whether the format usually has shares of a picture and no place for its size. Then USUAL_PICTURE stands in."""


CONVENTIONAL = Stated(conventional=True)


@dataclass(frozen=True)
class Correction:
    """From people as a file has them to people as `People` defines them. One serves for all of a file's spans."""

    marker: tuple[float, float] | None = None
    """A place of the file's own for missing joints. The usual ones, such as (-1, -1), need no naming."""
    scale: Size = (1, 1)
    up: str = "-y"
    height: float = 0
    """Of the picture, from whose lower edge y counts if it points up."""
    is_guess: bool = False
    """Whether `scale` is USUAL_PICTURE, for want of the true one."""

    def applied(self, people: People) -> People:
        across, down = self.scale
        if people.keypoints is None or people.skeleton is None:
            return replace(people, boxes=people.boxes * np.array([across, down, across, down], np.float32))
        x, y = people.keypoints[..., 0], people.keypoints[..., 1]
        marked = (x == y) & (((x < 0) & (x == x.round())) | (x >= 9999))
        if self.marker:
            marked |= (x == self.marker[0]) & (y == self.marker[1])
        if not marked.any() and (self.scale, self.up) == ((1, 1), "-y"):
            return people
        scale = (across, down, across)[: people.keypoints.shape[3]]  # MediaPipe's depth is in the unit of x.
        joints = np.where(marked[..., None], np.nan, people.keypoints) * scale
        if self.up == "y":
            joints[..., 1] = self.height - joints[..., 1]
        elif self.up == "z":
            joints = joints[..., [0, 2, 1]] * [1, -1, 1]
        posed = People.from_keypoints(people.times_s, joints, people.skeleton, people.scores, people.ids)
        return replace(posed, teams=np.where(posed.present, people.teams, NOBODY).astype(np.int8))


def plausible(people: People) -> People:
    """The same people, read rightly; or an InputError. For those that a program made, and no file."""
    if people.streams:  # they were found in a video by this package
        return people
    require_real_rate(people.times_s)
    occupied = np.flatnonzero(people.present.any(1))
    return correction_for(people.at(sampled(occupied)), CONVENTIONAL).applied(people)


def sampled(frames: np.ndarray) -> np.ndarray:
    """At most SAMPLE_FRAMES of these, evenly spread."""
    return frames[np.linspace(0, len(frames) - 1, min(len(frames), SAMPLE_FRAMES)).round().astype(int)]


def require_real_rate(times_s: np.ndarray) -> None:
    """`times_s` are those of consecutive frames. People can be away for long, so the shortest steps give the rate."""
    steps_s, (least, most) = np.diff(times_s), _RATES_HZ
    if len(steps_s) and (step_s := np.median(steps_s)) < 1 / most:
        raise InputError(
            f"{1 / max(step_s, 1e-9):,.0f} frames a second is a clock's rate and no recording's; give the true `fps`, "
            f"or keep at most {most:g} frames a second of high-speed footage"
        )
    if len(steps_s) >= 4 and steps_s.min() > 1 / least:
        raise InputError(
            f"frames are {steps_s.min():.3g} s or more apart, too far to show movement; "
            "`fps` is in frames a second, times are in seconds, and frame numbers count frames"
        )


def correction_for(sample: People, stated: Stated) -> Correction:
    """How to read the file that `sample` is from. An InputError gives the likely cause and the remedy."""
    if stated.up == "z" and sample.keypoints is not None and sample.keypoints.shape[3] == 2:
        raise InputError("`up` is z, but the joints have only x and y")
    picture = stated.video_size or stated.size
    with np.errstate(all="ignore"):  # what cannot be measured is NaN, and so no evidence
        correction = Correction(_marker(sample), up=stated.up or "-y", height=picture[1] if picture else 0)
        people = Correction(correction.marker).applied(sample)
        if not people.present.any():
            return correction
        _require_frames_first(people)
        correction = replace(correction, scale=_scale(people, stated))
        if people.keypoints is not None:
            bodies = Bodies.of(people)
            _require_depth(people, bodies)
            _require_right_skeleton(people, bodies)
            _require_places(people, bodies)
            if not picture and _in_shares(people) and stated.may_be_shares:
                correction = replace(correction, scale=USUAL_PICTURE, is_guess=True)
                _require_usual_picture(Bodies.of(Correction(scale=USUAL_PICTURE).applied(people)))
            elif not picture and _in_shares(people):
                _require_square_axes(bodies)
            if stated.up is None:
                scaled = Correction(scale=correction.scale).applied(people)
                correction = replace(correction, up=_up_axis(scaled, stated))
        else:
            _require_corner_and_size(correction.applied(sample), stated)
        if stated.video_size:
            _require_in_picture(correction.applied(sample), stated.video_size)
    return correction


def _points(people: People) -> np.ndarray:
    """(frames, slots, points, 2): the joints, or else two corners of the box."""
    return people.boxes.reshape(*people.ids.shape, 2, 2) if people.keypoints is None else people.keypoints[..., :2]


def _in_shares(people: People) -> bool:
    return in_shares(_points(people))


def in_shares(points: np.ndarray) -> bool:
    """Whether x and y run from 0 to 1. Estimators also guess at joints that are out of view, mostly below it."""
    points = points.reshape(-1, 2)
    if not len(points := points[np.isfinite(points[:, 0])]):
        return False
    return bool((points >= -0.02).all(1).mean() > 0.85 and (points <= 1).all(1).mean() > 0.6 and points.max() < 5)


def _marker(people: People) -> tuple[float, float] | None:
    """One exact place, in a corner beyond everybody, at which different limbs or people turn up."""
    if people.keypoints is None or people.skeleton is None:
        return None
    points = _points(people)[:, :, [name in BODY_JOINTS for name in people.skeleton.joints]]
    places = points[..., 0] + 1j * points[..., 1]
    values, counts = np.unique(places[np.isfinite(places)], return_counts=True)
    if len(values) < 2 or (places == (place := values[counts.argmax()])).any(0).sum() < 2:
        return None
    # In a corner, nearly all other places lie to one side of it, both across and down.
    below = (np.mean(values.real < place.real), np.mean(values.imag < place.imag))
    far = np.median(np.abs(values - place)) > 1.5 * np.median(np.abs(values - values.mean()))
    return (float(place.real), float(place.imag)) if far and all(abs(each - 0.5) > 0.45 for each in below) else None


def _require_frames_first(people: People) -> None:
    """With frames and people exchanged, a few frames each hold a crowd of near copies of one person."""
    occupied = people.present.any(1)
    frames, crowd = int(occupied.sum()), int(people.present.sum(1).max())
    if crowd < 4 or frames >= min(crowd, SAMPLE_FRAMES):
        return
    points, size = _points(people)[occupied], np.median(sizes(people.boxes[people.present]))

    def step(axis: int) -> float:
        """In body lengths."""
        moved = np.linalg.norm(np.diff(points, axis=axis), axis=-1) / size
        return float(np.median(known)) if len(known := moved[np.isfinite(moved)]) else np.nan

    if step(1) < (np.minimum(0.35, step(0) / 2) if frames > 1 else 0.1) and size > 1e-6:
        wanted = "columns frame, id" if people.keypoints is None else "axes (frames, people, joints, 2 or 3)"
        raise InputError(
            f"{crowd} people in one frame look like one person in {crowd} frames, so frames and people seem exchanged; "
            f"expected the {wanted}"
        )


def _scale(people: People, stated: Stated) -> Size:
    """To the pixels of the video, or else to those of the stated picture."""
    picture = stated.video_size or stated.size
    if picture and _in_shares(people):
        return picture
    if people.keypoints is None and not stated.conventional and _in_shares(people):
        raise InputError("the boxes are shares of a picture of unknown size; give its video, or boxes in pixels")
    return (picture[0] / stated.size[0], picture[1] / stated.size[1]) if picture and stated.size else (1, 1)


def _require_depth(people: People, bodies: Bodies) -> None:
    """Pose estimators give (x, y, confidence), with confidences up to 1 or 100, or COCO's flags 0, 1 and 2."""
    if people.keypoints is None or people.keypoints.shape[3] == 2:
        return
    _, y, z = people.keypoints[np.isfinite(people.keypoints[..., 0])].T
    if z.min() < 0 or not 0 < z.max() <= 100:
        return
    in_pixels, to_one = np.ptp(y) > 20, z.max() <= 1.1
    likely = np.median(z) >= (0.4 if to_one else 40) or (z.max() <= 2 and (in_pixels or (z == z.round()).all()))
    points = _points(people)  # Hidden joints are at (0, 0), whatever their confidence.
    flat = Bodies.of(replace(people, keypoints=np.where(points.any(-1, keepdims=True), points, np.nan)))
    if (in_pixels and to_one) or (
        likely
        and (in_pixels or _in_shares(people))
        and flat.look_human
        and not bodies.unsteadiness < 0.8 * flat.unsteadiness  # true depth keeps a limb's length as it turns
    ):
        raise InputError("the third coordinate is depth, but these look like confidences; pass them as `scores`")


def _require_right_skeleton(people: People, bodies: Bodies) -> None:
    assert people.skeleton is not None
    if people.skeleton not in SKELETONS.values() or bodies.look_human:  # the user's own is taken at its word
        return
    for other in SKELETONS.values():
        if len(other.joints) == len(people.skeleton.joints) and other != people.skeleton:
            theirs = Bodies.of(replace(people, skeleton=other))
            if theirs.look_human and theirs.misfit < bodies.misfit / 2:
                raise InputError(
                    f"{len(other.joints)} joints could be {people.skeleton.name} or {other.name}, and only as "
                    f'{other.name} do these have human limbs; name it with `skeleton="{other.name}"`'
                )


def _require_places(people: People, bodies: Bodies) -> None:
    if people.present.sum(1).max() > 1 and bodies.are_at_origin and bodies.look_human:
        raise InputError(
            "everybody is centred on the origin, so their places relative to each other are lost; give coordinates "
            "that all share, such as MediaPipe's pose_landmarks and not its pose_world_landmarks"
        )


def _require_square_axes(bodies: Bodies) -> None:
    """Shares of a 16:9 picture make bodies 1.78 times too thin, and those of an upright one as much too wide."""
    thin = bodies.breadth < 0.87
    if (thin or bodies.breadth > 1.35) and bodies.look_human:
        undone = Bodies(bodies.joints * [16 / 9 if thin else 9 / 16, 1, 1][: bodies.joints.shape[2]])
        # Someone who stands side-on is thin too. But then widening makes limbs change in length as they swing.
        allowed = 0.93 if thin and bodies.breadth > 0.7 else 1.05
        if undone.unsteadiness <= allowed * bodies.unsteadiness:
            raise InputError(
                f"x and y run from 0 to 1 and the bodies are too {'thin' if thin else 'wide'}, as in shares of a "
                f"picture that is not square; multiply them into pixels, or {_SIZE_ARRAYS}"
            )


def _require_usual_picture(bodies: Bodies) -> None:
    """Shares of a narrower picture, stretched to 16:9, give bodies whose limbs grow as they swing sideways."""
    narrowed = Bodies(bodies.joints * [9 / 16, 1, 1][: bodies.joints.shape[2]])
    if bodies.breadth > 1.25 and narrowed.unsteadiness < bodies.unsteadiness:
        raise InputError(
            "x and y are shares of a picture that does not seem to be 16:9; put its video beside it, or give its size: "
            "in columns `width` and `height` of a table, or as `640 480` in a size.txt among Ultralytics' labels"
        )


def _up_axis(people: People, stated: Stated) -> str:
    """Two people do not stand on their heads side by side. One may lie that way, and a video is as it was filmed."""
    bodies = Bodies.of(people)
    for axis, name in list(enumerate(UP_AXES))[1 : bodies.joints.shape[2]]:
        heading = bodies.heading(axis)
        known, along = np.isfinite(heading).sum(), heading > 0.85  # within about 30 degrees
        if along.sum() > 0.6 * known and (heading < -0.3).sum() <= 0.1 * known and bodies.look_human:
            if name == "y" and bodies.breadth > 2:  # short trunks: seen from above
                continue
            slots = np.nonzero(people.present)[1][along]
            if people.present.sum(1).max() > 1 and len(set(slots)) > 1 and not stated.video_size:
                return name
            if not stated.conventional:
                raise InputError(
                    f"heads are towards +{name}, so {name} seems to point up, and y must point down; turn the axes, "
                    f'or give an .npz `up="{name}"` (`up="-y"` if the camera does see them so)'
                )
    return "-y"


def _require_corner_and_size(people: People, stated: Stated) -> None:
    """Trackers write left, top, width, height; or left, top, right, bottom; or a centre and a size."""
    boxes, picture = people.boxes[people.present], np.array(stated.video_size or (np.inf, np.inf))
    start, size = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]

    def sticking_out(low: np.ndarray, high: np.ndarray) -> float:
        return float((np.maximum(-low, high - picture) > 0.05 * (high - low)).any(1).mean())

    out, seem = sticking_out(start, start + size), None
    if (size > start).all(1).mean() > 0.98:
        left, right = start[:, 0], size[:, 0]  # As widths, right edges make people wider the further right they are.
        grow_rightwards = np.ptp(left) > np.median(right - left) and np.std(right - left) < np.std(right) / 2
        fit_better = out > 0.25 and sticking_out(start, size) < out / 3
        if (grow_rightwards and fit_better) if stated.conventional else (grow_rightwards or fit_better):
            seem = "corners (left, top, right, bottom)"
    if not seem and not stated.conventional and out > 0.5 and sticking_out(start - size / 2, start + size / 2) < 0.02:
        seem = "centres and sizes"
    if seem:
        raise InputError(
            f"the boxes {'leave the picture and ' * (out > 0.25)}look like {seem}; convert them to left, top, width, "
            "height, or if they are that, say so in a first line: frame,id,left,top,width,height"
        )


def _require_in_picture(people: People, picture: Size) -> None:
    """Someone can be partly out of view, and a tracker can follow them out of it for a moment."""
    boxes = people.boxes[people.present]
    outside = ((boxes[:, 2:] < 0) | (boxes[:, :2] > picture)).any(1)
    if np.abs(boxes).max() < 20 and np.median(sizes(boxes)) < 3:
        cause, sizing = "are in metres or another small unit", ""
    elif outside.mean() > 0.1 and outside.sum() > 1:
        cause = "are in another unit, from a larger copy of the video, or have x and y exchanged"
        sizing = f", {_SIZE_ARRAYS}"
    else:
        return
    (left, top), (right, bottom) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    remedy = "" if people.keypoints is None else f"{sizing}, or move the poses away from the video"
    upright = np.median(boxes[:, 3] - boxes[:, 1] - boxes[:, 2] + boxes[:, 0]) > 0
    raise (LargerCopyError if sizing and upright and left > -right / 10 else InputError)(
        f"people lie at x {left:.4g} to {right:.4g} and y {top:.4g} to {bottom:.4g} of a {picture[0]:g} x "
        f"{picture[1]:g} video, so they {cause}; give them in its pixels{remedy}"
    )
