"""Lighting a canvas: sun or lamp, sky, cast shadows and gloss."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ..examples import Array
from .canvas import Canvas, as_rgb, blurred
from .clutter import beyond_line, plant


def light(canvas: Canvas, elevation: float, ambient: float, gloss: float, shadowed: bool) -> None:
    """Replace the albedo with what a camera overhead sees. `elevation` is in degrees."""
    azimuth, rise = canvas.between(0, 2 * math.pi), math.radians(elevation)
    east, south = math.cos(azimuth), math.sin(azimuth)
    slope_x = cv2.Sobel(canvas.height, cv2.CV_32F, 1, 0, scale=1 / 8) + canvas.tilt[0]
    slope_y = cv2.Sobel(canvas.height, cv2.CV_32F, 0, 1, scale=1 / 8) + canvas.tilt[1]
    upward = 1 / np.sqrt(1 + slope_x**2 + slope_y**2)
    towards = -(slope_x * east + slope_y * south)
    facing = np.maximum((towards * math.cos(rise) + math.sin(rise)) * upward, 0)
    sun = _sunlit(canvas, east, south, math.tan(rise))
    if shadowed:
        sun *= 1 - _stray_shadow(canvas)
    height = canvas.height + canvas.blocks
    hollow = blurred(height, 5) - height + (blurred(canvas.blocks, 18) - canvas.blocks) * 0.3
    sky = np.exp(-np.clip(hollow, -1, 12) * canvas.between(0.02, 0.12)) * (0.6 + 0.4 * upward)
    blueness = canvas.between(0, 0.18)
    sky_colour = np.array([1 - blueness, 1, 1 + blueness], np.float32) * ambient
    direct = facing * sun * ((1 - ambient) / max(float(facing.mean()), 0.4))
    canvas.albedo *= cv2.pow(as_rgb(direct) + as_rgb(sky) * sky_colour + 1e-3, 0.75)
    if gloss:
        half = (rise + math.pi / 2) / 2
        glint = np.maximum((towards * math.cos(half) + math.sin(half)) * upward, 0)
        sparkle = np.exp(0.5 * canvas.noise(3, 2))
        canvas.albedo += as_rgb(glint ** canvas.log_between(10, 70) * sun * sparkle * gloss)


def _sunlit(canvas: Canvas, east: float, south: float, climb: float) -> Array:
    """1 where the sun reaches. The horizon is swept towards it in doubling strides."""
    height = canvas.height + canvas.blocks
    horizon, size = height, (canvas.size, canvas.size)
    for stride in (1, 2, 4, 8, 16, 32):
        move = np.array([[1, 0, -east * stride], [0, 1, -south * stride]])
        nearer = cv2.warpAffine(horizon, move, size, borderMode=cv2.BORDER_REPLICATE)
        horizon = np.maximum(horizon, nearer - stride * climb)
    return blurred(np.clip(1 - (horizon - height) / 1.5, 0, 1), canvas.log_between(0.4, 1.5))


def _stray_shadow(canvas: Canvas) -> Array:
    """The shadow of something out of view: a cliff, a boulder or a tree."""
    if canvas.chance(0.35):
        return blurred(np.clip(sum(plant(canvas)), 0, 1), canvas.log_between(0.9, 4))
    if canvas.chance(0.5):
        shadow = np.clip(beyond_line(canvas, canvas.log_between(1, 50)), 0, 1)
    else:
        shadow = canvas.patches(canvas.log_between(70, 250), canvas.between(0, 1), 0.02, 0.42)
    return blurred(shadow, canvas.log_between(0.5, 4))
