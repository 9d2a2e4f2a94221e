"""A first depth map from two photos, by semi-global matching (Hirschmüller 2008).

Matching needs both photos redrawn so that a point is on the same row in each. The usual flat
redrawing fails when one camera lies ahead of the other. So they are drawn as Mercator maps whose
poles are on the baseline, which serves a step in any direction and keeps small shapes true. A row
is a `turn` about the baseline, and a column's `place` has as its sinh the distance along the
baseline for each unit away from it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from fracture_mapper.core.arrays import Floats
from fracture_mapper.geometry.vectors import unit
from fracture_mapper.surfaces.cameras.scene import Camera
from fracture_mapper.surfaces.stereo.pinholes import (
    Bytes,
    applied,
    in_view,
    pixel_grid,
    points_of,
    to_rays,
)
from fracture_mapper.surfaces.stereo.texture import FLAT

DETAIL = 0.5  # of the pinhole's; the refining that follows has all of it
_POLE = 3.0  # the greatest place: within 6° of the baseline there is hardly any parallax
_FEWEST_POINTS = 8
_STRAYS = 0.005  # the share of tie points, at either end of their depths, that may be wrong
_SPARE_SHARE, _SPARE_PIXELS = 0.2, 32  # searched beyond the tie points' parallax, on each side
_MOST_PARALLAX = 256  # px; a deeper scene is matched in less detail
_PROBES = 32  # across a photo, to find the part that its partner may show
_BLOCK = 5
_SIXTEENTHS = 16


@dataclass(frozen=True)
class _Baseline:
    axes: Floats  # rows: toward the scene, across, and from the camera to its partner
    length: float

    @classmethod
    def of(cls, camera: Camera, partner: Camera) -> _Baseline:
        step = partner.position - camera.position
        # The nudge settles the turn of a step straight ahead.
        across = unit(np.cross(step, camera.rotation[2] + 1e-3 * camera.rotation[1]))
        axes = np.array([np.cross(across, unit(step)), across, unit(step)])
        return cls(axes, float(np.linalg.norm(step)))

    def mercator(self, rays: Floats) -> tuple[Floats, Floats]:
        toward, across, along = (rays @ self.axes.T).T
        return np.arcsinh(along / (np.hypot(toward, across) + 1e-12)), np.arctan2(across, toward)

    def redrawn(
        self, camera: Camera, texture: Bytes, place: Floats, turn: Floats, plane: Floats
    ) -> Bytes:
        columns = camera.lens.matrix @ camera.rotation @ self.axes.T
        rows = np.cos(turn), np.sin(turn), _sheared(plane, 0 * turn, turn)
        x, y, z = (
            np.add.outer(row @ rows, row[2] * plane[0] * np.sinh(place), dtype=np.float32)
            for row in columns
        )
        z = np.maximum(z, 1e-6)
        return np.asarray(cv2.remap(texture, x / z, y / z, cv2.INTER_LINEAR, borderValue=FLAT))


def match_pair(
    camera: Camera, partner: Camera, textures: tuple[Bytes, Bytes], ties: Floats
) -> Floats:
    """The nearness of the camera's pixels. `ties` are sparse points that it sees."""
    unknown = np.full(textures[0].shape, np.nan, np.float32)
    baseline = _Baseline.of(camera, partner)
    shared = ties[in_view(partner, ties)]
    shared = shared[np.abs(baseline.mercator(shared - camera.position)[0]) < _POLE]
    if len(shared) < _FEWEST_POINTS:
        return unknown
    places, turns = _overlap(camera, partner, baseline, shared)
    plane, parallax = _main_plane(baseline, shared - camera.position)
    low, high = np.quantile(parallax, [_STRAYS, 1 - _STRAYS])
    low, high = low - _SPARE_SHARE * (high - low), high + _SPARE_SHARE * (high - low)
    scale = min(
        DETAIL * camera.lens.focal / float(np.median(np.cosh(places))),
        DETAIL * math.sqrt(2 * unknown.size / (np.ptp(places) * np.ptp(turns))),
        _MOST_PARALLAX / max(high - low, 1e-9),
    )
    least = math.floor(low * scale) - _SPARE_PIXELS
    count = math.ceil((high * scale + _SPARE_PIXELS - least) / 16) * 16
    # The matcher leaves out the first `count` columns.
    place = places.min() + np.arange(-count, np.ptp(places) * scale + _BLOCK) / scale
    turn = turns.min() + np.arange(np.ptp(turns) * scale + _BLOCK) / scale
    own, theirs = (cv2.GaussianBlur(texture, (0, 0), 0.4 / DETAIL) for texture in textures)
    left = baseline.redrawn(camera, np.asarray(own), place, turn, np.array([1.0, 0, 0]))
    right = baseline.redrawn(partner, np.asarray(theirs), place - least / scale, turn, plane)
    shifts = (_semi_global(left, right, count) + least) / np.float32(scale)

    toward, across, along = applied(baseline.axes @ to_rays(camera), *pixel_grid(camera))
    away = np.sqrt(toward**2 + across**2) + np.float32(1e-9)
    own_place, own_turn = np.arcsinh(along / away), np.arctan2(across, toward)
    x, y = (own_place - float(place[0])) * float(scale), (own_turn - float(turn[0])) * float(scale)
    matched = own_place - cv2.remap(shifts, x, y, cv2.INTER_NEAREST, borderValue=math.nan)
    nearness = (along - away * _sheared(plane, matched, own_turn)) / baseline.length
    return np.where((nearness > 0) & (np.abs(own_place) < _POLE), nearness, unknown)


