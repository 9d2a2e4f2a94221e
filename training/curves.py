"""Learning curves: the score watched during a run, and the chart of it."""

from __future__ import annotations

from pathlib import Path

import torch
from matplotlib.figure import Figure
from msgspec.structs import replace
from torch import nn

from .batches import Batches, Corpus
from .checkpoints import TrainingHistory
from .fitting import Scorer
from .losses import whole_loss
from .recipe import Recipe

_WATCHED_CROPS = 16


def watcher(held_out: Corpus, recipe: Recipe, device: torch.device) -> Scorer:
    """Scores a network on the same few held-out crops each time it is called."""
    plain = replace(recipe, batch=_WATCHED_CROPS, augmentation="flips", synthetic_share=0.0)
    rgb, target, weight = (tensor.to(device) for tensor in Batches(held_out, plain)[0])

    @torch.no_grad()
    def watch(network: nn.Module) -> dict[str, float]:
        logits = torch.cat([network(crops) for crops in torch.split(rgb, 4)])
        found, marked = (logits[:, 0] > 0) * weight[:, 0], target[:, 0]
        f1 = 2 * (found * marked).sum() / (found.sum() + (marked * weight[:, 0]).sum()).clamp(min=1)
        loss = whole_loss(recipe.loss, logits, target, weight)
        return {"held_out_loss": float(loss), "held_out_f1": float(f1)}

    return watch


def draw_curves(history: TrainingHistory, path: Path) -> None:
    watched = "held_out_f1" in history.curve[0]
    figure = Figure(figsize=(9 if watched else 5, 3.5), layout="constrained")
    charts = {"Loss": {"loss": "training", "held_out_loss": "held out"}}
    if watched:
        charts["Pixel F1"] = {"held_out_f1": "held out"}
    for place, (title, series) in enumerate(charts.items(), 1):
        axes = figure.add_subplot(1, len(charts), place, xlabel="Step", ylabel=title)
        for key, label in series.items():
            if key in history.curve[0]:
                points = [(point["step"], point[key]) for point in history.curve]
                axes.plot(
                    *zip(*points, strict=True), ".-", color=f"C{int(key != 'loss')}", label=label
                )
        axes.legend()
    figure.savefig(path, dpi=120, format="png")
