"""Losses over logits, a target from 0 to 1, and a weight for each pixel."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional

_CELL = 8  # px


def cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    total = functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")
    return total / weight.sum().clamp(min=1)


def bce_dice(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    found = logits.sigmoid() * weight
    dice = (2 * (found * target).sum() + 1) / (found.sum() + (target * weight).sum() + 1)
    return cross_entropy(logits, target, weight) + 1 - dice


def trace(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """BCE and Dice on pixels, and again on the strongest answer in each small cell.

    A trace is as good as the crest of its ridge. The second term lets a label be a few pixels off,
    and charges a gap or a stray spur as much as its length, however thin it is.
    """
    crest, present = functional.max_pool2d(logits, _CELL), functional.max_pool2d(target, _CELL)
    return bce_dice(logits, target, weight) + bce_dice(
        crest, present, functional.avg_pool2d(weight, _CELL)
    )


LOSSES = {"trace": trace, "bce-dice": bce_dice, "cross-entropy": cross_entropy}
