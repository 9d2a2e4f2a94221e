"""What lies on or beside rock and must not be traced: plants, stones and soil."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..examples import Array
from .canvas import Canvas, Stencil, as_rgb, blurred
from .surfaces import photographed, rock_colour


def spread_ground(canvas: Canvas, textures: Sequence[Array]) -> None:
    """Soil or turf over part of the rock."""
    cover = canvas.patches(canvas.log_between(120, 400), canvas.between(-0.6, 1), 0.1)
    if textures:
        ground = photographed(canvas, textures) * canvas.between(0.8, 1.7)
    else:
        ground = canvas.colour((0.36, 0.36, 0.2)) * as_rgb(np.exp(0.3 * canvas.noise(6, 3, 0.9)))
    canvas.height += (blurred(canvas.height, 12) - canvas.height) * cover
    canvas.cover(ground, cover)


def scatter_stones(canvas: Canvas) -> None:
    rng, stones = canvas.rng, np.zeros((canvas.size, canvas.size), np.float32)
    heap, typical = rng.uniform(0, canvas.size, 2), canvas.log_between(2.5, 13)
    for _ in range(int(canvas.log_between(100, 2000) / typical)):
        corners = (
            rng.normal(heap, 80) + rng.normal(0, typical * rng.lognormal(0, 0.4), (9, 2)) * 0.7
        )
        cv2.fillConvexPoly(stones, cv2.convexHull(corners.astype(np.int32)), rng.uniform(0.6, 1.3))
    present = (stones > 0).astype(np.float32)
    canvas.height += blurred(stones, 1 + typical / 6) * typical * 0.9
    grain = np.exp(0.1 * canvas.noise(4, 2))
    canvas.cover(rock_colour(canvas) * as_rgb(stones * grain), blurred(present, 0.6))


def plant(canvas: Canvas) -> tuple[Array, Array]:
    """The coverage of a bush's or tussock's stems, and of its leaves."""
    rng, stems, leaves = canvas.rng, Stencil(canvas.size), Stencil(canvas.size)
    root, reach = rng.uniform(0, canvas.size, 2), canvas.log_between(35, 240)
    grassy, leaf = canvas.chance(0.35), canvas.log_between(1.5, 13)
    lean, fan = canvas.between(0, 2 * math.pi), canvas.log_between(0.3, 3)
    stem_width, leafy = canvas.log_between(0.6, 3), not grassy and canvas.chance(0.75)
    for _ in range(int(canvas.log_between(5, 240))):
        heading = rng.normal(lean, fan) + np.cumsum(rng.normal(0, 0.09 if grassy else 0.35, 7))
        strides = (
            np.stack([np.cos(heading), np.sin(heading)], axis=1) * reach * rng.uniform(0.04, 0.15)
        )
        stem = rng.normal(root, reach * 0.22) + np.cumsum(strides, axis=0)
        stems.stroke(stem, stem_width * rng.lognormal(0, 0.35), rng.uniform(0.6, 1))
        for tip in rng.normal(stem[2:], leaf + 2)[: int(14 / leaf) * leafy]:
            blade = np.stack([tip, rng.normal(tip, leaf * 0.8)])
            leaves.stroke(blade, leaf * rng.uniform(0.5, 1), rng.uniform(0.5, 1))
    return stems.coverage(), leaves.coverage()


def grow_plant(canvas: Canvas) -> None:
    stems, leaves = plant(canvas)
    whole = np.clip(stems + leaves, 0, 1)
    gloom = np.clip(blurred(np.roll(whole, canvas.rng.integers(-9, 10, 2), (0, 1)), 3) * 1.6, 0, 1)
    canvas.cover(canvas.albedo * canvas.between(0.1, 0.9), gloom)
    canvas.hidden = np.maximum(canvas.hidden, (blurred(whole, 8) * 2.5).clip(0, 1))
    wood = (0.62, 0.56, 0.42) if canvas.chance(0.55) else (0.17, 0.14, 0.11)
    flicker = as_rgb(np.exp(0.35 * canvas.noise(7, 2)))
    canvas.paint(canvas.colour(wood) * flicker, stems)
    foliage = (0.3, 0.42, 0.15) if canvas.chance(0.7) else (0.5, 0.42, 0.28)
    canvas.cover(canvas.colour(foliage) * flicker * as_rgb(leaves), np.clip(leaves * 2, 0, 1))


def beyond_line(canvas: Canvas, raggedness: float) -> Array:
    """How far each pixel lies past a ragged line, such as a skyline or a shadow's edge."""
    distance = canvas.along(canvas.between(0, 2 * math.pi)) - canvas.between(-40, 0.4 * canvas.size)
    return distance + canvas.noise(180, 7, canvas.between(0.4, 0.6)) * raggedness
