"""Whether a site is best seen in plan or square to its face."""

from __future__ import annotations

import math

import numpy as np

from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import facing
from fracture_mapper.geometry.vectors import unit
from fracture_mapper.surfaces.stereo.dense import Dense
from fracture_mapper.surfaces.view import steep_plane

# What is this many times further off than usual is background. In the site's pixels it would be
# a blur, which maps as rock without joints.
BACKGROUND = 2.5
_GENTLE_DEG = 30  # a plan shortens such a slope by 13%
_OVERHEAD_DEG = 15  # photos from this near the vertical show little but the plan


def best_face(progress: Progress, dense: Dense) -> tuple[float, float] | None:
    """The dip and dip direction of the face, past 90 if it overhangs; None for a plan."""
    near = dense.sample.spacings < BACKGROUND * dense.spacing
    points = dense.sample.points[near]
    cameras = [dense.scene.cameras[number] for number in dense.sample.photos[near]]
    outside = unit(-np.mean([camera.rotation[2] for camera in cameras], axis=0))
    if outside[2] > math.cos(math.radians(_OVERHEAD_DEG)):
        return None
    normal, bent = steep_plane(points)
    sights = unit(np.array([camera.position for camera in cameras]) - points)
    outward = normal if np.mean(sights @ normal) > 0 else -normal
    dip, direction = (round(float(angle), 1) for angle in facing(outward))
    if dip <= _GENTLE_DEG:
        return None
    if bent:
        progress.warn(
            "The rock is far from one plane, so the orthophoto shows parts of it at a slant; give "
            "--face for each part, or unroll the cloud with face-ortho."
        )
    return dip, direction % 360
