"""The fitting loop. It needs no GIS library, so it runs on a bare GPU machine."""

from __future__ import annotations

import copy
import math
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from fracture_mapper.core.job import Job
from fracture_mapper.models.networks import Standardised
from fracture_mapper.models.networks.baselines import BASELINES
from fracture_mapper.models.networks.cover import CoverNetwork

from .batches import Batches, Corpus
from .checkpoints import Checkpoint, TrainingHistory
from .losses import whole_loss
from .recipe import Recipe

CURVE_POINTS = 20
_CHECKPOINT_SECONDS = 60
_LOADER_WORKERS = 14
Scorer = Callable[[nn.Module], dict[str, float]]


def fit(
    network: Standardised,
    corpus: Corpus,
    recipe: Recipe,
    device: torch.device,
    job: Job,
    checkpoint: Checkpoint,
    teacher: Standardised | None = None,
    score: Scorer | None = None,
) -> tuple[Standardised, TrainingHistory]:
    """Train, resuming from the checkpoint. Returns the averaged network and the curves."""
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    for module in (network, teacher) if teacher else (network,):
        module.to(device).to(memory_format=torch.channels_last)
    average = copy.deepcopy(network).eval().requires_grad_(False)
    original = copy.deepcopy(average) if recipe.keep_heads else None
    # One site shows few kinds of cover, and would make that encoder forget the rest.
    held = [m.encoder for m in network.modules() if original and isinstance(m, CoverNetwork)]
    fixed = nn.ModuleList(held).requires_grad_(False)
    optimiser, both = _optimiser(network, recipe), nn.ModuleList([network, average])
    history = checkpoint.restore(both, optimiser)
    if device.type == "cpu":
        _keep_strides_in_float32(network)
    runner: nn.Module = network
    if distributed.is_initialized():
        idle = recipe.frozen_share > 0 or recipe.architecture in BASELINES  # some skip layers
        runner = DistributedDataParallel(network, find_unused_parameters=idle)
    scaler = torch.GradScaler(enabled=device.type == "cuda" and not _has_bfloat16(device))
    losses: list[Tensor] = []
    saved = time.monotonic()
    began, done = saved - history.seconds, _share_done(recipe, history, device)
    for rgb, target, weight in _loader(corpus, recipe, device, rank, history.step):
        if done >= 1:
            break
        job.progress(done, "Training")
        _follow_schedule(network, optimiser, recipe, done)
        fixed.eval()
        rgb, target, weight = (t.to(device, non_blocking=True) for t in (rgb, target, weight))
        with _mixed_precision(device):
            logits = runner(rgb)
            if teacher:
                _soften(target, weight, teacher, rgb)
            if original and logits.shape[1] > 1:
                _stand_in(target[:, 1:], weight[:, 1:], original, rgb)
        loss = whole_loss(recipe.loss, logits.float(), target, weight, recipe.cover_weight)
        optimiser.zero_grad()
        scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
        scaler.step(optimiser)
        scaler.update()
        losses.append(loss.detach())
        history.step, history.seconds = history.step + 1, time.monotonic() - began
        done = _share_done(recipe, history, device)
        blend(average, network, done / max(history.step * min(recipe.averaging_share, done), done))
        if done * CURVE_POINTS >= len(history.curve) + 1 or done >= 1:
            point = {"step": history.step, "loss": float(torch.stack(losses).mean())}
            history.curve.append(point | (score(average) if score and rank == 0 else {}))
            losses.clear()
        if rank == 0 and (done >= 1 or time.monotonic() - saved > _CHECKPOINT_SECONDS):
            checkpoint.save(both, optimiser, history)
            saved = time.monotonic()
    return average, history


