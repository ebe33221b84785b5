"""The accuracies that the two papers publish, in percent."""

from collections.abc import Mapping

Figures = Mapping[tuple[str, str | None], Mapping[str, Mapping[str, float]]]
"""(dataset, protocol or None for any) -> model -> class or "average", which is the mean over classes."""


def _table(classes: str, **rows: tuple[float, ...]) -> Mapping[str, Mapping[str, float]]:
    return {model: dict(zip((*classes.split(), "average"), row, strict=True)) for model, row in rows.items()}


HLSTCM_PUBLISHED: Figures = {
    ("bit", None): _table(
        "bow boxing handshake high-five hug kick pat push",
        b1=(100.00, 75.00, 62.50, 56.25, 93.75, 68.75, 56.25, 62.50, 71.88),
        b2=(100.00, 75.00, 84.50, 84.50, 88.00, 88.00, 70.00, 78.00, 83.50),
        b3=(100.00, 79.00, 84.50, 84.50, 94.75, 88.00, 80.50, 90.00, 87.66),
        b4=(100.00, 82.00, 85.75, 84.50, 94.75, 88.00, 83.00, 90.00, 88.50),
        co_lstsm=(100.00, 90.50, 92.50, 92.50, 94.75, 88.00, 90.50, 94.25, 92.88),
        hlstcm=(100.00, 92.50, 94.75, 95.50, 94.75, 89.50, 91.00, 94.25, 94.03),
    ),
    ("ut", "set1"): _table(
        "handshake hug kick point punch push",
        b1=(90.00, 80.00, 80.00, 80.00, 80.00, 80.00, 81.67),
        b2=(90.00, 80.00, 90.00, 80.00, 90.00, 80.00, 85.00),
        b3=(100.00, 100.00, 90.00, 80.00, 90.00, 80.00, 90.00),
        b4=(100.00, 100.00, 90.00, 90.00, 90.00, 80.00, 91.67),
        co_lstsm=(100.00, 100.00, 90.00, 100.00, 90.00, 90.00, 95.00),
        hlstcm=(100.00, 100.00, 100.00, 100.00, 100.00, 90.00, 98.33),
    ),
    ("cad", None): _table(
        "crossing waiting queuing walking talking",
        b1=(46.21, 53.69, 70.20, 61.19, 74.33, 61.12),
        b2=(52.38, 54.50, 73.89, 61.45, 76.35, 63.71),
        b3=(52.46, 54.61, 82.00, 61.21, 79.85, 66.02),
        b4=(62.60, 65.25, 90.74, 78.33, 95.36, 78.46),
        co_lstsm=(65.50, 64.85, 94.67, 75.33, 95.33, 79.14),
        hlstcm=(65.50, 68.29, 97.90, 87.69, 99.35, 83.75),
    ),
    ("volleyball", None): _table(
        "l_pass r_pass l_set r_set l_spike r_spike l_winpoint r_winpoint",
        b1=(62.8, 62.1, 71.4, 58.7, 65.1, 76.5, 63.7, 61.6, 65.2),
        b2=(64.6, 66.5, 76.5, 62.7, 77.7, 74.0, 70.6, 68.0, 70.1),
        b3=(74.4, 77.3, 81.8, 69.7, 88.2, 83.7, 78.6, 78.0, 79.0),
        b4=(77.0, 80.9, 84.1, 68.3, 88.8, 85.3, 88.0, 87.7, 82.5),
        co_lstsm=(81.3, 79.5, 85.1, 70.7, 88.8, 85.5, 88.7, 86.9, 83.3),
        hlstcm=(83.9, 88.1, 90.3, 80.4, 93.4, 89.8, 88.7, 92.4, 88.4),
    ),
}
"""Tables I to IV of Shu et al."""

IRN_PUBLISHED: Figures = {
    ("sbu", None): {
        "irn_inter_central_plain": {"average": 88.7},
        "irn_intra_central_plain": {"average": 95.4},
        "irn_naive_central": {"average": 92.0},
        "irn_inter": {"average": 94.6},
        "irn_intra": {"average": 95.2},
        "irn": {"average": 98.2},
    },
    ("ut", "set1"): {"irn": {"average": 98.3}},
    ("ut", "set2"): {"irn": {"average": 96.7}},
    ("ntu60", "cross_subject"): {"irn": {"average": 90.5}},
    ("ntu60", "cross_view"): {"irn": {"average": 93.5}},
    ("ntu120", "cross_subject"): {"irn": {"average": 77.7}},
    ("ntu120", "cross_setup"): {"irn": {"average": 79.6}},
}
"""What the IRN paper states in its text. Its authors chose epochs and reruns on the test folds."""
