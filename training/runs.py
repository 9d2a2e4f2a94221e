"""A run turns one recipe and one choice of labelled images into a model file."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from msgspec import to_builtins
from msgspec.structs import replace
from torch import distributed, nn

from fracture_mapper import __version__
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.job import Job
from fracture_mapper.models.backends import choose_device
from fracture_mapper.models.conversion import load_network
from fracture_mapper.models.enhancement_steps import parse_steps
from fracture_mapper.models.file import load_model
from fracture_mapper.models.networks import Standardised, build
from fracture_mapper.models.networks.cover import CoverNetwork
from fracture_mapper.models.quantisation import RANGES_KEY

from .batches import Batches, Corpus
from .calibration import activation_ranges
from .checkpoints import Checkpoint, TrainingHistory
from .corpus import gather
from .curves import watcher
from .fitting import blend, fit
from .labelled import Labelled
from .recipe import Recipe, Source

_CALIBRATION_BATCHES = 12
Sets = Sequence[tuple[Source, Sequence[Labelled]]]


@dataclass(frozen=True)
class Run:
    network: Standardised
    card: dict[str, Any]
    history: TrainingHistory


@contextmanager
def training_device(wanted: str) -> Iterator[torch.device]:
    """The device of this process, which joins its peers if torchrun started it."""
    kind = choose_device(wanted)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield torch.device(kind)
        return
    if kind == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if kind == "cuda" else "gloo")
    try:
        yield torch.device(kind)
    finally:
        distributed.destroy_process_group()


def train_once(
    job: Job,
    recipe: Recipe,
    sets: Sets,
    held_out: set[str],
    data: Path,
    device: torch.device,
    checkpoint: Path,
) -> Run:
    torch.manual_seed(recipe.seed)
    network, card = _starting_point(recipe)
    steps = parse_steps(recipe.preprocessing or card.get("preprocessing", []))
    recipe = replace(recipe, preprocessing=[step.record() for step in steps])
    kept, watched = (
        [(source, [i for i in images if (i.scene in held_out) == out]) for source, images in sets]
        for out in (False, True)
    )
    corpus = gather(kept, recipe, data)
    watch = (
        watcher(gather(watched, replace(recipe, backgrounds=""), data), recipe, device)
        if held_out
        else None
    )
    teacher = load_network(load_model(recipe.teacher)) if recipe.teacher else None
    if teacher:
        _borrow(network, teacher)
    if recipe.clear_unreached:
        _clear_unreached(network, recipe.crop)
    state = Checkpoint(checkpoint, _fingerprint(recipe, corpus))
    # The loss would undo a calibrated model's operating point, so it is set aside while fitting.
    shift, network.shift = float(network.shift), torch.zeros(1)
    if recipe.loss == "cover":
        cover, history = fit(_cover_of(network), corpus, recipe, device, job, state)
        network.network.cover = cover.network
    else:
        network, history = fit(network, corpus, recipe, device, job, state, teacher, watch)
    network.shift += shift
    for earlier, share in recipe.average_with.items():
        blend(network, load_network(load_model(earlier)).to(device), share)
    if recipe.cover_from:
        network.network.cover = _cover_of(load_network(load_model(recipe.cover_from))).network
        card["switches"] = card["switches"] | {"cover_encoder": True}
    network.to(device).shift -= math.log(recipe.threshold / (1 - recipe.threshold))
    if recipe.int8 or RANGES_KEY in card:
        batches = Batches(corpus, recipe)
        samples = (batches[step][0].to(device) for step in range(_CALIBRATION_BATCHES))
        card[RANGES_KEY] = activation_ranges(network.eval(), samples, card.get(RANGES_KEY))
    used = [
        {
            "name": Path(source.folder).name or data.name,
            "images": len(images),
            "credit": source.credit,
        }
        for source, images in kept
    ]
    if recipe.backgrounds:
        used.append({"name": "textures of synthetic rock", "credit": recipe.backgrounds_credit})
    card |= {
        "made_by": f"Fracture Mapper {__version__}",
        "target": recipe.target,
        "preprocessing": recipe.preprocessing,
        "licence": recipe.licence or card.get("licence", ""),
        "training_data": [old for old in card.get("training_data", []) if old not in used] + used,
        "recipe": _without_folders(to_builtins(recipe)) | {"steps": history.step},
        "curves": history.curve,
        "scores": {},
    }
    return Run(network, card, history)


def _without_folders(setting: Any) -> Any:
    """Model files are passed on, so a path in the recipe is cut down to its name."""
    if isinstance(setting, dict):
        return {_without_folders(key): _without_folders(value) for key, value in setting.items()}
    if isinstance(setting, list | tuple):
        return [_without_folders(value) for value in setting]
    is_path = isinstance(setting, str) and (
        Path(setting).is_absolute() or setting.endswith(".onnx")
    )
    return Path(setting).name if is_path else setting


def _cover_of(network: Standardised) -> Standardised:
    cover = getattr(network.network, "cover", None)
    if not isinstance(cover, CoverNetwork):
        raise InputError(
            "This recipe needs a network whose cover has its own encoder; turn on the switches "
            "rock_heads and cover_encoder."
        )
    return Standardised(cover)


def _starting_point(recipe: Recipe) -> tuple[Standardised, dict[str, Any]]:
    if recipe.start:
        model = load_model(recipe.start)
        trained, card = load_network(model), dict(model.card)
        card["switches"] = card.get("switches", {}) | recipe.switches
        network = build(card["architecture"], card["switches"])
        anew = tuple(recipe.fresh)
        kept = {
            key: value for key, value in trained.state_dict().items() if not key.startswith(anew)
        }
        network.load_state_dict(kept, strict=False)
        return network, card
    pretrained = recipe.pretrained and not recipe.teacher
    network = build(recipe.architecture, recipe.switches, pretrained=pretrained)
    return network, {"architecture": recipe.architecture, "switches": recipe.switches}


def _borrow(network: Standardised, teacher: Standardised) -> None:
    """Take the teacher's encoder, and its cover head."""
    lent = {
        key: value
        for key, value in teacher.state_dict().items()
        if key.startswith(("network.encoder.", "network.cover."))
    }
    network.load_state_dict(lent, strict=False)


@torch.no_grad()
def _clear_unreached(network: Standardised, crop: int) -> None:
    """Taps that meet only padding on a crop do not learn, and would spoil a whole tile."""

    def clear(layer: nn.Conv2d, inputs: tuple[torch.Tensor]) -> None:
        if layer.dilation[0] >= inputs[0].shape[-1]:
            layer.weight[..., ::2, :] = layer.weight[..., ::2] = 0

    dilated = [m for m in network.modules() if isinstance(m, nn.Conv2d) and m.dilation[0] > 1]
    hooks = [layer.register_forward_pre_hook(clear) for layer in dilated]
    network.eval()(torch.zeros(1, 3, crop, crop))
    for hook in hooks:
        hook.remove()


def _fingerprint(recipe: Recipe, corpus: Corpus) -> str:
    """Changes with anything that would change the fitted weights."""
    digest = hashlib.sha256(
        repr(
            replace(
                recipe,
                threshold=0.5,
                average_with={},
                cover_from="",
                int8=False,
                licence="",
                checks=[],
            )
        ).encode()
    )
    for _, examples in corpus.sets:
        for example in examples:
            for layer in example.layers():
                digest.update(layer.tobytes())
    for model in filter(None, (recipe.start, recipe.teacher)):
        digest.update(load_model(model).sha256.encode())
    return digest.hexdigest()
