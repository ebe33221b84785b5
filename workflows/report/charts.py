"""Charts as PNG bytes."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from functools import cache

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from features.skeletons import BODY_JOINTS
from workflows.study.outcome import Summary

# Class names are text, even with a $ in them.
matplotlib.rcParams.update({"text.parse_math": False, "font.size": 9, "axes.titlesize": 10})

_OWN_FONT = "DejaVu Sans"
"""It comes with matplotlib, and lacks Chinese, Thai and the scripts of India, among others."""

Line = tuple[Sequence[float], Sequence[float]]


@cache
def _font_with(character: str) -> str | None:
    """The name of an installed font that has this character: our own, if it does."""
    plain = (font for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal"))
    for font in sorted(plain, key=lambda font: (font.name != _OWN_FONT, font.name)):
        # That one answers every character with a box.
        if not font.name.replace(" ", "").startswith(("LastResort", ".")) and FT2Font(font.fname).get_char_index(
            ord(character)
        ):
            return str(font.name)
    return None


def drawable(text: str, any_font: bool = True) -> str:
    """With "?" for each character that would be drawn as an empty box."""
    lacking = {
        each for each in set(text) - {"\n"} if not (_font_with(each) if any_font else _font_with(each) == _OWN_FONT)
    }
    return text.translate(dict.fromkeys(map(ord, lacking), "?"))


def drawn_names(classes: Sequence[str], any_font: bool = True) -> dict[str, str]:
    """What pictures call each class: its name or, if that cannot be drawn, its number."""
    return {name: name if drawable(name, any_font) == name else f"class {at}" for at, name in enumerate(classes, 1)}


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=110, layout="constrained")


def _png(figure: Figure) -> bytes:
    for text in figure.findobj(Text):
        text.set_text(drawable(text.get_text()))
        text.set_fontfamily([_OWN_FONT, *sorted({*filter(None, map(_font_with, text.get_text()))} - {_OWN_FONT})])
    data = io.BytesIO()
    figure.savefig(data, format="png")
    return data.getvalue()


def no_chart(reason: str) -> bytes:
    figure = _figure(4.6, 0.8)
    figure.text(0.5, 0.5, textwrap.fill(reason, 60), ha="center", va="center")
    return _png(figure)


def _label_cells(axes: Axes, rows: Sequence[str], columns: Sequence[str]) -> None:
    def short(names: Sequence[str]) -> list[str]:
        return [name if len(name) <= 24 else f"{name[:23]}…" for name in names]

    axes.set_xticks(range(len(columns)), short(columns), rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), short(rows))


def confusion_chart(matrices: Mapping[str, Sequence[Sequence[int]]], classes: Sequence[str]) -> bytes:
    """A panel for each title. The last column counts clips without a prediction, and is shown only if there are any."""
    side, names = min(16, max(4, 1.8 + 0.27 * len(classes))), list(drawn_names(classes).values())
    figure = _figure((side + 0.6) * len(matrices), side)
    for place, (title, matrix) in enumerate(matrices.items(), 1):
        axes = figure.add_subplot(1, len(matrices), place, title=title, xlabel="predicted", ylabel="true")
        counts = np.array(matrix)
        counts = counts if counts[:, -1].any() else counts[:, :-1]
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=8)
        _label_cells(axes, names, [*names, "(none)"][: counts.shape[1]])
    return _png(figure)


def early_chart(summaries: Mapping[str, Summary], title: str) -> bytes:
    lines = {name: [(summary.observed, summary.early_accuracy)] for name, summary in summaries.items()}
    return line_chart(lines, title, "share of the clip observed", "accuracy", (0, 1.02))


def line_chart(
    lines: Mapping[str, Sequence[Line]], title: str, x: str, y: str, limits: tuple[float, float] | None = None
) -> bytes:
    """Each name has one colour, for all of its lines."""
    crowded = len(lines) > 4
    figure = _figure(7 if crowded else 4.6, 3.4)
    axes = figure.add_subplot(title=title, xlabel=x, ylabel=y)
    colours = matplotlib.colormaps["tab10"]
    for number, (name, own) in enumerate(lines.items()):
        colour, dashes = colours(number % 10), "-" if number < 10 else "--"
        for place, (xs, ys) in enumerate(own):
            marker = "." if len(xs) <= 10 else None
            alpha = 1 if len(own) == 1 else 0.4
            axes.plot(xs, ys, color=colour, ls=dashes, marker=marker, alpha=alpha, label=None if place else name)
    axes.set(ylim=limits)
    return _with_legend(figure, axes, beside=crowded)


def _with_legend(figure: Figure, axes: Axes, beside: bool) -> bytes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(
        frameon=False,
        fontsize=8,
        loc="center left" if beside else "best",
        bbox_to_anchor=(1, 0.5) if beside else None,
    )
    return _png(figure)


def labels_chart(clips: Sequence[float], accuracy: Sequence[float], models: Mapping[str, float], title: str) -> bytes:
    """A line for the quick classifier, and a mark for each of the study's own models, which had all of the clips."""
    figure = _figure(6.4, 3.4)
    axes = figure.add_subplot(title=title, xlabel="training clips", ylabel="accuracy", xscale="log", ylim=(0, 1.04))
    axes.plot(clips, accuracy, color="0.35", marker=".", label="quick linear classifier")
    for (name, own), marker in zip(sorted(models.items(), key=lambda each: -each[1]), "osD^v", strict=False):
        axes.plot(clips[-1], own, marker, fillstyle="none", label=name)
    axes.set_xticks(clips, [f"{each:.0f}" for each in clips])
    axes.minorticks_off()
    return _with_legend(figure, axes, beside=True)


def pairs_chart(importance: np.ndarray, title: str, rows: str, columns: str) -> bytes:
    figure = _figure(4.8, 4.4)
    axes = figure.add_subplot(title=title, xlabel=columns, ylabel=rows)
    axes.imshow(importance, cmap="Oranges")
    names = [joint.replace("_", " ") for joint in BODY_JOINTS]
    _label_cells(axes, names, names)
    return _png(figure)
