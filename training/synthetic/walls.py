"""What a broken face looks like: its joint surfaces, their coatings, and the cracks between."""

from __future__ import annotations

import cv2
import numpy as np

from .canvas import Canvas, as_rgb, blurred
from .rock_mass import UNBROKEN, Face, broken_face

_COATINGS = ((1.2, 0.98, 0.72), (1.15, 0.85, 0.65), (0.6, 0.62, 0.66), (1.35, 1.35, 1.3))


def break_wall(canvas: Canvas, block_size: float, sliver: int) -> None:
    """Turn the canvas's rock into a wall of blocks, and mark their edges.

    A step up to `sliver` px wide is one joint, and gets one line.
    """
    face = broken_face(canvas, block_size)
    _shape(canvas, face)
    _colour(canvas, face)
    _part(canvas, face)
    if canvas.chance(0.75):
        _chip(canvas, face)
    canvas.merge_close_lines(sliver)


def _shape(canvas: Canvas, face: Face) -> None:
    relief = canvas.log_between(0.12, 1.2)  # weathering and haze flatten a wall
    canvas.blocks = face.height * relief
    rounding = canvas.log_between(0.5, 1.8)
    for axis, slope in enumerate(np.gradient(face.height)[::-1]):
        of_joint = face.mass.planes[:, axis].astype(np.float32)[face.joint]
        tilt = np.where(face.joint == UNBROKEN, slope.clip(-1, 1), of_joint.clip(-8, 8))
        canvas.tilt[axis] = blurred(tilt, rounding) * relief
    # Each surface shows its own part of the texture.
    shifts = canvas.rng.uniform(-150, 150, (2, len(face.mass.parent))).astype(np.float32)
    x, y = canvas.x + shifts[0][face.joint], canvas.y + shifts[1][face.joint]
    moved = cv2.remap(canvas.albedo, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    canvas.albedo += (moved - canvas.albedo) * canvas.between(0, 1)


def _colour(canvas: Canvas, face: Face) -> None:
    rng, mass = canvas.rng, face.mass
    count = len(mass.parent)
    tones = rng.normal(0, canvas.between(0.03, 0.22), count)[face.joint]
    tones += rng.normal(0, canvas.between(0, 0.1), count)[face.block]
    canvas.shade(np.exp(blurred(tones.astype(np.float32), 0.6)))
    for coating in _COATINGS:
        if canvas.chance(0.3):
            coated = (rng.random(count) < 0.6) & (mass.joint_set == canvas.count(0, 2))
            coated |= rng.random(count) < 0.08
            patchy = canvas.patches(canvas.log_between(12, 120), -0.7, 1.3, 0.8)
            strength = coated[face.joint] * patchy * canvas.between(0.4, 1)
            canvas.paint(canvas.albedo * np.array(coating, np.float32), strength)
    if canvas.chance(0.45):  # layering in the body of the rock, which is no fracture
        nx, ny, nz = mass.normals[0].tolist()
        level = nx * canvas.x + ny * canvas.y + nz * face.height
        layers = canvas.noise(canvas.log_between(4, 25), 4, 0.85)
        along = (canvas.x * ny - canvas.y * nx) / canvas.log_between(4, 20)
        bands = cv2.remap(layers, level, along, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        canvas.shade(np.exp(bands * canvas.between(0.05, 0.3)))
    if canvas.chance(0.4):  # dust and grit settle on the ledges
        angle = canvas.between(0, 2 * np.pi)
        upward = canvas.tilt[0] * float(np.cos(angle)) + canvas.tilt[1] * float(np.sin(angle))
        grit = as_rgb(np.exp(canvas.noise(2.5, 2, 0.8) * canvas.between(0.05, 0.25)))
        dust = canvas.albedo.mean(axis=(0, 1)) * canvas.between(0.9, 1.5) * grit
        canvas.paint(dust, (upward - 0.4).clip(0, 1) * canvas.patches(50, -0.8, 1))


def _part(canvas: Canvas, face: Face) -> None:
    """Open some of the joints between blocks, and mark every edge."""
    mass, count = face.mass, len(face.mass.parent)
    older = np.exp((8 - mass.generation).clip(-2, 6) * canvas.between(0.05, 0.2))
    gapes = canvas.log_between(0.15, 1.3) * older * canvas.rng.lognormal(0, 0.6, count)
    tight = canvas.rng.random(count) < canvas.between(0.05, 0.5)
    # A narrow ledge in the sun, or a coat of calcite, shows a joint as a pale line.
    pale = canvas.rng.random(count) < canvas.between(0.1, 0.7) * canvas.chance(0.35)
    gape, gleam = np.zeros((2, *face.block.shape), np.float32)
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        contact = face.block[here] != face.block[there]
        joint = mass.joint_between(face.block[here][contact], face.block[there][contact])
        gape[here][contact] = np.where(tight[joint], 0, gapes[joint])
        gleam[here][contact] = pale[joint]
        canvas.centrelines[here] |= face.joint[here] != face.joint[there]
    canvas.centrelines |= (gape > 0.12) | (gleam > 0)
    canvas.prominent |= (gape > 2) & (canvas.centrelines > 0)
    gape *= np.exp(canvas.noise(canvas.log_between(6, 40), 4, 0.8) * canvas.between(0.4, 1.2))
    depth = blurred(gape.clip(0, 2.5), 0.55) * 1.2 + blurred((gape - 2).clip(0, 8), 1.2) * 1.5
    canvas.shade(0.1 + 0.9 * np.exp(-depth))
    gleam = np.roll(gleam, canvas.rng.integers(-2, 3, 2), (0, 1)) * canvas.patches(14, -1, 1.5)
    canvas.shade(1 + blurred(gleam, canvas.between(0.5, 1.2)) * canvas.between(0.5, 1.6))
    canvas.height -= blurred(gape.clip(0, 4), canvas.log_between(0.8, 2.5)) * canvas.between(0, 4)


def _chip(canvas: Canvas, face: Face) -> None:
    """Flakes too small to map, shaped by the same joints. They crowd along the blocks' edges."""
    rng, count = canvas.rng, int(canvas.log_between(200, 3500))
    edges = blurred(canvas.centrelines.astype(np.float32), canvas.between(1, 3)) + 0.01
    odds = (edges * np.exp(canvas.noise(90, 2) * 0.8)).ravel().astype(np.float64)
    centres = np.c_[divmod(rng.choice(len(odds), count, p=odds / odds.sum()), canvas.size)[::-1]]
    normals = face.mass.normals[:3]
    traces = normals[:, [1, 0]] * [1, -1]  # short for a set that lies in the face
    pairs = rng.permuted(np.tile(np.arange(3), (count, 1)), axis=1)[:, :2]
    sides = traces[pairs] + rng.normal(0, 0.15, (count, 2, 2))
    sides *= rng.lognormal(0, 0.45, (count, 2, 1)) * [[canvas.between(2, 4.5)], [1.4]]
    corners = centres[:, None] + np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) @ sides
    chips = np.zeros(face.block.shape, np.int32)
    for number, outline in enumerate(corners.round().astype(np.int32)):
        cv2.fillConvexPoly(chips, outline, number)
    tones = rng.normal(-0.6, 1, count).astype(np.float32) * canvas.between(0.08, 0.35)
    tilts = rng.normal(0, canvas.between(0.1, 0.6), (2, count)).astype(np.float32)
    tones[0], tilts[:, 0] = 0, 0
    canvas.shade(np.exp(tones[chips]))
    canvas.tilt += tilts[:, chips]
