"""SMG-Net (Fang et al. 2025): a six-level separable U-Net with SACP, MRFE and GSSFusion.

The paper's text leaves the widths and the modules' places open. Here MRFE is at all five halvings,
GSSFusion at every skip, and SACP from 1/4 down. The decoder stops at half resolution.
"""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from fracture_mapper.models.networks.blocks import PRIOR_LOGIT, conv_block, doubled

WIDTHS = (12, 24, 32, 48, 64, 96)  # from full resolution down to 1/32


def diagonal_sums(features: Tensor) -> Tensor:
    """The sum along each line of constant row + column.

    Padded rows that are read back one place shorter each slide one place further to the right,
    which stands the diagonals upright. Unlike indexing, this exports for any size of tile.
    """
    rows, columns = features.shape[2:]
    length = rows + columns - 1
    flat = functional.pad(features, (0, rows)).flatten(2)[:, :, : rows * length]
    return flat.reshape(-1, features.shape[1], rows, length).sum(2)


def along_diagonals(strip: Tensor, rows: int, columns: int) -> Tensor:
    """The map that holds the strip's value number row + column at each place."""
    flat = strip.repeat(1, 1, rows + 1)[:, :, : rows * (rows + columns)]
    return flat.reshape(-1, strip.shape[1], rows, rows + columns)[:, :, :, :columns]


class Sacp(nn.Module):
    """Structure-aware cross-directional pooling: a gate from rows, columns and both diagonals.

    The 1x1 fusion of the four spread-out maps is done on the strips, where it is the same sum.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rows, self.columns, self.rising, self.falling = (
            nn.Sequential(
                nn.Conv1d(width, width, 3, padding=1, groups=width, bias=False),
                nn.BatchNorm1d(width),
                nn.Conv1d(width, width, 1),
            )
            for _ in range(4)
        )

    def forward(self, features: Tensor) -> Tensor:
        gate: Tensor = (
            self.rows(features.mean(3)).unsqueeze(3)
            + self.columns(features.mean(2)).unsqueeze(2)
            + self._diagonal(features, self.rising)
            + self._diagonal(features.flip(2), self.falling).flip(2)
        )
        return features * gate.sigmoid()

    @staticmethod
    def _diagonal(features: Tensor, enhance: nn.Module) -> Tensor:
        means = diagonal_sums(features) / diagonal_sums(torch.ones_like(features[:1, :1]))
        return along_diagonals(enhance(means), features.shape[2], features.shape[3])


class Mrfe(nn.Module):
    """Multi-route feature extraction: four ways to halve a map, fused.

    The routes are separable. The paper's slicing, shuffling and 1x1 are one 2x2 convolution.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.strided, self.content, self.gate = (
            nn.Sequential(
                nn.Conv2d(inputs, inputs, 3, 2, 1, groups=inputs, bias=False),
                nn.Conv2d(inputs, inputs, 1),
            )
            for _ in range(3)
        )
        self.pooled = nn.Sequential(nn.AvgPool2d(2), nn.Conv2d(inputs, inputs, 1))
        # Slicing into 2x2 phases, shuffling and a 1x1 convolution are together this convolution.
        self.sliced = nn.Conv2d(inputs, inputs, 2, 2)
        self.fuse = nn.Sequential(
            nn.Conv2d(4 * inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs)
        )

    def forward(self, features: Tensor) -> Tensor:
        routes = [route(features) for route in (self.strided, self.pooled, self.sliced)]
        routes.append(self.content(features) * self.gate(features).sigmoid())
        halved: Tensor = self.fuse(torch.cat(routes, dim=1))
        return halved


class GssFusion(nn.Module):
    """Guided semantic-spatial fusion: deep features choose the channels and places of a skip."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels = nn.Sequential(
            nn.Conv2d(width, width // 4, 1), nn.ReLU(), nn.Conv2d(width // 4, width, 1)
        )
        # A 7x7 convolution to one channel, by channel first: several times faster to train.
        self.places = nn.Conv2d(2 * width, 2 * width, 7, padding=3, groups=2 * width, bias=False)
        self.places.weight.data /= (2 * width) ** 0.5
        self.fuse = nn.Sequential(nn.Conv2d(3 * width, width, 1, bias=False), nn.BatchNorm2d(width))

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        both = torch.cat([low, high], dim=1)
        channels = self.channels(high.mean((2, 3), keepdim=True)).sigmoid()
        guided = low * channels * self.places(both).sum(1, keepdim=True).sigmoid()
        fused: Tensor = self.fuse(torch.cat([guided, both], dim=1))
        return fused


class PlainSkip(nn.Module):
    """U-Net's own fusion, used when GSSFusion is off."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fuse = conv_block(2 * width, width)

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        fused: Tensor = self.fuse(torch.cat([low, high], dim=1))
        return fused


def _pooled(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.MaxPool2d(2), conv_block(inputs, outputs))


class Smg(nn.Module):
    def __init__(
        self,
        *,
        sacp: bool = True,
        mrfe: bool = True,
        gssfusion: bool = True,
        pretrained: bool = False,  # there are no such weights: it always starts from noise
    ) -> None:
        super().__init__()
        halve, fusion = Mrfe if mrfe else _pooled, GssFusion if gssfusion else PlainSkip
        self.encoder = nn.ModuleList([conv_block(3, WIDTHS[0], 3)])
        self.encoder.extend(
            nn.Sequential(halve(inputs, width), conv_block(width, width, 3, separable=True))
            for inputs, width in pairwise(WIDTHS)
        )
        self.strips = nn.ModuleList(Sacp(width) if sacp else nn.Identity() for width in WIDTHS[2:])
        upwards = list(pairwise(WIDTHS[:0:-1]))
        self.decoder = nn.ModuleList(conv_block(*pair, 3, separable=True) for pair in upwards)
        self.fusions = nn.ModuleList(fusion(width) for _, width in upwards)
        self.refine = conv_block(WIDTHS[1], WIDTHS[1], 3, separable=True)
        self.classify = nn.Conv2d(WIDTHS[1], 1, 1)
        nn.init.constant_(self.classify.get_parameter("bias"), PRIOR_LOGIT)

    def forward(self, images: Tensor) -> Tensor:
        levels = [images]
        for level in self.encoder:
            levels.append(level(levels[-1]))
        half, *deeper = levels[2:]
        skips = [half, *(gate(level) for gate, level in zip(self.strips, deeper, strict=True))]
        features = skips.pop()
        for decode, fuse in zip(self.decoder, self.fusions, strict=True):
            features = fuse(skips.pop(), doubled(decode(features)))
        return doubled(self.classify(self.refine(features)))
