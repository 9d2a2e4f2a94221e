"""Intact rock: its colour, its roughness, and the marks on it that are not fractures."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..examples import Array
from .canvas import Canvas, Stencil, as_rgb, blurred
from .joints import new_joint

ROCK_COLOURS = (
    (0.58, 0.58, 0.57),
    (0.64, 0.57, 0.52),
    (0.66, 0.58, 0.44),
    (0.5, 0.38, 0.3),
    (0.42, 0.46, 0.52),
    (0.33, 0.33, 0.33),
    (0.48, 0.5, 0.44),
)


def rock_colour(canvas: Canvas) -> Array:
    return canvas.colour(canvas.one_of(ROCK_COLOURS), 0.03)


def photographed(
    canvas: Canvas, textures: Sequence[Array], smallest: float = 0.55, largest: float = 1.7
) -> Array:
    """One of the textures, turned, scaled and mirrored to fill the canvas."""
    texture = canvas.one_of(textures)
    centre = canvas.rng.uniform(0.15, 0.85, 2) * texture.shape[1::-1]
    angle, scale = canvas.between(0, 360), canvas.log_between(smallest, largest)
    turn: Array = cv2.getRotationMatrix2D(centre.tolist(), angle, scale)
    turn[:, 2] += canvas.size / 2 - centre
    size = (canvas.size, canvas.size)
    return cv2.warpAffine(texture, turn, size, borderMode=cv2.BORDER_REFLECT) / np.float32(255)


def colour_rock(canvas: Canvas, textures: Sequence[Array], grain: float) -> None:
    colour = rock_colour(canvas)
    if textures and canvas.chance(0.55):
        photo = photographed(canvas, textures) + 0.02
        relative = photo / np.array(cv2.mean(photo)[:3], np.float32)
        canvas.albedo = cv2.pow(relative, canvas.between(0.5, 1.3)) * colour
    else:
        canvas.albedo *= colour
        mottle = canvas.noise(canvas.log_between(20, 160), 7, canvas.between(0.6, 0.9))
        canvas.shade(np.exp(mottle * canvas.between(0.03, 0.2)))
    neighbour = colour * canvas.rng.lognormal(0, 0.09, 3).astype(np.float32)
    canvas.paint(neighbour * canvas.between(0.7, 1.3), canvas.patches(150, 0, 2) * 0.6)
    crystals = canvas.noise(canvas.log_between(1, 5), 2, 0.8)
    canvas.shade(np.exp(np.tanh(crystals * canvas.log_between(0.5, 2)) * grain * 1.4))


def dull(canvas: Canvas, saturation: float) -> None:
    grey = as_rgb(cv2.cvtColor(canvas.albedo, cv2.COLOR_RGB2GRAY))
    canvas.albedo = grey + (canvas.albedo - grey) * saturation


def foliate(canvas: Canvas) -> None:
    """Banding and lineation: many soft parallel streaks, with no opening."""
    scale, stretch = canvas.log_between(5, 50), canvas.log_between(3, 20)
    bands = canvas.noise(scale, 5, canvas.between(0.6, 0.95), stretch, canvas.between(0, math.pi))
    bands = canvas.warped(bands, canvas.log_between(1, 14), 160) * canvas.patches(200, -1.5, 2)
    canvas.shade(np.exp(bands * canvas.between(0.04, 0.24)))
    canvas.height += blurred(bands, 1.0) * canvas.between(0, 0.8)


def roughen(canvas: Canvas, amount: float) -> None:
    """Humps, hollows and flakes, which throw short dark marks in low light."""
    angle, stretch = canvas.between(0, math.pi), canvas.log_between(1.01, 4)
    scale = canvas.log_between(50, 200)
    relief = canvas.noise(scale, 7, canvas.between(0.42, 0.6), stretch, angle)
    canvas.height += relief * scale * 0.1 * amount
    if canvas.chance(0.4):
        ridges = np.abs(canvas.noise(scale, 4, 0.45, stretch, angle))
        canvas.height -= ridges * scale * 0.12 * amount
    if canvas.chance(0.5):
        levels = canvas.noise(canvas.log_between(25, 110), 6, 0.6, stretch, angle) * 1.2
        flakes = np.clip(levels % 1 * 9, 0, 1) - levels % 1
        canvas.height += flakes * canvas.patches(25, 0, 1.2) * canvas.between(0.6, 3.5)
    if canvas.chance(0.4):
        pits = canvas.noise(canvas.log_between(4, 14), 3, 0.6, stretch, angle)
        pits = np.clip((pits - canvas.between(1.8, 2.8)) * 2.5, 0, 1) * canvas.patches(90, -0.7, 1)
        canvas.shade(1 - pits * canvas.between(0.4, 0.85))
        canvas.height -= pits * 2


def spall(canvas: Canvas) -> None:
    """Scars where weathered flakes have fallen. Their short rims throw crack-like shadows."""
    rng, scars = canvas.rng, np.zeros((canvas.size, canvas.size), np.float32)
    angle, size = canvas.between(0, math.pi), canvas.log_between(5, 22)
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    axes[0] *= canvas.log_between(1, 2.5)
    for _ in range(int(canvas.log_between(3, 45))):
        corners = rng.uniform(0, canvas.size, 2) + rng.normal(0, size, (6, 2)) @ axes
        cv2.fillConvexPoly(scars, cv2.convexHull(corners.astype(np.int32)), rng.uniform(0.3, 1))
    scars = blurred(canvas.warped(scars, canvas.between(1, 4), 25), canvas.log_between(0.5, 2))
    rims = (scars - blurred(scars, 9)) * canvas.patches(35, -0.5, 1.5, 0.4)
    canvas.height -= rims * canvas.log_between(3, 16)


def add_dust(canvas: Canvas) -> None:
    """Pale dust and mineral skins, in ragged patches that ignore the blocks beneath."""
    scale, stretch = canvas.log_between(12, 70), canvas.log_between(1.01, 4)
    field = canvas.noise(scale, 6, canvas.between(0.7, 0.95), stretch, canvas.between(0, math.pi))
    dust = np.clip((field - canvas.between(-0.3, 1.2)) * canvas.log_between(0.7, 4), 0, 1)
    canvas.shade(1 + dust * canvas.patches(140, -0.8, 1) * canvas.between(0.3, 1.3))


def add_sheen(canvas: Canvas) -> None:
    """Slickensides, mica and wet rock glitter. The dark between the glints is no crack."""
    angle, stretch = canvas.between(0, math.pi), canvas.log_between(1.2, 9)
    glints = canvas.noise(canvas.log_between(2.5, 10), 3, canvas.between(0.8, 1.1), stretch, angle)
    glints = canvas.warped(glints, canvas.log_between(0.5, 5), 50)
    where = canvas.noise(canvas.log_between(50, 200), 4, 0.6, canvas.log_between(1.01, 3), angle)
    where = (where - canvas.between(-0.3, 1)).clip(-1, 1)
    bright = ((glints + 1.8 * where - 0.8) * canvas.log_between(0.2, 0.7)).clip(0, 1.7)
    canvas.albedo += as_rgb(bright) * canvas.colour((0.4, 0.4, 0.4), 0.05)


def stain(canvas: Canvas) -> None:
    if canvas.chance(0.35):  # water streaks
        streaks = canvas.noise(
            canvas.log_between(15, 70), 5, 0.6, canvas.between(4, 14), canvas.between(0, math.pi)
        )
        streaks = np.clip((streaks - canvas.between(0.4, 1.5)) * canvas.between(0.7, 3), 0, 1)
        canvas.shade(1 - streaks * canvas.between(-0.4, 0.65))
    for tone in ((0.45, 0.28, 0.13), (0.14, 0.14, 0.13), (0.8, 0.8, 0.74), (0.35, 0.42, 0.22)):
        if canvas.chance(0.2):  # rust, and black, pale and green lichen
            blots = canvas.patches(
                canvas.log_between(10, 140),
                canvas.between(0.3, 1.6),
                canvas.log_between(0.1, 1.2),
                canvas.between(0.55, 0.95),
            )
            canvas.paint(canvas.colour(tone), blots * canvas.between(0.4, 0.85))


def add_veins(canvas: Canvas) -> None:
    """Pale healed veins, tool scratches and spray paint."""
    veins = Stencil(canvas.size)
    for _ in range(canvas.rng.integers(1, 6)):
        centre, angle = canvas.rng.uniform(0, canvas.size, 2), canvas.between(0, math.pi)
        vein = new_joint(
            canvas, centre, angle, canvas.log_between(40, 500), canvas.log_between(0.7, 9), 6
        )
        veins.ribbon(vein.points(vein.aperture / 2), vein.points(-vein.aperture / 2))
    colour = (0.9, 0.88, 0.84) if canvas.chance(0.85) else (0.95, 0.25, 0.15)
    opacity = blurred(veins.coverage(), canvas.log_between(0.4, 2)) * canvas.between(0.2, 0.7)
    canvas.albedo = np.maximum(canvas.albedo, np.array(colour, np.float32) * as_rgb(opacity) * 1.3)
    canvas.paint(np.array(colour, np.float32), opacity * 0.5)


def add_drill_marks(canvas: Canvas) -> None:
    """Half barrels left by blasting: straight, evenly spaced and round in section."""
    radius, spacing = canvas.between(3, 14), canvas.between(80, 220)
    across = canvas.along(canvas.between(0, math.pi)) % spacing - spacing / 2
    depth = np.sqrt(np.maximum(radius**2 - across**2, 0)) * canvas.patches(200, -0.8, 0.4)
    canvas.height -= blurred(depth, 1.2) * 0.5
    canvas.shade(1 + depth / radius * canvas.between(0, 0.3))
