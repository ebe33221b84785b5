"""What to extract, and with which networks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from features.pose.download import find_pose_model
from features.ranges import require_within
from features.streams.weights import ALEXNET, find_backbone

STREAMS = ("appearance", "motion", "group", "pose")


@dataclass(frozen=True)
class AppearanceSettings:
    """The backbone that describes each person, and the group."""

    backbone: str = "timm/resnet18.a1_in1k"
    """A timm or DINOv2 model, by hub name or folder. Or "alexnet" for its fc6 layer, or a file of AlexNet's weights."""
    size: int = 112
    """The side of a crop, in pixels. AlexNet always gets 224."""
    stage: int = -3
    """Which of the backbone's feature maps, counted back from the last (-1). Earlier ones keep more of the posture."""
    grid: int = 3
    """The map is pooled to grid x grid cells."""
    context: float | None = 1.2
    """The crop is a square of this many body heights around the person. With null it is their box, stretched."""

    def __post_init__(self) -> None:
        require_within(self, 32, 1024, "size")
        require_within(self, -64, -1, "stage")
        require_within(self, 1, 16, "grid")
        require_within(self, 0.5, 4, "context")


@dataclass(frozen=True)
class MotionSettings:
    grid: int = 12
    """Optical flow around a person is pooled to grid x grid cells."""

    def __post_init__(self) -> None:
        require_within(self, 1, 32, "grid")


@dataclass(frozen=True)
class PoseSettings:
    model: str = "usyd-community/vitpose-base-simple"
    """ViTPose by hub name or folder, or BlazePose as the .tflite file that `hlstcm fetch-pose` gets."""


@dataclass(frozen=True)
class ExtractSettings:
    fps: float | None = 15.0
    """Frames are taken at this rate, or at the video's own if that is lower. With null, all of them are."""
    streams: tuple[str, ...] = ("appearance", "motion")
    appearance: AppearanceSettings = field(default_factory=AppearanceSettings)
    motion: MotionSettings = field(default_factory=MotionSettings)
    pose: PoseSettings = field(default_factory=PoseSettings)

    def __post_init__(self) -> None:
        require_within(self, 0.1, 1000, "fps")
        for stream in self.streams:
            if stream not in STREAMS:
                raise ValueError(f'streams: "{stream}" is not one of {", ".join(STREAMS)}')

    @property
    def uses_backbone(self) -> bool:
        return "appearance" in self.streams or "group" in self.streams

    def networks(self) -> tuple[str, ...]:
        """The hub names or paths that the chosen streams need."""
        return (self.appearance.backbone,) * self.uses_backbone + (self.pose.model,) * ("pose" in self.streams)

    def fetch_networks(self) -> dict[str, str]:
        """Where each of `networks()` lies on this machine, downloaded if need be, or an InputError. Loads none."""
        found = {}
        if self.uses_backbone:
            found[self.appearance.backbone] = str(find_backbone(self.appearance.backbone))
        if "pose" in self.streams:
            found[self.pose.model] = str(find_pose_model(self.pose.model))
        return found

    def with_networks(self, copies: Mapping[str, str]) -> "ExtractSettings":
        """The same settings, with these files or folders in place of the names in `networks()`."""
        backbone, model = self.appearance.backbone, self.pose.model
        return replace(
            self,
            appearance=replace(self.appearance, backbone=copies.get(backbone, backbone)),
            pose=replace(self.pose, model=copies.get(model, model)),
        )


def paper_settings() -> ExtractSettings:
    """As in the H-LSTCM paper, which treats all its datasets alike: AlexNet's fc6 of each box, in every frame."""
    return ExtractSettings(fps=None, streams=("appearance",), appearance=AppearanceSettings(ALEXNET, 224, context=None))
