"""Something that people do in a recording, whether a user noted it or a model found it."""

from dataclasses import dataclass

from features.clips import Clip


@dataclass(frozen=True)
class Event:
    start_s: float
    end_s: float
    """Counted from the recording's first frame."""
    people: tuple[int, ...]
    """Track ids: from left to right, where a model found them. Empty where a user did not say."""
    label: str
    probability: float = 1.0
    actor: int | None = None
    """The one of the people who acts on the others, where that is known."""

    @classmethod
    def of(cls, clip: Clip) -> "Event":
        """For a span of a recording."""
        assert clip.source.end_s is not None
        return cls(clip.source.start_s or 0.0, clip.source.end_s, clip.actors, clip.label, actor=clip.actor)