@torch.no_grad()
def _soften(target: Tensor, weight: Tensor, teacher: Standardised, rgb: Tensor) -> None:
    """The teacher has as much say as a trusted label, and all of it where there is none."""
    taught = teacher(rgb).float().sigmoid()
    target, weight = (part[:, : taught.shape[1]] for part in (target, weight))
    target.lerp_(taught, 1 / (1 + weight))
    weight.add_(1).div_(2)


@torch.no_grad()
def _stand_in(target: Tensor, weight: Tensor, original: Standardised, rgb: Tensor) -> None:
    """Where nobody labelled cover or rank, hold the network to what it said before."""
    target.lerp_(original(rgb)[:, 1:].float().sigmoid(), 1 - weight)
    weight.fill_(1)


def _share_done(recipe: Recipe, history: TrainingHistory, device: torch.device) -> float:
    by_time = history.seconds / (60 * recipe.minutes) if recipe.minutes else 0.0
    if recipe.minutes and distributed.is_initialized():  # every rank must stop on the same step
        agreed = torch.tensor(by_time, device=device)
        distributed.broadcast(agreed, 0)
        by_time = float(agreed)
    return min(max(history.step / recipe.steps, by_time), 1.0)


def _loader(
    corpus: Corpus, recipe: Recipe, device: torch.device, rank: int, first: int
) -> DataLoader[tuple[Tensor, Tensor, Tensor]]:
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = min(cores - 1, _LOADER_WORKERS) if device.type == "cuda" and cores > 1 else 0
    return DataLoader(
        Batches(corpus, recipe, rank, max(workers, 1)),
        batch_size=None,
        sampler=range(first, recipe.steps),
        num_workers=workers,
        pin_memory=device.type == "cuda",
    )


def _optimiser(network: Standardised, recipe: Recipe) -> torch.optim.Optimizer:
    encoder = {parameter for name, parameter in network.named_parameters() if ".encoder." in name}
    groups = [
        {
            "params": [
                parameter
                for parameter in network.parameters()
                if (parameter in encoder) == in_encoder and (parameter.dim() > 1) == decays
            ],
            "share": recipe.encoder_rate_share if in_encoder else 1.0,
            "weight_decay": recipe.weight_decay if decays else 0.0,
        }
        for in_encoder in (True, False)
        for decays in (True, False)
    ]
    if recipe.optimiser == "rmsprop":
        return torch.optim.RMSprop(groups, momentum=0.9)
    kind = torch.optim.AdamW if recipe.optimiser == "adamw" else torch.optim.Adam
    return kind(groups, betas=(0.9, 0.99), fused=True)


def _follow_schedule(
    network: Standardised, optimiser: torch.optim.Optimizer, recipe: Recipe, done: float
) -> None:
    warm = min((done + 1 / recipe.steps) / recipe.warmup_share, 1) if recipe.warmup_share else 1
    cosine = 0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2
    rate = recipe.learning_rate * warm * (cosine if recipe.schedule == "cosine" else 1)
    for group in optimiser.param_groups:
        group["lr"] = rate * group["share"]
    learning = done >= recipe.frozen_share
    network.train()
    network.get_submodule("network.encoder").train(learning).requires_grad_(learning)


@torch.no_grad()
def blend(average: nn.Module, network: nn.Module, share: float) -> None:
    for kept, new in zip(average.state_dict().values(), network.state_dict().values(), strict=True):
        if kept.is_floating_point():
            kept.lerp_(new, share)


def _keep_strides_in_float32(network: nn.Module) -> None:
    """oneDNN has no quick bfloat16 gradient for a depthwise convolution that strides."""

    def forward(layer: nn.Conv2d, features: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return nn.Conv2d.forward(layer, features.float()).to(features.dtype)

    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.stride[0] > 1:
            layer.forward = partial(forward, layer)  # type: ignore[method-assign]


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # Emulated bfloat16 is several times slower than float32.
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def _mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    native = _has_bfloat16(device)
    kind = torch.bfloat16 if native else torch.float16
    return torch.autocast(device.type, kind, enabled=native or device.type == "cuda")