def _overlap(
    camera: Camera, partner: Camera, baseline: _Baseline, shared: Floats
) -> tuple[Floats, Floats]:
    """The places and turns of probes over the part of a photo that its partner may show."""
    x, y = np.meshgrid(
        *(np.linspace(0, side, _PROBES) for side in (camera.lens.width, camera.lens.height))
    )
    nearness = np.quantile(1 / camera.local(shared)[:, 2], np.linspace(0, 1, 5))
    probes = points_of(camera, x, y, nearness[:, None, None])
    shown = np.asarray(in_view(partner, probes).any(axis=0), np.uint8)
    probes = probes[0][cv2.dilate(shown, np.ones((3, 3), np.uint8)) > 0]
    places, turns = baseline.mercator(np.vstack([probes, shared]) - camera.position)
    return np.clip(places, -_POLE, _POLE), turns


def _main_plane(baseline: _Baseline, rays: Floats) -> tuple[Floats, Floats]:
    """The plane that best fits some points, and their parallax from it.

    The partner is redrawn so that this plane has none. Matching then favours the rock's own slant,
    and has less to search.
    """
    place, turn = baseline.mercator(rays)
    theirs = np.sinh(baseline.mercator(rays - baseline.length * baseline.axes[2])[0])
    terms = np.column_stack([np.sinh(place), np.cos(turn), np.sin(turn)])
    stretch = float(np.clip(np.linalg.lstsq(terms, theirs)[0][0], 0.5, 2))
    plane = np.append(stretch, np.linalg.lstsq(terms[:, 1:], theirs - stretch * terms[:, 0])[0])
    return plane, place - np.arcsinh((theirs - terms[:, 1:] @ plane[1:]) / stretch)


def _sheared(plane: Floats, place: Floats, turn: Floats) -> Floats:
    """The sinh of the partner's place, for points on a plane."""
    stretch, toward, across = plane.tolist()
    return np.asarray(stretch * np.sinh(place) + toward * np.cos(turn) + across * np.sin(turn))


def _semi_global(left: Bytes, right: Bytes, count: int) -> Floats:
    matcher = cv2.StereoSGBM.create(
        numDisparities=count,
        blockSize=_BLOCK,
        P1=12 * _BLOCK**2,
        P2=96 * _BLOCK**2,
        disp12MaxDiff=1,
        preFilterCap=63,
        uniquenessRatio=8,
        speckleWindowSize=60,
        speckleRange=1,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    found = matcher.compute(left, right)
    return np.where(found > 0, found.astype(np.float32) / _SIXTEENTHS, np.nan)
