"""Whole synthetic scenes: weathered outcrops, blasted faces, and joints cut into real photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..examples import FULL_WEIGHT, Array, Example
from . import clutter, surfaces
from .blocks import cut_ledges, doubt_unseen, peel_sheets, pile_blocks
from .canvas import Canvas, Stencil, blurred
from .joints import mark, network, new_joint, open_slots, raise_step
from .light import light

SIZE = 384


@dataclass(frozen=True)
class Materials:
    """Photographs to build from. With none, every texture is procedural."""

    rock: Sequence[Array] = ()
    ground: Sequence[Array] = ()
    labelled: Sequence[Example] = ()


@dataclass(frozen=True)
class Scene:
    example: Example
    scales: tuple[float, float]  # the least and most that it may be enlarged


def scene(
    seed: Sequence[int], materials: Materials, blasted_share: float, planar_share: float = 0.0
) -> Scene:
    canvas = Canvas(SIZE, np.random.default_rng(seed))
    planar = planar_share > 0 and canvas.chance(planar_share)
    blasted = not planar and canvas.chance(blasted_share)
    if planar:
        _planar_joints(canvas, materials)
    elif blasted:
        _blasted_face(canvas, materials)
    elif materials.labelled and canvas.chance(0.25):
        _jointed_photo(canvas, materials)
    else:
        _outcrop(canvas, materials)
    example = Example.from_centrelines(exposed(canvas), canvas.centrelines, canvas.trust)
    return Scene(example, (0.85, 2.7) if blasted else (0.7, 1.8))


def exposed(canvas: Canvas) -> Array:
    """The lit canvas as bytes, with a camera's soft shoulder in the highlights."""
    image = np.minimum(canvas.albedo, 0.8) + 0.22 * np.tanh(np.maximum(canvas.albedo - 0.8, 0) * 4)
    return np.asarray(cv2.convertScaleAbs(np.maximum(image, 0), alpha=255))


def _outcrop(canvas: Canvas, materials: Materials) -> None:
    grain, relief = canvas.log_between(0.02, 0.2), canvas.log_between(0.15, 1.5)
    surfaces.colour_rock(canvas, materials.rock, grain)
    surfaces.roughen(canvas, relief)
    if canvas.chance(0.45):
        surfaces.foliate(canvas)
    if canvas.chance(0.4):
        surfaces.spall(canvas)
    surfaces.stain(canvas)
    if canvas.chance(0.2):
        surfaces.add_veins(canvas)
    if canvas.chance(0.05):
        surfaces.add_drill_marks(canvas)
    count = 0 if canvas.chance(0.08) else int(canvas.log_between(2.5, 20))
    aperture = canvas.log_between(0.7, 3) if canvas.chance(0.75) else canvas.log_between(3, 12)
    joints = network(canvas, count, aperture, canvas.log_between(1.5, 11))
    for joint in joints[:3]:
        if canvas.chance(0.35):
            raise_step(canvas, joint, canvas.log_between(1.5, 12), canvas.between(1, 4))
    open_slots(canvas, joints, 0.12 + 1.3 * grain + 0.15 * relief, weathered=True)
    _litter(canvas, materials)
    sunny = canvas.chance(0.55)
    ambient = canvas.log_between(0.08, 0.45) if sunny else canvas.between(0.5, 0.85)
    light(canvas, canvas.between(25, 75), ambient, 0, shadowed=sunny and canvas.chance(0.6))
    if canvas.chance(0.05):
        clutter.smear(canvas)
    if canvas.chance(0.08):
        clutter.open_sky(canvas)


def _planar_joints(canvas: Canvas, materials: Materials) -> None:
    """Even, dead straight joints, often level or plumb as bedding and its joints are on a face."""
    grain, joints = canvas.log_between(0.005, 0.12), []
    if canvas.chance(0.5):
        surfaces.colour_rock(canvas, materials.rock, grain)
    else:
        canvas.albedo *= surfaces.rock_colour(canvas)
        canvas.shade(np.exp(canvas.noise(canvas.log_between(1, 4)) * grain))
    for _ in range(canvas.count(2, 6)):
        angle = canvas.one_of((0.0, np.pi / 2, canvas.between(0, np.pi)))
        centre, width = canvas.rng.uniform(0, SIZE, 2), canvas.log_between(1, 20)
        joint = new_joint(canvas, centre, angle, canvas.log_between(200, 1200), width, 0)
        joints.append(replace(joint, aperture=np.full(len(joint.along), width)))
    slots = Stencil(SIZE)
    for joint in joints:
        half = joint.aperture / 2
        slots.ribbon(joint.points(half), joint.points(-half), canvas.between(0.55, 0.95))
        mark(canvas, joint)
    canvas.shade(1 - slots.coverage())


def _blasted_face(canvas: Canvas, materials: Materials) -> None:
    surfaces.colour_rock(canvas, materials.rock, canvas.log_between(0.01, 0.08))
    grey = canvas.albedo.mean(axis=2, keepdims=True)
    canvas.albedo = (grey + (canvas.albedo - grey) * canvas.between(0, 0.6)) * canvas.between(
        0.65, 1.1
    )
    surfaces.roughen(canvas, canvas.log_between(0.1, 0.7))
    if canvas.chance(0.4):
        surfaces.add_dust(canvas)
    if canvas.chance(0.2):
        surfaces.foliate(canvas)
    if canvas.chance(0.2):
        surfaces.add_veins(canvas)
    canvas.one_of((pile_blocks, pile_blocks, cut_ledges, cut_ledges, peel_sheets))(canvas)
    joints = network(canvas, canvas.count(0, 2), canvas.log_between(0.8, 8), 6)
    open_slots(canvas, joints, 0.35, weathered=False)
    if canvas.chance(0.08):
        surfaces.add_drill_marks(canvas)
    gloss = canvas.log_between(0.03, 0.4) * canvas.chance(0.6)
    light(canvas, canvas.between(45, 82), canvas.between(0.3, 0.75), gloss, shadowed=False)
    # Underground pictures are soft, flat and grainy.
    haze = float(canvas.albedo.mean()) * canvas.between(0, 0.6)
    canvas.albedo = blurred(canvas.albedo, canvas.log_between(0.4, 1.3)) * 0.8 + haze * 0.6
    doubt_unseen(canvas)
    grain = canvas.rng.standard_normal(canvas.albedo.shape, np.float32)
    canvas.albedo += blurred(grain, 0.8) * canvas.log_between(0.005, 0.06)


def _jointed_photo(canvas: Canvas, materials: Materials) -> None:
    photo = canvas.one_of(materials.labelled)
    top, left = (canvas.count(0, side - SIZE) for side in photo.distance.shape)
    box = (slice(top, top + SIZE), slice(left, left + SIZE))
    canvas.albedo = photo.rgb[box] / np.float32(255)
    canvas.centrelines[photo.distance[box] == 0] = 1
    canvas.trust = photo.weight[box] / np.float32(FULL_WEIGHT)
    count, aperture = int(canvas.log_between(1.5, 10)), canvas.log_between(0.8, 4)
    open_slots(canvas, network(canvas, count, aperture, canvas.log_between(1.5, 10)), 0.45, True)
    _litter(canvas, materials)
    light(canvas, canvas.between(35, 75), canvas.between(0.2, 0.8), 0, canvas.chance(0.3))


def _litter(canvas: Canvas, materials: Materials) -> None:
    if canvas.chance(0.13):
        clutter.spread_ground(canvas, materials.ground)
    if canvas.chance(0.1):
        clutter.scatter_stones(canvas)
    if canvas.chance(0.22):
        clutter.grow_plant(canvas)
