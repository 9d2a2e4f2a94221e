"""The papers' baselines, from segmentation-models-pytorch and torchvision.

U-Net's encoder is ResNet-18, where the MSEM paper's U-Nets use VGG.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import get_model

from fracture_mapper.models.networks.blocks import ENCODER as MOBILENET
from fracture_mapper.models.networks.blocks import PRIOR_LOGIT

_RESNET18, _RESNET50 = "tu-resnet18.a1_in1k", "tu-resnet50.a1_in1k"


class PyramidLevel(nn.Module):
    """A level of PSPNet. It pools by matrix products, as ONNX has no adaptive pooling."""

    def __init__(self, bins: int, convolve: nn.Module) -> None:
        super().__init__()
        self.bins, self.convolve = bins, convolve

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = (self._shares(features, axis) for axis in (2, 3))
        pooled = self.convolve(rows @ features @ columns.transpose(0, 1))
        size = features.shape[2:]
        return functional.interpolate(pooled, size, mode="bilinear", align_corners=True)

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
        self.model = _with_prior(get_model(name, num_classes=1, weights_backbone=weights))

    @property
    def encoder(self) -> nn.Module:
        return self.model.get_submodule("backbone")

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(images)["out"]
        return logits


def _smp(decoder: str, encoder: str, *, pretrained: bool) -> nn.Module:
    import segmentation_models_pytorch as smp  # slow to import, and mapping seldom needs it

    weights = (True if encoder.startswith("tu-") else "imagenet") if pretrained else None
    if decoder != "pspnet":
        return _with_prior(smp.create_model(decoder, encoder, weights))
    # The library's default would drop the encoder's last two stages.
    network = smp.PSPNet(encoder, weights, encoder_depth=5, output_stride=8)
    levels = network.decoder.psp.blocks
    for index, level in enumerate(levels):
        levels[index] = PyramidLevel(level.pool_size, level.pool[1])
    return _with_prior(network)


def _with_prior(network: nn.Module) -> nn.Module:
    """Starting from the same answer as our own networks, so that a short comparison is fair."""
    last = [part for part in network.modules() if isinstance(part, nn.Conv2d)][-1]
    nn.init.constant_(last.get_parameter("bias"), PRIOR_LOGIT)
    return network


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
