"""A labelled image, as people made it, and its conversion to a training example."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from skimage.morphology import skeletonize

from .examples import Array, Example, distance_to


@dataclass(frozen=True)
class Labelled:
    name: str
    scene: str  # images of one scene may overlap, so they are never split
    rgb: Array
    mask: Array  # True on fractures
    area: Array  # True where someone looked for fractures
    lines: list[Any] = field(default_factory=list)  # whole traces in pixel coordinates, if drawn

    def example(self, target: str, background_trust: float = 1.0) -> Example:
        if target == "mask":
            return Example.from_centrelines(self.rgb, self.mask, self.area.astype(np.float32))
        # Rounded off first, or every bump on a full-width mask grows a spur.
        rounded = cv2.GaussianBlur(self.mask.astype(np.float32), (0, 0), 1.5) > 0.5
        centrelines = skeletonize(self.mask | rounded)  # type: ignore[no-untyped-call]
        from_label = distance_to(self.mask)
        trust = np.where(from_label < 6, 1.0, background_trust)
        # Inside a wide label and just beside a thin one, the true centre is in doubt.
        trust[(from_label < 1.5) & (distance_to(centrelines) > 3)] = 0.3
        return Example.from_centrelines(self.rgb, centrelines, trust * self.area)
