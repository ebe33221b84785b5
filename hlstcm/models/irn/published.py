"""Accuracies that the IRN paper states in its text. Its authors chose epochs and reruns on the test folds."""

from collections.abc import Mapping

PUBLISHED: Mapping[tuple[str, str | None], Mapping[str, Mapping[str, float]]] = {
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
"""(dataset, protocol or None for any) -> model -> column -> percent."""
