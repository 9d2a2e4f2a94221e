"""The papers' baselines, from segmentation-models-pytorch and torchvision."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import get_model

from fracture_mapper.models.networks.blocks import PRIOR_LOGIT
from fracture_mapper.models.networks.msem import ENCODER as MOBILENET

_RESNET18, _RESNET50 = "tu-resnet18.a1_in1k", "tu-resnet50.a1_in1k"


class BinMeans(nn.Module):
    """Adaptive average pooling as two matrix products, because ONNX has none for a free size."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.bins = bins

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = (self._shares(features, axis) for axis in (2, 3))
        return rows @ features @ columns.T

    def _shares(self, features: Tensor, axis: int) -> Tensor:
        length = features.shape[axis]
        cells = torch.arange(length, device=features.device) * self.bins
        starts = torch.arange(self.bins, device=features.device).unsqueeze(1) * length
        inside = ((cells + self.bins > starts) & (cells < starts + length)).to(features.dtype)
        return inside / inside.sum(1, keepdim=True)


class Torchvision(nn.Module):
    def __init__(self, name: str, *, pretrained: bool) -> None:
        super().__init__()
        weights = "DEFAULT" if pretrained else None
        self.model = _adapted(get_model(name, num_classes=1, weights_backbone=weights))

    @property
    def encoder(self) -> nn.Module:
        return self.model.get_submodule("backbone")

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(images)["out"]
        return logits


def _smp(decoder: str, encoder: str, *, pretrained: bool) -> nn.Module:
    import segmentation_models_pytorch as smp  # slow to import, and mapping seldom needs it

    weights = True if encoder.startswith("tu-") else "imagenet"
    return _adapted(smp.create_model(decoder, encoder, weights if pretrained else None))


def _adapted(network: Any) -> nn.Module:
    """Exportable, and starting from the same prior as our own networks."""
    for name, part in list(network.named_modules()):
        if isinstance(part, nn.AdaptiveAvgPool2d) and isinstance(part.output_size, tuple):
            network.set_submodule(name, BinMeans(part.output_size[0] or 1))
    last = [part for part in network.modules() if isinstance(part, nn.Conv2d)][-1]
    nn.init.constant_(last.get_parameter("bias"), PRIOR_LOGIT)
    adapted: nn.Module = network
    return adapted


BASELINES: dict[str, Callable[..., nn.Module]] = {
    "unet": partial(_smp, "unet", _RESNET18),
    "unetplusplus": partial(_smp, "unetplusplus", _RESNET18),
    "fcn": partial(Torchvision, "fcn_resnet50"),
    "pspnet": partial(_smp, "pspnet", f"tu-{MOBILENET}"),
    "lraspp": partial(Torchvision, "lraspp_mobilenet_v3_large"),
    "deeplabv3-resnet50": partial(_smp, "deeplabv3", _RESNET50),
    "deeplabv3plus-mobilenetv2": partial(_smp, "deeplabv3plus", f"tu-{MOBILENET}"),
    "deeplabv3plus-resnet50": partial(_smp, "deeplabv3plus", _RESNET50),
    "deeplabv3plus-xception": partial(_smp, "deeplabv3plus", "tu-xception41"),
    "hrnet": partial(_smp, "segformer", "tu-hrnet_w18"),
    "segformer": partial(_smp, "segformer", "mit_b0"),
}
