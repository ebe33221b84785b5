"""Settings of H-LSTCM and its baselines, which are choices of the same few parts."""

from dataclasses import dataclass
from typing import Literal

from features.ranges import require_positive, require_share
from features.streams.settings import STREAMS

Merge = Literal["co_lstm", "max", "scores", "concatenate", "box"]


@dataclass(frozen=True)
class Description:
    """How a person at one step becomes a vector. Left at its defaults, it is the backbone's features as they are."""

    streams: tuple[str, ...] = ("appearance",)
    """Any of the streams that describe a person, but "pose". All except "motion" are treated as appearance."""
    face_partner: bool = False
    """Mirror each person whose partner is on their left, so that a movement looks the same from either side."""
    centre_appearance: bool = False
    """Take each track's mean over time from its appearance. Clothes and background go, and posture stays."""
    compress_motion: bool = False
    """Use the square root of each speed, less their mean in the window, so that slow limbs count beside fast ones."""
    geometry: bool = False
    """Add the box's shape, movement and place relative to the other people, in body heights."""
    width: int | None = None
    """Of a learned layer that joins the streams. Left out, they are concatenated."""
    dropout: float = 0.0
    appearance_dropout: float = 0.0
    """The share of training clips seen by their motion alone, if that is read. Appearance is quick to overfit."""
    motion_jitter: float = 0.0
    """In training, each track's motion window moves by up to this share of its side, and scales by twice as much."""
    motion_noise: float = 0.0
    """The largest change to a motion feature in training. Compressed ones have a spread of about a half."""

    def __post_init__(self) -> None:
        known = [name for name, stream in STREAMS.items() if stream.subject == "person" and name != "pose"]
        if not (self.streams or self.geometry) or not set(self.streams) <= set(known):
            raise ValueError(f"streams must be some of {', '.join(known)}, not {list(self.streams)}")
        require_positive(self, "width")
        require_share(self, "dropout", "appearance_dropout", "motion_jitter", "motion_noise")


@dataclass(frozen=True)
class HierarchySettings:
    """Descriptions -> an LSTM over each person -> people merged -> classes. The defaults are the paper's H-LSTCM."""

    description: Description = Description()
    person_lstm: bool = True
    merge: Merge = "co_lstm"
    """How people come together: in a Co-LSTM; max-pooled into an LSTM (B4); by their mean class probabilities (B3);
    side by side (B1); or before anything else, as one box per team (B2)."""
    person_cells: int = 2048
    person_outputs: int = 1024
    group_cells: int = 512
    """Of the Co-LSTM, and of the LSTM over pooled people or over two teams."""
    shared_weights: bool = False
    """One set of Co-LSTM weights for everybody: any number of people works, and their order cannot matter."""
    attention: bool = False
    """With a Co-LSTM of shared weights: read everybody who might take part, and learn how much each counts."""
    residual: bool = False
    """Add a person's description to the output of their LSTM, which must be as wide."""
    readout: Literal["last", "mean", "mean_and_max"] = "last"
    """The state that is classified: the last one, or all of them pooled over time."""
    tanh_scores: bool = True
    """Equation 7's tanh before the softmax, which caps a probability at 0.51 for eight classes."""
    loss_at_every_step: bool = False
    """Sum the loss over the state at each step, against the clip's label."""
    one_against_rest: bool = False
    """Train each class's score as a yes-or-no question."""

    def __post_init__(self) -> None:
        require_positive(self, "person_cells", "person_outputs", "group_cells")
        if self.residual and self.description.width != self.person_outputs:
            raise ValueError(f"residual needs description.width to equal person_outputs ({self.person_outputs})")
