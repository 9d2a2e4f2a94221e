"""Bundle adjustment: the cameras, lenses and points that best fit all that is known.

COLMAP's own takes no control points and no knowledge of the lens, and without those a flat site
comes out domed (James and Robson 2014). The method is Gauss-Newton with the tie points eliminated
(Triggs et al. 2000). The unknowns are, in order: a turn and a position for each camera; the focal
length, centre and distortion of each lens; and the points, of which the marked ones come first.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from scipy import sparse
from scipy.linalg import solve
from scipy.spatial.transform import Rotation

from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.vectors import norm
from fracture_mapper.surfaces.cameras.features import reduction
from fracture_mapper.surfaces.cameras.scene import Lens
from fracture_mapper.surfaces.cameras.ties import TiedScene

_POSE, _OPTICS = 6, 8
_MOST_STEPS = 30
_LONGEST_STEP = 0.1  # of a radian, or of a focal length
# Ties share errors that no lens model has, such as a rolling shutter's. So they are trusted to
# this many times their median miss, which is about three standard deviations.
_TIE_MISSES = 2.5
_FINEST_TIE, _MARK_ERROR = 0.2, 1.0  # in the pixels that features are found in
# Standard deviations of ordinary lenses: the focal length about its tag, or with none, and the
# centre, as shares of the focal length and of the width; then k1, k2, p1, p2 and k3.
_TAGGED_FOCAL, _UNTAGGED_FOCAL, _CENTRE = 0.04, 0.5, 0.01
_DISTORTION = (0.2, 0.2, 0.002, 0.002, 0.1)


@dataclass(frozen=True)
class Priors:
    """What is known besides the ties. Each error is a standard deviation."""

    focals: Floats  # of each lens by its tags, in pixels, or NaN
    slack: float = 1.0  # how many times worse the ties are than they seem
    columns: Indices | None = None  # n x 3: the unknowns that are known places
    places: Floats | None = None
    errors: Floats | None = None
    zeniths: Floats | None = None  # straight up, in each camera's axes
    zenith_error: float = math.inf  # in radians, and shared by all the cameras


def camera_columns(numbers: Indices) -> Indices:
    """The unknowns that are the positions of some cameras."""
    return _POSE * numbers[:, None] + np.arange(3, 6)


def mark_columns(tied: TiedScene) -> Indices:
    return _before_points(tied) + np.arange(3 * tied.marked).reshape(-1, 3)


def values(tied: TiedScene) -> Floats:
    """Of the unknowns, less the tie points. Turns count from where the cameras look now."""
    cameras = tied.scene.cameras
    poses = [(0, 0, 0, *camera.position) for camera in cameras]
    optics = [(lens.focal, *lens.centre, *lens.distortion) for lens in _lenses(tied)]
    marked = tied.scene.points[: tied.marked]
    return np.concatenate([np.ravel(poses), np.ravel(optics), marked.ravel()])


def adjust(progress: Progress, tied: TiedScene, priors: Priors) -> TiedScene:
    for _ in progress.track(range(_MOST_STEPS), "Adjusting the cameras"):
        matrix, pull, of_points, following = _equations(tied, priors)
        step = _solved(matrix, pull)
        share = _safe_share(tied, step)
        tied = _stepped(tied, share * step, share * (of_points + following @ step))
        tied = tied.without_strays()
        if step @ pull < 0.01:  # nothing moved by a tenth of its own uncertainty
            break
    return tied


def covariance(tied: TiedScene, priors: Priors) -> Floats:
    """Of the unknowns that `values` lists."""
    matrix = _equations(tied, priors)[0]
    return _solved(matrix, np.eye(len(matrix)))


def widened_by_tags(tied: TiedScene, focals: Floats, variances: Floats) -> Floats:
    """A focal length that is over two deviations from its tag is that much less sure.

    Parallel views say so little of it that errors which the ties share can pull it far away.
    """
    for number, (lens, focal) in enumerate(zip(_lenses(tied), focals, strict=True)):
        excess = abs(lens.focal / focal - 1) / (2 * _TAGGED_FOCAL)
        if excess > 1:
            own = _POSE * len(tied.lenses) + _OPTICS * number
            with_focal = np.outer(variances[own], variances[own]) / variances[own, own]
            variances = variances + (excess**2 - 1) * with_focal
    return variances


def response(tied: TiedScene) -> Any:
    """The sparse matrix from a step of the cameras and lenses to that of the points they see."""
    slopes = _slopes(tied)
    ours, theirs = slopes[:, : _before_points(tied)], slopes[:, _before_points(tied) :]
    return -_inverse_of_blocks(theirs) @ (theirs.T @ ours)


def _lenses(tied: TiedScene) -> list[Lens]:
    return [tied.scene.cameras[n].lens for n in np.unique(tied.lenses, return_index=True)[1]]


def _before_points(tied: TiedScene) -> int:
    return _POSE * len(tied.lenses) + _OPTICS * (int(tied.lenses.max()) + 1)


def _slopes(tied: TiedScene) -> Any:
    """The sparse matrix of how each tie's column and row move with each unknown."""
    scene, still, slopes, columns = tied.scene, np.zeros(3), [], []
    for number, (camera, seen) in enumerate(zip(scene.cameras, scene.seen, strict=True)):
        if not len(seen):
            continue
        lens, local = camera.lens, camera.local(scene.points[seen])
        by = cv2.projectPoints(local, still, still, lens.matrix, np.array(lens.distortion, float))[
            1
        ]
        by_point, by_focal = by[:, 3:6] @ camera.rotation, by[:, 6:7] + by[:, 7:8]
        slopes.append(np.hstack([by[:, :3], -by_point, by_focal, by[:, 8:15], by_point]))
        optics = _POSE * len(scene.cameras) + _OPTICS * tied.lenses[number] + np.arange(_OPTICS)
        own = np.tile([*(_POSE * number + np.arange(_POSE)), *optics], (2 * len(seen), 1))
        points = _before_points(tied) + 3 * np.repeat(seen, 2)[:, None] + np.arange(3)
        columns.append(np.hstack([own, points]).astype(np.int32))
    entries = np.concatenate(slopes)
    starts = np.arange(0, entries.size + 1, entries.shape[1], dtype=np.int32)
    shape = len(entries), _before_points(tied) + scene.points.size
    return sparse.csr_array((entries.ravel(), np.concatenate(columns).ravel(), starts), shape)


