"""A rock mass cut into blocks by joint sets in three dimensions, and the face that they leave.

Each joint splits one block in two, so younger joints stop against older ones. Blocks that stand
too far out fall away, and a ray from each pixel finds the first one that is left.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..examples import Array
from .canvas import Canvas

UNBROKEN = -1  # in place of a joint, where the face runs through the body of a block
_POINTS_PER_BLOCK = 14
_MOST_POINTS = 50_000
_DEEPEST_SPLIT = 17
_MOST_BLOCKS_PASSED = 12


@dataclass(frozen=True)
class BlockTree:
    """A tree of blocks, with one row for each. A block that no joint splits is its own child."""

    normals: Array  # of the sets
    planes: Array  # a, b and c of the joint z = ax + by + c
    joint_set: Array
    children: Array  # behind the joint, and in front of it
    parent: Array
    generation: Array
    fallen: Array

    def joint_between(self, one: Array, other: Array) -> Array:
        """The joint that parts each pair of blocks."""
        while (apart := one != other).any():
            later = one > other  # a child's row comes after its parent's
            one = np.where(later, self.parent[one], one)
            other = np.where(apart & ~later, self.parent[other], other)
        return one


@dataclass(frozen=True)
class Face:
    """What each pixel sees."""

    mass: BlockTree
    height: Array
    block: Array
    joint: Array


def broken_face(canvas: Canvas, block_size: float) -> Face:
    """A face whose blocks are about `block_size` px across."""
    outline = canvas.noise(canvas.log_between(120, 400), 3, 0.4) * canvas.log_between(4, 45)
    outline += canvas.along(canvas.between(0, 2 * np.pi)) * canvas.between(0, 0.6)
    loosened = block_size * canvas.log_between(0.25, 1.6)  # how deep blocks can fall from
    mass = _split(canvas, block_size, outline, max(loosened, block_size * 0.7))
    waviness, gain = canvas.log_between(0.5, 4), canvas.between(0.42, 0.66)
    x, y = (grid + waviness * canvas.noise(90, 6, gain) for grid in (canvas.x, canvas.y))
    # Real edges are chipped, so they show as strings of specks rather than as clean lines.
    chips, chip_size = canvas.log_between(0.15, 1.6), canvas.log_between(4, 14)
    x, y = (grid + chips * canvas.noise(chip_size, 2, 0.6) for grid in (x, y))
    seen = _cast_rays(mass, x.ravel(), y.ravel(), outline.ravel(), loosened)
    return Face(mass, *(layer.reshape(x.shape) for layer in seen))


def _joint_sets(canvas: Canvas) -> tuple[Array, Array]:
    """Unit normals, and spacings as shares of the block size."""
    rng = canvas.rng
    axes = rng.standard_normal((3, 3))
    if canvas.chance(0.55):  # faces often follow one set, and show the others edge on
        axes[:, 0] = (*rng.normal(0, 0.25, 2), 1)
    normals = rng.permutation(np.linalg.qr(axes)[0].T) + rng.normal(0, 0.2, (3, 3))
    normals = np.concatenate([normals, rng.standard_normal((2, 3))])
    slabs, columns = canvas.log_between(0.45, 1), canvas.log_between(1, 2.5)
    spacings = np.array([slabs, 1.1, columns, *rng.uniform(1.3, 5, 2)])
    return normals / np.linalg.norm(normals, axis=1, keepdims=True), spacings


def _split(canvas: Canvas, block_size: float, outline: Array, thickness: float) -> BlockTree:
    """Split blocks a generation at a time. Points strewn near the face stand for their shapes."""
    rng, (normals, spacings) = canvas.rng, _joint_sets(canvas)
    blocks = canvas.size**2 * 2 * thickness / (block_size**3 * spacings[:3].prod())
    count = int(np.clip(blocks * _POINTS_PER_BLOCK, 3000, _MOST_POINTS))
    column, row = rng.integers(canvas.size, size=(2, count))
    proud = rng.uniform(-thickness, thickness, count)
    points = np.stack([column, row, outline[row, column] + proud])
    zones = canvas.noise(250, 2, 0.5, canvas.log_between(1.01, 4), canvas.between(0, np.pi))
    local_size = block_size * np.exp(zones[row, column] * canvas.between(0.1, 0.6))
    measures = np.vstack([points, proud, local_size, (normals @ points) ** 2])
    precedence = np.array([canvas.log_between(1, 8), 1, 1, 1, 1])  # of bedding, where it is first
    scatter, raggedness = canvas.log_between(0.02, 0.2), canvas.between(0.05, 0.5) * thickness
    home, first, parent = np.zeros(count, np.intp), 0, np.zeros(1, np.intp)
    rows: list[tuple[Array, ...]] = []
    while len(parent):
        size = len(parent)
        held = np.bincount(home, minlength=size)
        means = np.stack([np.bincount(home, m, size) for m in measures], 1) / held.clip(1)[:, None]
        centre = means[:, :3]
        extent = np.sqrt(12 * np.maximum(means[:, 5:] - (centre @ normals.T) ** 2, 0))
        room = extent / spacings / means[:, 4:5].clip(1) * rng.lognormal(0, 0.3, extent.shape)
        splits = (room.max(1) > 1.5) & (held > 5) & (len(rows) < _DEEPEST_SPLIT)
        chosen = (room * precedence * (room > 1.5)).argmax(1)
        normal = normals[chosen] + rng.normal(0, scatter, (size, 3))
        normal[:, 2] = np.copysign(np.maximum(np.abs(normal[:, 2]), 0.02), normal[:, 2])
        aside = rng.uniform(-0.25, 0.25, size) * extent[np.arange(size), chosen]
        planes = np.c_[-normal[:, :2], (normal * centre).sum(1) + aside] / normal[:, 2:]
        planes[~splits] = (0, 0, -1e9)
        own, pair = first + np.arange(size), 2 * np.cumsum(splits) - 2
        children = np.where(splits[:, None], first + size + pair[:, None] + [0, 1], own[:, None])
        fallen = means[:, 3] > rng.normal(0, raggedness, size)
        rows.append((planes, chosen, children, parent, np.full(size, len(rows)), fallen))
        measures, home = measures[:, splits[home]], home[splits[home]]
        a, b, c = planes[home].T
        home = pair[home] + (measures[2] > a * measures[0] + b * measures[1] + c)
        first, parent = first + size, np.repeat(own[splits], 2)
    return BlockTree(normals, *map(np.concatenate, zip(*rows, strict=True)))


def _cast_rays(
    mass: BlockTree, x: Array, y: Array, outline: Array, loosened: float
) -> tuple[Array, Array, Array]:
    """The height, block and joint at which each ray meets rock."""
    a, b, c = np.ascontiguousarray(mass.planes.T, np.float32)
    children, floor = mass.children.ravel(), outline - loosened
    height, block = outline + loosened, np.zeros(len(x), np.intp)
    joint, rays = np.full(len(x), UNBROKEN), np.arange(len(x))
    for _ in range(_MOST_BLOCKS_PASSED):
        ray_x, ray_y, z, far = x[rays], y[rays], height[rays] - 0.02, floor[rays]
        at, way_out = np.zeros(len(rays), np.intp), np.full(len(rays), UNBROKEN)
        for _ in range(mass.generation[-1]):
            crossing = a[at] * ray_x + b[at] * ray_y + c[at]
            ahead = crossing < z
            nearer = ahead & (crossing > far)
            np.putmask(far, nearer, crossing)
            np.putmask(way_out, nearer, at)
            at = children[2 * at + ahead]
        block[rays] = at
        gone = mass.fallen[at]
        height[rays[gone]], joint[rays[gone]] = far[gone], way_out[gone]
        rays = rays[gone & (way_out != UNBROKEN)]
    return height, block, joint
