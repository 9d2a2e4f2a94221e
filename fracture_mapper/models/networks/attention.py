"""The two attention modules of MSEM-DeepLabv3+."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from fracture_mapper.models.networks.blocks import conv_block


class Magf(nn.Module):
    """Multi-scale attention gated fusion of shallow and deep features (equations 1 to 4).

    The paper does not say how the detail branch combines. Here it is a 1x1 convolution, plus the
    enhancement block times the channel gate.
    """

    def __init__(self, shallow: int, width: int) -> None:
        super().__init__()
        self.align = conv_block(shallow, width)
        self.channel_attention = nn.Sequential(
            nn.Conv2d(width, width // 4, 1), nn.ReLU(), nn.Conv2d(width // 4, width, 1)
        )
        self.spatial_attention = nn.Conv2d(2, 1, 7, padding=3)
        self.detail = nn.Conv2d(shallow, width, 1)
        self.enhance = nn.Sequential(conv_block(shallow, shallow, 3), nn.Conv2d(shallow, width, 1))
        self.channel_gate = nn.Conv2d(shallow, width, 1)
        self.semantic_weights = nn.Conv2d(width, width, 1)
        self.detail_weights = nn.Conv2d(width, width, 1)
        # The gate's weights over [semantic, detail], in two halves to spare the concatenation.
        self.semantic_gate = nn.Conv2d(width, width, 1)
        self.detail_gate = nn.Conv2d(width, width, 1, bias=False)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):  # He's normal weights and no bias, as in the paper
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def forward(self, shallow: Tensor, deep: Tensor) -> Tensor:
        semantic = self.align(shallow) - deep
        semantic = semantic * self.channel_attention(semantic.mean((2, 3), keepdim=True)).sigmoid()
        pooled = torch.cat([semantic.mean(1, keepdim=True), semantic.amax(1, keepdim=True)], dim=1)
        semantic = semantic * self.spatial_attention(pooled).sigmoid()
        gate = self.channel_gate(shallow.mean((2, 3), keepdim=True)).sigmoid()
        detail = self.detail(shallow) + self.enhance(shallow) * gate
        alpha = (self.semantic_gate(semantic) + self.detail_gate(detail)).sigmoid()
        from_detail = self.detail_weights(detail).tanh()
        fused: Tensor = from_detail + alpha * (self.semantic_weights(semantic).tanh() - from_detail)
        return fused


class Scsa(nn.Module):
    """Spatial and channel synergistic attention (Si et al. 2024): SMSA, then PCSA on 2x2 cells."""

    KERNELS = (3, 5, 7, 9)
    SUMMED_TOKENS = 49  # Si et al. pool to 7 by 7

    def __init__(self, width: int) -> None:
        super().__init__()
        part = width // len(self.KERNELS)
        self.strips = nn.ModuleList(
            nn.Conv1d(part, part, kernel, padding=kernel // 2, groups=part)
            for kernel in self.KERNELS
        )
        self.row_norm = nn.GroupNorm(len(self.KERNELS), width)
        self.column_norm = nn.GroupNorm(len(self.KERNELS), width)
        self.token_norm = nn.GroupNorm(1, width)
        self.query, self.key, self.value = (
            nn.Conv1d(width, width, 1, groups=width, bias=False) for _ in range(3)
        )
        # With small random weights every channel attends to all alike, their values cancel, and
        # each gate stays at a half for good. So a channel starts by attending to those that
        # resemble it, as sharply as a sum over the usual number of tokens would.
        nn.init.constant_(self.query.weight, self.SUMMED_TOKENS / width**0.5)
        nn.init.ones_(self.key.weight)
        nn.init.ones_(self.value.weight)

    def forward(self, features: Tensor) -> Tensor:
        rows = self._strip_attention(features.mean(3), self.row_norm)
        columns = self._strip_attention(features.mean(2), self.column_norm)
        features = features * rows.unsqueeze(3) * columns.unsqueeze(2)
        return features * self.channel_gates(features)

    def channel_gates(self, features: Tensor) -> Tensor:
        tokens = self.token_norm(functional.avg_pool2d(features, 2).flatten(2))
        # A mean over tokens, not a sum, so that the attention does not sharpen with tile size.
        likeness = self.query(tokens) @ (self.key(tokens) / tokens.shape[2]).transpose(1, 2)
        channels: Tensor = likeness.softmax(2) @ self.value(tokens).mean(2, keepdim=True)
        return channels.sigmoid().unsqueeze(3)

    def _strip_attention(self, strip: Tensor, norm: nn.GroupNorm) -> Tensor:
        parts = torch.split(strip, strip.shape[1] // len(self.strips), dim=1)
        mixed = [convolve(part) for convolve, part in zip(self.strips, parts, strict=True)]
        attention: Tensor = norm(torch.cat(mixed, dim=1)).sigmoid()
        return attention
