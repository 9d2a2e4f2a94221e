"""Ground that hides the rock, laid over a scene once it is lit, and flaws of the mosaic."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..examples import Array
from .canvas import Canvas, as_rgb, blurred
from .clutter import beyond_line, grow_plant, plant
from .light import light
from .surfaces import photographed, rock_colour


def bury(canvas: Canvas, photos: Sequence[Array]) -> None:
    """Hide part of the scene, or all of it, under one kind of cover."""
    if photos and canvas.chance(0.55):
        ground = photographed(canvas, photos, 0.4, 2.2) * canvas.log_between(0.75, 1.6)
    else:
        common, rare = (_sky, _scree, _soil), (_turf, _thicket, _water, _snow, _road, _fill)
        ground = canvas.one_of(common * 3 + rare)(canvas)
    opacity = _outline(canvas)
    if canvas.chance(0.35):  # it stands above the rock, and shades it
        gloom = np.roll(opacity, canvas.rng.integers(-7, 8, 2), (0, 1))
        canvas.shade(1 - blurred(gloom, canvas.log_between(1, 6)) * canvas.between(0.3, 0.85))
    canvas.cover(ground, opacity)


def heap_scree(canvas: Canvas) -> None:
    canvas.cover(
        _scree(canvas, canvas.chance(0.75)), np.maximum(_outline(canvas), _outline(canvas))
    )


def lay_road(canvas: Canvas) -> None:
    canvas.cover(_road(canvas), np.maximum(_outline(canvas), _outline(canvas)))


def add_seam(canvas: Canvas) -> None:
    """The edge between two photos of a mosaic: the rock goes on, in another exposure."""
    beyond = beyond_line(canvas, canvas.log_between(2, 10) * canvas.chance(0.25))
    gain = math.exp(canvas.one_of((-1, 1)) * canvas.between(0.06, 0.35))
    tint = canvas.rng.lognormal(0, 0.03, 3).astype(np.float32)
    canvas.paint(canvas.albedo * tint * gain, (beyond / canvas.log_between(0.5, 3)).clip(0, 1))


def _outline(canvas: Canvas) -> Array:
    if canvas.chance(0.12):
        return np.ones_like(canvas.height)
    if canvas.chance(0.55):
        beyond = beyond_line(canvas, canvas.log_between(2, 50) * canvas.chance(0.75))
        return np.asarray((beyond / canvas.log_between(0.7, 5)).clip(0, 1))
    scale, gain = canvas.log_between(60, 400), canvas.between(0.4, 0.65)
    return canvas.patches(scale, canvas.between(-0.4, 1.1), canvas.log_between(0.02, 0.2), gain)


def _blank(canvas: Canvas, colour: Array, grain: float = 0.0) -> Canvas:
    ground = Canvas(canvas.size, canvas.rng)
    ground.albedo *= colour
    mottle = ground.noise(ground.log_between(4, 100), 7, ground.between(0.7, 1.1))
    ground.shade(np.exp(mottle * grain))
    return ground


def _sky(canvas: Canvas) -> Array:
    tones = ((1.3, 1.3, 1.3), (0.55, 0.7, 0.98), (0.3, 0.5, 0.9), (0.8, 0.83, 0.88))
    sky = _blank(canvas, canvas.colour(canvas.one_of(tones), 0.03).clip(0.2) * 1.1)
    haze = (sky.along(sky.between(0, 2 * math.pi)) / sky.size + 0.7) * sky.between(0, 0.4)
    sky.paint(np.array([0.85, 0.9, 0.95], np.float32), haze)
    if sky.chance(0.6):
        puffs = sky.noise(sky.log_between(100, 400), 7, 0.55, sky.log_between(1.01, 4))
        shading = as_rgb(sky.between(0.75, 1.05) + sky.noise(120, 5) * sky.between(0.02, 0.1))
        sky.paint(shading, ((puffs - sky.between(-1, 1)) / sky.log_between(0.3, 2)).clip(0, 1))
    return sky.albedo


def _turf(canvas: Canvas) -> Array:
    tones = ((0.25, 0.42, 0.15), (0.25, 0.42, 0.15), (0.42, 0.5, 0.2), (0.14, 0.25, 0.1))
    turf = _blank(canvas, canvas.colour(canvas.one_of(tones)), canvas.between(0.05, 0.35))
    blades = turf.noise(2, 2, 0.8, turf.log_between(1.01, 6), turf.between(0, math.pi))
    turf.shade(np.exp(blades * turf.between(0.03, 0.3)))
    return turf.albedo


def _soil(canvas: Canvas) -> Array:
    """Earth is known by what lies loose on it: clods, grit that casts shadows, and twigs."""
    tones = ((0.42, 0.32, 0.22), (0.6, 0.5, 0.36), (0.28, 0.22, 0.16), (0.55, 0.36, 0.24))
    colour = canvas.colour(canvas.one_of(tones), 0.04)
    soil = _blank(canvas, colour, canvas.between(0.03, 0.15))
    soil.height = soil.noise(soil.log_between(6, 40), 5, 0.7) * soil.log_between(0.3, 2.5)
    for _ in range(soil.count(1, 3)):
        size = soil.log_between(2.5, 12)
        grit = ((soil.noise(size, 2, 0.3) - soil.between(1.2, 2.2)) * 4).clip(0, 1)
        soil.paint(rock_colour(soil) * as_rgb(np.exp(0.25 * soil.noise(size * 2))), grit * 0.8)
        soil.height += blurred(grit, 0.8) * size * 0.4
    if soil.chance(0.3):
        twigs = plant(soil)[0]
        soil.paint(soil.colour((0.55, 0.5, 0.32)), twigs * 0.8)
        soil.height += twigs
    light(soil, soil.between(30, 75), soil.between(0.3, 0.85), 0, shadowed=soil.chance(0.15))
    return soil.albedo


def _thicket(canvas: Canvas) -> Array:
    thicket = _blank(canvas, canvas.colour((0.22, 0.2, 0.13)), 0.4)
    for _ in range(canvas.count(4, 8)):
        grow_plant(thicket)
    return thicket.albedo


def _water(canvas: Canvas) -> Array:
    tones = ((0.12, 0.2, 0.25), (0.2, 0.42, 0.45), (0.25, 0.3, 0.2), (0.15, 0.25, 0.42))
    water = _blank(canvas, canvas.colour(canvas.one_of(tones)), canvas.between(0, 0.02))
    ripples = water.noise(water.log_between(4, 25), 2, 0.4, water.between(2, 6))
    water.shade(np.exp(water.warped(ripples, 4, 60) * water.log_between(0.01, 0.2)))
    return water.albedo


def _snow(canvas: Canvas) -> Array:
    snow = _blank(canvas, np.array([0.95, 0.97, 1.02], np.float32), canvas.between(0, 0.02))
    snow.height = snow.noise(snow.log_between(30, 150), 5, 0.35) * snow.between(1, 5)
    light(snow, snow.between(30, 70), snow.between(0.5, 0.85), 0, shadowed=snow.chance(0.3))
    return snow.albedo


def _scree(canvas: Canvas, fine: bool = False) -> Array:
    """Loose stones that lie every way. Fine scree is grit with a few boulders in it."""
    rng, colour = canvas.rng, rock_colour(canvas)
    scree = _blank(canvas, colour * canvas.between(0.5, 1.1), canvas.between(0.05, 0.2))
    typical = canvas.log_between(0.9, 3) if fine else canvas.log_between(1.8, 10)
    variety = canvas.between(0.3, 0.7) + 0.25 * fine
    count = min(int((canvas.size / typical) ** 2 * canvas.log_between(0.08, 0.7)), 7000)
    sizes = typical * rng.lognormal(0, variety, (count, 1, 1)).clip(0, 12 if fine else 4)
    shapes = rng.uniform(-1, 1, (count, 8, 2)) @ (rng.normal(0, 0.3, (count, 2, 2)) + np.eye(2))
    corners = (rng.uniform(0, canvas.size, (count, 1, 2)) + shapes * sizes * 1.4).astype(np.int32)
    stones = np.zeros(scree.height.shape, np.int32)
    for number, stone in enumerate(corners):
        cv2.fillConvexPoly(stones, cv2.convexHull(stone), number)
    present = (stones > 0).astype(np.float32)
    tones = colour * rng.lognormal(0, canvas.between(0.08, 0.3), (count, 1))
    tones *= rng.lognormal(0, canvas.between(0, 0.06), (count, 3))
    scree.paint(tones.astype(np.float32)[stones] * as_rgb(1 + 0.06 * scree.noise(3, 2)), present)
    tops = (sizes.ravel() * rng.uniform(0.2, 1.2, count)).astype(np.float32)
    scree.height = blurred(tops[stones] * present, canvas.between(0.6, 1 + typical / 5))
    scree.tilt = rng.normal(0, 0.4, (2, count)).astype(np.float32)[:, stones] * present
    light(scree, canvas.between(30, 75), canvas.between(0.2, 0.8), 0, shadowed=False)
    return blurred(scree.albedo, canvas.between(0.4, 0.9))


def _road(canvas: Canvas) -> Array:
    """Asphalt, known by its painted lines and what is parked on it."""
    road = _blank(canvas, canvas.colour((0.33, 0.33, 0.35), 0.02), canvas.between(0.02, 0.08))
    angle, width = road.between(0, math.pi), road.log_between(3, 24)
    lanes = (road.along(angle) + road.between(0, 300)) % road.between(110, 330)
    dashes = road.along(angle + math.pi / 2) % (width * 14) < width * road.one_of((7, 14, 14))
    paint = (0.92, 0.92, 0.9) if road.chance(0.8) else (0.9, 0.75, 0.2)
    road.paint(
        np.array(paint, np.float32), blurred(((lanes < width) & dashes) * np.float32(1), 0.5)
    )
    for _ in range(road.count(0, 2)):
        length = road.log_between(30, 120)
        outline = (road.rng.uniform(0, road.size, 2).tolist(), (length, length * 0.45), angle * 57)
        colour = road.rng.uniform(0.1, 1, 3).tolist()
        cv2.fillConvexPoly(road.albedo, cv2.boxPoints(outline).astype(np.int32), colour)
    return road.albedo


def _fill(canvas: Canvas) -> Array:
    """What a mosaic shows where it had no good view: the scene itself, blurred or dragged."""
    if canvas.chance(0.5):
        return blurred(canvas.albedo, canvas.log_between(8, 25))
    angle = canvas.between(0, math.pi)
    drag = canvas.along(angle) * canvas.between(0.95, 0.99)
    x, y = canvas.x - drag * math.cos(angle), canvas.y - drag * math.sin(angle)
    soft = canvas.albedo + (blurred(canvas.albedo, 5) - canvas.albedo) * 0.4
    return np.asarray(cv2.remap(soft, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))
