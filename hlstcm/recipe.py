"""Everything that decides how one model is trained. Imports no torch, so that settings are checked at once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from features.clips import Media, Task
from features.ranges import require_positive, require_within

Preset = Literal["default", "paper"]
Combine = Literal["mean", "product", "learned"]


@dataclass(frozen=True)
class Context:
    """What a recipe may depend on: the preset, and facts about the dataset that no single clip decides."""

    preset: Preset
    dataset: str
    """The `paper` preset has each dataset's published sizes. The default one only tells "recordings" from clips."""
    task: Task
    media: Media = "video"
    inputs: frozenset[str] = frozenset({"pose"})
    """What the study's other models read. It is for the baseline."""


@dataclass(frozen=True)
class Shape:
    """The sizes that a network takes from its training clips."""

    classes: int
    people: int
    teams: bool = False
    dims: int = 2
    """Coordinates per joint."""
    widths: Mapping[str, int] = field(default_factory=dict)
    """Of each stream that the network reads."""
    actors: int | None = None
    """Where training clips have more people than take part: how many do. The first slots hold the likeliest."""


@dataclass(frozen=True)
class Architecture(ABC):
    """A network's settings."""

    @property
    @abstractmethod
    def inputs(self) -> frozenset[str]:
        """What extraction must supply: any of the streams. Boxes always come."""

    @property
    def descends(self) -> bool:
        """Whether it is trained by gradient descent. The study's general settings reach only those that are."""
        return True

    @property
    def twins(self) -> bool:
        """Whether batches hold each stream's `_mirrored` twin too. In a mirror the two change places."""
        return False

    @property
    def attends(self) -> bool:
        """Whether it learns who matters, and so is given the other candidates beside the likeliest actors."""
        return False

    @property
    def reads_words(self) -> bool:
        """Whether its training is given the `Words` of the scene's encoder."""
        return False

    def directed(self) -> Self:
        """These settings without any that make left and right look alike."""
        return self

    def sized_like(self, other: Self) -> Self:
        """These settings with the other's sizes of layers, so that its weights fit."""
        return self

    @abstractmethod
    def build(self, shape: Shape) -> Any:
        """A `hlstcm.models.network.Network`."""


@dataclass(frozen=True)
class Sampling:
    """Which moments of a clip a network sees."""

    steps: int = 16
    """This many, spread evenly over the clip; with `fps`, at most this many."""
    fps: float | None = None
    """Steps at this rate, so that longer clips have more of them."""

    def __post_init__(self) -> None:
        require_positive(self, "steps", "fps")


@dataclass(frozen=True)
class Augmentation:
    """Random changes to training clips."""

    swap: bool = False
    """Shuffle the order of the people, within their teams."""
    mirror: bool = False
    time_crop: float = 0.0
    """The largest share of a clip that is cut from its two ends together."""
    rotation_degrees: float = 0.0
    """About the vertical axis for 3D joints; a quarter of it in the image plane for 2D ones."""
    stretch: float = 0.0
    """The largest relative change of scale along each axis."""
    joint_noise: float = 0.0
    """Standard deviation, in body heights."""
    joint_dropout: float = 0.0
    """The chance that a joint is missing at a step."""
    pose_faults: float = 0.0
    """The share of clips whose poses are spoilt as estimators spoil them: joints missing in runs, jitter, exchanged
    limbs, broken tracks and a moving camera."""
    mirror_chance: float = 0.5
    """With `mirror`. Below a half, it leaves the network some sense of which hand people favour."""

    def __post_init__(self) -> None:
        require_within(self, 0, 0.9, "time_crop", "stretch", "joint_noise", "joint_dropout")
        require_within(self, 0, 180, "rotation_degrees")
        require_within(self, 0, 1, "mirror_chance", "pose_faults")


@dataclass(frozen=True)
class Training:
    optimiser: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: float = 2e-3
    rate_per_clip: bool = False
    """`learning_rate` is that of an update after each clip, so an update after a batch takes `batch_size` times it."""
    schedule: Literal["one_cycle", "constant", "decay"] = "one_cycle"
    decay: float = 0.95
    decay_every_epochs: int = 10
    momentum: float = 0.9
    weight_decay: float = 0.0
    epochs: int | None = None
    """Left out, it follows from the number of training clips and `updates`."""
    updates: int = 400
    """Roughly how many updates a dataset of 200 training clips gets. Larger ones get more, in fewer epochs."""
    batch_size: int = 16
    """At most this many clips, over all workers. An epoch's batches are as equal in size as they can be."""
    clips_per_pass: int | None = None
    """On a CPU, a batch goes forward and backward this many clips at a time, which bounds its memory."""
    clip_gradient: float | None = None
    label_smoothing: float = 0.0
    balance_classes: bool = False
    """Weigh each clip's loss so that every class counts the same."""
    weight_averaging: float = 0.0
    """The last share of training over which weights are averaged."""
    calibrate: bool = False
    """Fit a temperature on training groups held out from a second, shorter run."""
    mixed_precision: bool = True
    """Train in bf16 where the hardware has it."""

    def __post_init__(self) -> None:
        require_positive(self, "learning_rate", "decay_every_epochs", "epochs", "updates", "clip_gradient")
        require_positive(self, "batch_size", "clips_per_pass")
        require_within(self, 0, 1, "decay", "momentum", "label_smoothing", "weight_averaging")
        require_within(self, 0, 100, "weight_decay")


@dataclass(frozen=True)
class Recipe:
    """One network and its training."""

    network: Architecture
    sampling: Sampling = Sampling()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()
    test_mirror: bool = False
    """Predict the mean over a clip and its mirror image."""
    starts_from: Mapping[str, "Recipe"] = field(default_factory=dict)
    """Networks that are trained first, on the same clips, and handed to `Network.start_from`."""

    def directed(self) -> "Recipe":
        """For classes that direction tells apart: no clip is mirrored or turned to face a partner."""
        return replace(
            self,
            network=self.network.directed(),
            augmentation=replace(self.augmentation, mirror=False),
            test_mirror=False,
            starts_from={name: parent.directed() for name, parent in self.starts_from.items()},
        )


@dataclass(frozen=True)
class Model:
    """One or more networks, trained separately, whose predictions are combined."""

    members: Mapping[str, Recipe]
    combine: Combine = "mean"
    """"learned" weighs each by what it earns on training groups that it did not see."""

    @property
    def inputs(self) -> frozenset[str]:
        """What extraction must supply for all the members."""
        return frozenset().union(*(recipe.network.inputs for recipe in self.members.values()))
