"""Charts as PNG bytes."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from features.skeletons import BODY_JOINTS

# Class names are text, even with a $ in them.
matplotlib.rcParams.update({"text.parse_math": False, "font.size": 9, "axes.titlesize": 10})

Line = tuple[Sequence[float], Sequence[float]]


def _axes(title: str, width: float = 4.6, height: float = 3.4) -> Axes:
    axes = Figure((width, height), dpi=110, layout="constrained").add_subplot()
    axes.set_title(title)
    return axes


def _png(axes: Axes) -> bytes:
    data = io.BytesIO()
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(data, format="png")
    return data.getvalue()


def _label_cells(axes: Axes, rows: Sequence[str], columns: Sequence[str]) -> None:
    def short(names: Sequence[str]) -> list[str]:
        return [name if len(name) <= 24 else f"{name[:23]}…" for name in names]

    axes.set_xticks(range(len(columns)), short(columns), rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), short(rows))


def confusion_chart(confusion: Sequence[Sequence[int]], classes: Sequence[str], title: str) -> bytes:
    """The last column of `confusion` counts the clips without a prediction, and is shown only if there are any."""
    counts = np.array(confusion)
    counts = counts if counts[:, -1].any() else counts[:, :-1]
    side = min(16, max(4, 1.8 + 0.27 * len(classes)))
    axes = _axes(title, side + 0.6, side)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=8)
    _label_cells(axes, classes, [*classes, "(none)"][: counts.shape[1]])
    axes.set(xlabel="predicted", ylabel="true")
    return _png(axes)


def line_chart(
    lines: Mapping[str, Sequence[Line]], title: str, x: str, y: str, limits: tuple[float, float] | None = None
) -> bytes:
    """Each name has one colour, for all of its lines."""
    crowded = len(lines) > 4
    axes = _axes(title, 7 if crowded else 4.6)
    colours = matplotlib.colormaps["tab10"]
    for number, (name, own) in enumerate(lines.items()):
        colour, dashes = colours(number % 10), "-" if number < 10 else "--"
        for place, (xs, ys) in enumerate(own):
            marker = "." if len(xs) <= 10 else None
            alpha = 1 if len(own) == 1 else 0.4
            axes.plot(xs, ys, color=colour, ls=dashes, marker=marker, alpha=alpha, label=None if place else name)
    axes.set(xlabel=x, ylabel=y, ylim=limits)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(
        frameon=False,
        fontsize=8,
        loc="center left" if crowded else "best",
        bbox_to_anchor=(1, 0.5) if crowded else None,
    )
    return _png(axes)


def pairs_chart(importance: np.ndarray, title: str, rows: str, columns: str) -> bytes:
    axes = _axes(title, 4.8, 4.4)
    axes.imshow(importance, cmap="Oranges")
    names = [joint.replace("_", " ") for joint in BODY_JOINTS]
    _label_cells(axes, names, names)
    axes.set(ylabel=rows, xlabel=columns)
    return _png(axes)
