"""Scores, pooled over images: the papers' pixel metrics, trace F1 and whole traces.

Pixel metrics have no tolerance. What the papers call sensitivity is `recall_fracture`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import mean
from typing import Any

import numpy as np
from skimage.morphology import skeletonize

from .examples import Array, distance_to

TOLERANCE = 5  # px
_LEVELS = 255


@dataclass(frozen=True)
class Matches:
    """Masks of mapped pixels that are right or wrong, and of centreline that is found or missed."""

    right: Array
    wrong: Array
    found: Array
    missed: Array

    @classmethod
    def between(cls, mapped: Array, truth: Array, area: Array) -> Matches:
        centre = skeletonize(truth) & area  # type: ignore[no-untyped-call]
        near_truth = distance_to(truth) <= TOLERANCE
        # A trace anywhere inside a full-width label has found it.
        near_mapped = distance_to(mapped) <= TOLERANCE + distance_to(~truth) - 1
        inside = mapped & area
        return cls(
            inside & near_truth, inside & ~near_truth, centre & near_mapped, centre & ~near_mapped
        )


@dataclass
class Tally:
    levels: Array = field(
        default_factory=lambda: np.zeros((2, _LEVELS), np.int64)
    )  # rock, fracture
    traced: Array = field(default_factory=lambda: np.zeros(4, np.int64))
    whole: list[bool] = field(default_factory=list)

    def add_pixels(self, probability: Array, truth: Array, area: Array) -> None:
        for row, pixels in enumerate((area & ~truth, area & truth)):
            self.levels[row] += np.bincount(probability[pixels], minlength=_LEVELS)

    def add_traces(self, matches: Matches) -> None:
        masks = (matches.right, matches.wrong, matches.found, matches.missed)
        self.traced += [np.count_nonzero(mask) for mask in masks]

    def scores(self, threshold: float) -> dict[str, float | None]:
        right, wrong, found, missed = self.traced.tolist()
        precision, recall = _score(right, right + wrong), _score(found, found + missed)
        return {
            "trace_f1": _harmonic(precision, recall),
            "trace_precision": precision,
            "trace_recall": recall,
            "whole_share": float(np.mean(self.whole)) if self.whole else None,
            **self._pixel_scores(round(threshold * (_LEVELS - 1))),
        }

    def _pixel_scores(self, cut: int) -> dict[str, float]:
        """As in the MSEM paper, precision, recall and F1 are means over rock and fracture."""
        (tn, fp), (fn, tp) = ((int(row[:cut].sum()), int(row[cut:].sum())) for row in self.levels)
        total = tn + fp + fn + tp
        precision, recall = _score(tp, tp + fp), _score(tp, tp + fn)
        specificity = _score(tn, tn + fp)
        mean_precision, mean_recall = (
            (precision + _score(tn, tn + fn)) / 2,
            (recall + specificity) / 2,
        )
        iou_fracture, iou_rock = _score(tp, tp + fp + fn), _score(tn, tn + fp + fn)
        by_chance = _score((tp + fp) * (tp + fn) + (tn + fn) * (tn + fp), total**2)
        rock, fracture = self.levels[:, ::-1]
        precisions = fracture.cumsum() / np.maximum((rock + fracture).cumsum(), 1)
        return {
            "accuracy": _score(tp + tn, total),
            "mpa": mean_recall,
            "miou": (iou_fracture + iou_rock) / 2,
            "precision": mean_precision,
            "recall": mean_recall,
            "f1": _harmonic(mean_precision, mean_recall),
            "kappa": _score(_score(tp + tn, total) - by_chance, 1 - by_chance),
            "iou_fracture": iou_fracture,
            "iou_rock": iou_rock,
            "precision_fracture": precision,
            "recall_fracture": recall,
            "f1_fracture": _harmonic(precision, recall),
            "specificity": specificity,
            "pixel_ap": _score(float(precisions @ fracture), tp + fn),
        }


def averaged(folds: list[dict[str, Any]]) -> dict[str, Any]:
    """Each score's mean over the folds that have it."""
    known = {
        key: [fold[key] for fold in folds if fold[key] is not None] for f in folds for key in f
    }
    return {key: mean(values) if values else None for key, values in known.items()}


def _score(part: float, whole: float) -> float:
    """A model that marks nothing scores 0; NULL would drop out of a mean."""
    return part / whole if whole else 0.0


def _harmonic(first: float, second: float) -> float:
    return _score(2 * first * second, first + second)
