"""MSEM-DeepLabv3+: MobileNetV2, ASPP, SCSA, EUCB up-sampling and MAGF fusion.

The paper's text leaves some wiring open. These widths give its 5.82 M parameters: MobileNetV2 to
320 channels at 1/16, an ASPP of 256 at rates 6, 12 and 18, and two dense 3x3 convolutions. SCSA
follows ASPP, and EUCB is EMCAD's block, used twice. Unlike the paper's, the head answers for each
quarter of a 4 px cell, which thin cracks need, and ends in one sigmoid, not a two-class softmax.
"""

from __future__ import annotations

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from fracture_mapper.models.networks.attention import Magf, Scsa
from fracture_mapper.models.networks.blocks import (
    ENCODER,
    PRIOR_LOGIT,
    Aspp,
    Eucb,
    conv_block,
    doubled,
)
from fracture_mapper.models.networks.cover import CoverHead, CoverNetwork


class Concatenation(nn.Module):
    """DeepLabv3+'s own fusion, used when MAGF is off."""

    SHALLOW_WIDTH = 48

    def __init__(self, shallow: int) -> None:
        super().__init__()
        self.align = conv_block(shallow, self.SHALLOW_WIDTH)

    def forward(self, shallow: Tensor, deep: Tensor) -> Tensor:
        return torch.cat([self.align(shallow), deep], dim=1)


class HalfResolutionHead(nn.Module):
    """A last stage that sees the encoder's finest features, where hairline cracks survive."""

    def __init__(self, width: int, fine: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(width, fine, 1)
        self.lateral = nn.Conv2d(fine, fine, 1, bias=False)
        self.refine = conv_block(fine, fine, 3)
        self.classify = nn.Conv2d(fine, 1, 1)
        nn.init.constant_(self.classify.get_parameter("bias"), PRIOR_LOGIT)

    def forward(self, features: Tensor, fine: Tensor) -> Tensor:
        merged = doubled(self.narrow(features)) + self.lateral(fine)
        logits: Tensor = self.classify(self.refine(merged.relu()))
        return logits


class SubPixelHead(nn.Module):
    """DeepLabv3+'s 1x1 classifier, answering for each quarter of its 4 px cell."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.classify = nn.Conv2d(width, 4, 1)
        self.classify.weight.data[1:] = self.classify.weight.data[:1]  # starts without a pattern
        nn.init.constant_(self.classify.get_parameter("bias"), PRIOR_LOGIT)

    def forward(self, features: Tensor, fine: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.classify(features), 2)


class Msem(nn.Module):
    """The paper's network, or with `light` a narrow one that keeps every module.

    The light one lets the encoder reach 1/32 of the image rather than dilating it at 1/16, and
    wins the detail back by adding each encoder stage on the way up. `rock_heads` adds two maps to
    the fractures': which of them are major, and where cover hides the rock. With
    `cover_encoder`, cover does not share the fractures' encoder.
    """

    def __init__(
        self,
        *,
        light: bool = False,
        aspp: bool = True,
        magf: bool = True,
        scsa: bool = True,
        eucb: bool = True,
        rock_heads: bool = False,
        cover_encoder: bool = False,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        width, stride, rates = (64, 32, (1, 2, 3)) if light else (256, 16, (6, 12, 18))
        self.encoder = timm.create_model(
            ENCODER, pretrained=pretrained, features_only=True, output_stride=stride
        )
        fine, shallow, eighth, sixteenth, deep = 16, 24, 32, 96, 320
        self.context = Aspp(deep, width, rates, light) if aspp else conv_block(deep, width)
        self.attention: nn.Module = Scsa(width) if scsa else nn.Identity()
        self.upsample = nn.ModuleList(
            Eucb(width, width) if eucb else nn.Upsample(scale_factor=2.0, mode="bilinear")
            for _ in range(3 if light else 2)
        )
        self.laterals = nn.ModuleList(
            conv_block(channels, width) for channels in ((sixteenth, eighth) if light else ())
        )
        self.fuse = Magf(shallow, width) if magf else Concatenation(shallow)
        fused = width if magf else width + Concatenation.SHALLOW_WIDTH
        self.decoder = nn.Sequential(
            conv_block(fused, width, 3, separable=light),
            conv_block(width, width, 3, separable=light),
        )
        self.head = HalfResolutionHead(width, fine) if light else SubPixelHead(width)
        self.rock_heads = rock_heads
        if rock_heads:
            self.major = nn.Conv2d(width, 1, 1)
            self.cover = (
                CoverNetwork(pretrained) if cover_encoder else CoverHead((deep, sixteenth, eighth))
            )

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, ...]:
        fine, shallow, eighth, sixteenth, deep = self.encoder(images)
        features = self.attention(self.context(deep))
        for level, upsample in enumerate(self.upsample):
            features = upsample(features)
            if level < len(self.laterals):
                features = features + self.laterals[level]((sixteenth, eighth)[level])
        features = self.decoder(self.fuse(shallow, features))
        fractures = doubled(self.head(features, fine))
        if not self.rock_heads:
            return fractures
        seen = images if isinstance(self.cover, CoverNetwork) else (deep, sixteenth, eighth)
        return fractures, self.major(features), self.cover(seen)
