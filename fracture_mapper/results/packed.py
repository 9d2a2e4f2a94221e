"""A packed layer makes its flat shapes only when they are asked for.

Broken rock has millions of nodes and branches, whose shapes would fill the memory. They are written
a batch at a time.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fracture_mapper.core.arrays import Indices, Shapes
from fracture_mapper.core.layers import Layer


@dataclass(frozen=True, eq=False)
class PackedLayer:
    """Calling it gives the whole layer, as any reader of a result does."""

    shapeless: Layer
    shapes_of: Callable[[Indices], Shapes]  # given rows

    def __len__(self) -> int:
        return len(Layer(self.shapeless.columns))

    def __call__(self) -> Layer:
        return self._whole

    @cached_property
    def _whole(self) -> Layer:
        return replace(self.shapeless, geometry=self.shapes_of(np.arange(len(self))))
