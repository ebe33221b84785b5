"""The settings of an IRN. Every variant in the paper, and every departure from it, is a value here."""

from dataclasses import dataclass
from typing import Literal

from features.ranges import require_positive, require_share

Relation = Literal["inter", "intra", "naive"]


@dataclass(frozen=True)
class IRNSettings:
    """Left as they are, the fields give the paper's best model at its sizes for SBU."""

    relations: tuple[Relation, ...] = ("inter", "intra")
    """Each has its own `g`: over pairs of joints between people, within a person, or both without distinction."""
    fuse_after_fc1: bool = True
    """Each relation keeps its own first layer of `f`, and they are concatenated after it."""
    distance_and_motion: bool = True
    lstm: int = 256
    """Cells of the LSTM over all windows. With 0 the network sees the central window alone."""
    window: int = 8
    """Frames in a window, T. Windows overlap by half."""
    dilation: int = 1
    """A window takes every this-many-th step."""
    g: tuple[int, ...] = (1000, 1000, 1000, 500)
    f: tuple[int, ...] = (500, 250, 250)
    """The widths of the layers."""
    dropout: float = 0.25
    initial_std: float | None = 0.045
    """Of the truncated normal distribution that weights are drawn from. None leaves torch's own initialisation."""

    # The rest are departures from the paper.
    facing: bool = False
    """See each person from their own place, turned so that their nearest partner is on the right."""
    following: bool = False
    """Centre each person's view on them in every frame, and give `g` their travel apart: a pan changes that alone.
    For 2D joints only. 3D ones come from sensors that stand still."""
    velocities: bool = False
    """A joint object holds its change from frame to frame too."""
    one_hot: bool = False
    """A joint object names its joint by 15 flags, not by two integers."""
    closeness: bool = False
    """With distance and motion, `g` also gets a nearness that only contact excites, and motion less distance."""
    by_body_part: bool = False
    """Take the mean of `g` over each body part's pairs apart, so that `f` knows which limb did what."""
    batch_norm: bool = False
    """Standardise the pooled relations."""
    per_person: bool = False
    """The first layer of `f` reads each person alone, and their mean and maximum go on. Order then cannot matter."""
    max_over_windows: bool = False
    """The classifier reads the maximum of `f` over the windows beside the LSTM's last state."""
    confidences: bool = False
    """A joint object holds the estimator's confidence in each frame too, which is 0 where the joint was filled in."""
    attention: bool = False
    """With `per_person`: read everybody who might take part, and learn how much each counts."""
    shortcut: bool = False
    """A linear classifier reads the pooled relations too. It learns beside `f`, from zero, and the two count the same.
    With few clips it does not overfit as `f` does."""
    partners: int | None = None
    """Relate each person to at most this many others, the nearest, so that cost is linear in the crowd."""

    def __post_init__(self) -> None:
        if not self.relations or len(set(self.relations)) < len(self.relations):
            raise ValueError("relations must name at least one kind, and each once")
        if self.window < 2 or self.dilation < 1 or self.lstm < 0:
            raise ValueError("window must be at least 2, dilation at least 1 and lstm at least 0")
        if not self.g or not self.f or min(*self.g, *self.f) < 1:
            raise ValueError("g and f each need at least one layer, and every layer at least one unit")
        require_share(self, "dropout")
        require_positive(self, "initial_std", "partners")

    def follows(self, dims: int) -> bool:
        return self.following and dims == 2