def _inverse_of_blocks(slopes: Any) -> Any:
    """Of the normal matrix of points, each of which is a 3 x 3 block to itself."""
    normal = (slopes.T @ slopes).tobsr((3, 3))
    normal.data = np.linalg.pinv(normal.data, hermitian=True)
    return normal.tocsr()


def _equations(tied: TiedScene, priors: Priors) -> tuple[Floats, Floats, Floats, Any]:
    """The normal matrix and its right side; then the tie points' own step, and how they follow."""
    scene = tied.scene
    misses, point = np.concatenate(tied.misses()), np.concatenate(scene.seen)
    sizes = [reduction((camera.lens.width, camera.lens.height)) for camera in scene.cameras]
    pixel = np.repeat(sizes, [len(seen) for seen in scene.seen])
    lengths = norm(misses) / pixel
    usual = max(_TIE_MISSES * float(np.median(lengths)), _FINEST_TIE)
    errors = priors.slack * np.sqrt(usual * np.maximum(lengths, usual))  # Huber's weights
    errors[point < tied.marked] = max(_MARK_ERROR, usual)
    weights = np.repeat(1 / (errors * pixel), 2)
    slopes, misses = sparse.diags_array(weights) @ _slopes(tied), weights * misses.ravel()
    kept = _before_points(tied) + 3 * tied.marked
    ours, theirs = slopes[:, :kept], slopes[:, kept:]
    inverse, shared = _inverse_of_blocks(theirs), theirs.T @ ours
    following, of_points = -inverse @ shared, inverse @ (theirs.T @ misses)
    matrix, pull = _known_equations(tied, priors)
    matrix += (ours.T @ ours + shared.T @ following).toarray()
    return matrix, pull + ours.T @ misses - shared.T @ of_points, of_points, following


