"""The generated demo: videos of two figures, with their boxes and joints, laid out as a `folder` dataset."""

from pathlib import Path

CLASSES = ("high_five", "hug", "kick", "mirror", "push", "take_turns")
RELATIONAL_CLASSES = ("mirror", "take_turns")
"""Each figure alone moves alike in these two. Only how the two movements relate tells them apart."""


def generate(folder: Path, clips_per_class: int = 27) -> None:
    """Writes the demo, the same every time. Three in ten of each class's clips are for testing."""
    from features.datasets.demo.writing import write_demo  # OpenCV and PyAV load only when needed

    write_demo(Path(folder), clips_per_class)
