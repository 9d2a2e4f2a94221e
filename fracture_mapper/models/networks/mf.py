"""MF-DeepLabv3+, for tunnel faces: DeepLabv3+ on grey input, with MSCA and feature smoothing.

The paper does not place them. Here they follow ASPP, in that order, which gives its parameter
counts within 0.1%.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from fracture_mapper.models.networks.blocks import MEAN, SPREAD, conv_block
from fracture_mapper.models.networks.msem import Msem

_WIDTH = 256
_LUMA = (0.299, 0.587, 0.114)


class Msca(nn.Module):
    """Multi-scale cross attention (equation 1): three dilations, fused and reweighted.

    The paper's 1.835 M parameters leave room for one dense 1x1 convolution. It makes the attention
    map here, and the fusion mixes the three scales of each channel.
    """

    RATES = (1, 3, 5)

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(conv_block(width, width, 3, rate) for rate in self.RATES)
        self.fuse = nn.Conv2d(width * len(self.RATES), width, 1, groups=width)
        self.attention = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        by_channel = torch.stack([scale(features) for scale in self.scales], dim=2)
        fused: Tensor = self.fuse(by_channel.flatten(1, 2))
        weights: Tensor = self.attention(fused).sigmoid()
        return fused * weights


class Smoothing(nn.Module):
    """The feature smoothing module: a separable convolution with dropout, added to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.refine = nn.Sequential(conv_block(width, width, 3, separable=True), nn.Dropout(0.1))

    def forward(self, features: Tensor) -> Tensor:
        smoothed: Tensor = features + self.refine(features)
        return smoothed


class Grey(nn.Conv2d):
    """Turns standardised colour into standardised grey, in the three channels an encoder takes."""

    def __init__(self) -> None:
        super().__init__(3, 3, 1)
        luma, mean, spread = (torch.tensor(values) for values in (_LUMA, MEAN, SPREAD))
        self.weight.data = torch.outer(1 / spread, luma * spread).view(3, 3, 1, 1)
        self.get_parameter("bias").data = (luma @ mean - mean) / spread
        self.requires_grad_(False)


class Mf(Msem):
    def __init__(
        self,
        *,
        msca: bool = True,
        smoothing: bool = True,
        grey: bool = True,
        pretrained: bool = False,
    ) -> None:
        super().__init__(magf=False, scsa=False, eucb=False, pretrained=pretrained)
        self.colour = Grey() if grey else nn.Identity()
        self.attention = nn.Sequential(
            Msca(_WIDTH) if msca else nn.Identity(),
            Smoothing(_WIDTH) if smoothing else nn.Identity(),
        )

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, ...]:
        return super().forward(self.colour(images))