def _known_equations(tied: TiedScene, priors: Priors) -> tuple[Floats, Floats]:
    cameras, now = tied.scene.cameras, values(tied)
    poses, expected, errors = _POSE * len(cameras), now.copy(), np.full(len(now), math.inf)
    # What nothing else fixes stays where it is, to within a radian and the size of the scene.
    size = tied.scene.points.std(axis=0).sum()
    errors[:poses] = np.tile([1, 1, 1, size, size, size], len(cameras)) * math.sqrt(len(cameras))
    for number, (lens, focal) in enumerate(zip(_lenses(tied), priors.focals, strict=True)):
        own = slice(poses + _OPTICS * number, poses + _OPTICS * (number + 1))
        focal, share = (focal, _TAGGED_FOCAL) if focal > 0 else (lens.focal, _UNTAGGED_FOCAL)
        expected[own] = focal, (lens.width - 1) / 2, (lens.height - 1) / 2, 0, 0, 0, 0, 0
        errors[own] = share * focal, _CENTRE * lens.width, _CENTRE * lens.width, *_DISTORTION
    if priors.columns is not None:
        expected[priors.columns], errors[priors.columns] = priors.places, priors.errors
    matrix, pull = np.diag(errors**-2.0), (expected - now) * errors**-2.0
    if priors.zeniths is not None:
        weight = 1 / (len(cameras) * priors.zenith_error**2)
        for number, (camera, zenith) in enumerate(zip(cameras, priors.zeniths, strict=True)):
            turn, up = slice(_POSE * number, _POSE * number + 3), camera.rotation[:, 2]
            matrix[turn, turn] += weight * (np.eye(3) - np.outer(up, up))
            pull[turn] += weight * np.cross(up, zenith)
    return matrix, pull


def _solved(matrix: Floats, right: Floats) -> Floats:
    """Radians, metres and pixels are first brought to one size."""
    scale = np.diag(matrix) ** -0.5
    return np.asarray(scale * solve(matrix * np.outer(scale, scale), (scale * right.T).T).T).T


def _safe_share(tied: TiedScene, step: Floats) -> float:
    """Of a step, so that the slopes still hold at its end."""
    poses, optics, _ = np.split(step, [_POSE * len(tied.lenses), _before_points(tied)])
    zooms = optics[::_OPTICS] / [lens.focal for lens in _lenses(tied)]
    largest = max(np.abs(poses.reshape(-1, _POSE)[:, :3]).max(), np.abs(zooms).max())
    return _LONGEST_STEP / max(float(largest), _LONGEST_STEP)


def _stepped(tied: TiedScene, step: Floats, of_points: Floats) -> TiedScene:
    scene, new = tied.scene, values(tied) + step
    poses, optics, marked = np.split(new, [_POSE * len(scene.cameras), _before_points(tied)])
    lenses = [
        Lens(lens.width, lens.height, focal, (column, row), (k1, k2, p1, p2, k3))
        for lens, (focal, column, row, k1, k2, p1, p2, k3) in zip(
            _lenses(tied), optics.reshape(-1, _OPTICS).tolist(), strict=True
        )
    ]
    cameras = tuple(
        replace(
            camera,
            lens=lenses[lens],
            rotation=Rotation.from_rotvec(pose[:3]).as_matrix() @ camera.rotation,
            position=pose[3:],
        )
        for camera, lens, pose in zip(
            scene.cameras, tied.lenses, poses.reshape(-1, _POSE), strict=True
        )
    )
    points = np.concatenate([marked, scene.points[tied.marked :].ravel() + of_points])
    return replace(tied, scene=replace(scene, cameras=cameras, points=points.reshape(-1, 3)))
