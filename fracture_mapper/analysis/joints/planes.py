"""A trace's plane is the one through its draped points, where the relief is enough to fix it.

Any line on a flat face lies in that face, so a good fit proves nothing. The trace must also leave
the face's own plane, by much more than both the DSM's noise and its own misfit. All of this is
judged on three quarters of the trace, so that a bush or a wrong turn neither makes nor spoils it.
A plane that only just passes must also be borne out by that of another trace.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.special import stdtrit

from fracture_mapper.analysis.dsm.surface import DsmSurface
from fracture_mapper.core.arrays import Column, Flags, Floats, Indices, Shapes
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.poles import dip_and_direction, plunge_and_trend, principal_axes
from fracture_mapper.geometry.vectors import dot, unit

_POINTS = 48  # that each trace is averaged down to; means of coplanar points stay coplanar
_FEWEST_CELLS = 16
_MOST, _NEARLY_ALL = 36, 45  # of those points
# The least relief that fixes a plane, as a multiple of each thing that could pass for relief.
# benchmarks/slopes_accuracy.py shows what the limits in this module give on simulated faces.
_RELIEF_IN_NOISE, _RELIEF_IN_CELLS, _RELIEF_IN_PIXELS = 4.0, 1.0, 2.0
_WAVINESS = 0.005  # of the length: a joint bends about this much by itself
_MOST_STEPS = 0.25  # of a trace's samples; with more it is on steep rock, and not across steps
_FLANKS = np.array([-4, -2, 2, 4])  # cells of the slope grid
_LEAST_QUALITY, _CLEAR_QUALITY = 2 / 3, 0.8
_LARGEST_ERROR_DEG = 10.0
# With more error than this, or less than this multiple of the least relief, a plane is marginal.
_SURE_ERROR_DEG, _SURE_RELIEF = 5.0, 1.5
# The same trial points serve every trace, mirrored so that drawing direction does not matter.
_TRIPLES = np.random.default_rng(0).integers(0, _POINTS // 3, (24, 3)) + np.arange(3) * _POINTS // 3
_TRIPLES = np.vstack([_TRIPLES, _POINTS - 1 - _TRIPLES])


@dataclass(frozen=True)
class TracePlanes:
    """For each trace, NaN where unknown. Vectors are in ground axes: x, y and height."""

    pole: Floats
    line: Floats  # the trace's overall direction
    face: Floats  # the outward normal of the surface along it
    error: Floats  # the 95% uncertainty of the pole, in degrees
    quality: Floats  # 1 less the misfit over the relief
    relief: Floats
    cover: Floats

    @classmethod
    def unknown(cls, count: int) -> TracePlanes:
        return cls(*np.full((3, count, 3), np.nan), *np.full((4, count), np.nan))

    def update(self, rows: Indices, fitted: TracePlanes, which: Any = ...) -> None:
        """Take some rows' fits from other planes."""
        for name in ("pole", "line", "face", "error", "quality", "relief"):
            getattr(self, name)[rows] = getattr(fitted, name)[which]

    def columns(self, axes: Floats | None) -> dict[str, Column]:
        axes = np.full((3, 3), np.nan) if axes is None else axes
        dip, direction = dip_and_direction(self.pole @ axes)
        plunge, trend = plunge_and_trend(self.line @ axes)
        return {
            "dip_deg": dip,
            "dip_direction_deg": direction,
            "plane_error_deg": self.error,
            "plane_quality": self.quality,
            "relief_mm": 1000 * self.relief,
            "trend_deg": trend,
            "plunge_deg": plunge,
            "dsm_cover": self.cover,
        }


def fit_planes(
    progress: Progress,
    surface: DsmSurface,
    pieces: Shapes,
    trace: Indices,
    count: int,
    pixel: float = 0.0,
) -> TracePlanes:
    """The planes of `count` traces, from their ground pieces and the trace that each is part of.

    `pixel` is the size in metres of the pixels that the traces were drawn on.
    """
    planes = TracePlanes.unknown(count)
    least = max(
        _RELIEF_IN_NOISE * surface.noise,
        _RELIEF_IN_CELLS * surface.heights.cell,
        _RELIEF_IN_PIXELS * pixel,
    )
    misplacement = max(pixel, surface.noise) / 4
    lengths = np.bincount(trace, shapely.length(pieces), count)
    for batch in progress.track(surface.batches(pieces, trace), "Fitting planes"):
        drape = surface.drape(pieces[batch])
        owner, known = trace[batch][drape.line], np.isfinite(drape.points[:, 2])
        starts = np.flatnonzero(np.diff(owner, prepend=-1))
        sizes = np.add.reduceat(known, starts, dtype=int)
        cover = sizes / np.diff(starts, append=len(owner))
        planes.cover[owner[starts]] = cover
        usable = sizes >= 2
        if not usable.any():
            continue
        rows = owner[starts][usable]
        frame, runs = surface.frame, ((np.cumsum(sizes) - sizes)[usable], sizes[usable])
        samples = in_space = drape.points[known]
        points = ground = _averaged(samples, *runs)
        face, view = _face_beside(surface, ground), frame.outward(ground[:, _POINTS // 2])
        if frame.sweep:
            in_space = frame.in_space(samples)
            points = _averaged(in_space, *runs)
            face = _face_in_space(frame, ground, points, face)
        long_enough = lengths[rows] * cover[usable] >= _FEWEST_CELLS * surface.heights.cell
        least_relief = np.where(long_enough, least, np.inf)
        fitted = _fit(points, face, view, least_relief, misplacement)
        is_step = np.abs(np.diff(samples[:, 2], prepend=samples[0, 2])) > surface.least_step
        _leave_out_steps(fitted, in_space, is_step, *runs)
        planes.update(rows, fitted)
    marginal = (planes.error > _SURE_ERROR_DEG) | (planes.relief < _SURE_RELIEF * least)
    doubtful = marginal & _alone(planes.pole)
    planes.pole[doubtful] = planes.error[doubtful] = np.nan
    return planes


def _leave_out_steps(
    planes: TracePlanes, samples: Floats, is_step: Flags, starts: Indices, sizes: Indices
) -> None:
    """Give each trace with no plane the direction that it has between any steps in the surface.

    Two joints that line up in the image are traced as one. The step from one to the other lies in
    neither, and would turn the trace out of their set, whose spacing would then read too wide.
    """
    counts = np.cumsum(is_step)
    steps: Indices = counts[starts + sizes - 1] - counts[starts]
    rows = np.isnan(planes.error) & (steps > 0) & (steps < _MOST_STEPS * sizes)
    if rows.any():
        moves = np.diff(samples, axis=0, prepend=samples[:1]) * ~is_step[:, None]
        closed = _averaged(np.cumsum(moves, axis=0), starts[rows], sizes[rows])
        planes.line[rows] = _line(closed)
        planes.face[rows] = _square_to(planes.face[rows], planes.line[rows])


def _line(points: Floats) -> Floats:
    centred = points - points.mean(axis=1, keepdims=True)
    return principal_axes(centred, np.ones(points.shape[:2]))[1][:, 2]


def _square_to(face: Floats, line: Floats) -> Floats:
    return unit(face - dot(face, line)[:, None] * line, np.nan)


def _alone(poles: Floats) -> Flags:
    """Which poles have no other within the largest error."""
    known, alone = np.isfinite(poles[:, 0]), np.zeros(len(poles), bool)
    chords = KDTree(np.vstack([poles[known], -poles[known]])).query(poles[known], [2])[0]
    alone[known] = chords[:, 0] > np.radians(_LARGEST_ERROR_DEG)
    return alone


def _averaged(points: Floats, starts: Indices, sizes: Indices) -> Floats:
    """Each run of points as the means of equal stretches of it."""
    edges = starts[:, None] + sizes[:, None] * np.linspace(0, 1, _POINTS + 1)
    sums = np.vstack([np.zeros(3), np.cumsum(points - points[0], axis=0)])
    at_edges = np.stack([np.interp(edges, np.arange(len(sums)), part) for part in sums.T], axis=-1)
    return np.asarray(np.diff(at_edges, axis=1) * (_POINTS / sizes)[:, None, None] + points[0])


def _face_beside(surface: DsmSurface, points: Floats) -> Floats:
    """The normal of the rock on each side of traces, which a step along a trace does not tilt."""
    along = _line(points)
    aside = unit(along[:, 1::-1] * (1, -1))
    offsets = surface.slopes.cell * _FLANKS[:, None, None] * aside[:, None, None]
    gradients = surface.gradients(points[:, None, ::2, :2] + offsets)
    tilt = np.median(dot(gradients, aside[:, None, None]), axis=(1, 2))
    face = unit(np.cross(np.column_stack([aside, tilt]), along), np.nan)
    return np.where(face[:, 2:] < 0, -face, face)


def _face_in_space(frame: Frame, ground: Floats, points: Floats, face: Floats) -> Floats:
    """Those normals on an unrolled face: as at each trace's middle, and square to its line."""
    tangents = (np.cross(face, axis) for axis in np.eye(3)[:2])
    x, y = (frame.in_axes(ground[:, _POINTS // 2], tangent) for tangent in tangents)
    return _square_to(np.cross(x, y), _line(points))


def _fit(
    points: Floats, face: Floats, view: Floats, least_relief: Floats, misplacement: float
) -> TracePlanes:
    points = points - points.mean(axis=1, keepdims=True)
    planes = _fit_trusting(_MOST, points, face, least_relief, misplacement)
    # A shorter turn is believed if the image shows it too, as it would not show a bush.
    along, aside = dot(points, planes.line[:, None]), np.cross(planes.line, view)
    turn = _departure(_NEARLY_ALL, along, dot(points, aside[:, None]))
    again = np.flatnonzero(np.isnan(planes.error) & (turn >= least_relief / 2))
    if len(again):
        second = _fit_trusting(
            _NEARLY_ALL, points[again], face[again], least_relief[again], misplacement
        )
        better = np.isfinite(second.error) & (second.quality >= _CLEAR_QUALITY)
        planes.update(again[better], second, better)
    return planes


def _fit_trusting(
    trusted: int, points: Floats, face: Floats, least_relief: Floats, misplacement: float
) -> TracePlanes:
    """Planes judged by so many of each trace's centred points, whichever suit best."""
    extents, axes = principal_axes(points, np.ones(points.shape[:2]))
    line, length = axes[:, 2], np.sqrt(12) * extents[:, 2]
    pole, weights = _robust_pole(trusted, points, axes[:, 0])
    centred = _about_mean(points, weights)
    residuals = dot(centred, pole[:, None])
    misfit = _trusted_size(trusted, residuals)
    relief = _departure(trusted, dot(points, line[:, None]), dot(points, face[:, None]))
    error = _error(centred, weights, residuals, misplacement)
    exposed = relief >= np.maximum(least_relief, _WAVINESS * length)
    quality = np.clip(1 - misfit / np.where(exposed, relief, np.nan), 0, 1)
    fixed = (quality >= _LEAST_QUALITY) & (error <= _LARGEST_ERROR_DEG)
    pole[~fixed] = error[~fixed] = np.nan
    return TracePlanes(pole, line, face, error, quality, relief, np.empty(0))


def _robust_pole(trusted: int, points: Floats, least_squares: Floats) -> tuple[Floats, Floats]:
    """The best of some trial planes, refined with Tukey's weights, and those weights."""
    first, second, third = np.moveaxis(points[:, _TRIPLES], 2, 0)
    trials = unit(np.cross(second - first, third - first), np.nan)
    offsets = trials @ np.swapaxes(points, 1, 2) - dot(trials, first)[..., None]
    offsets = np.concatenate([dot(points, least_squares[:, None])[:, None], offsets], axis=1)
    residuals = offsets[
        np.arange(len(points)), np.nanargmin(_trusted_size(trusted, offsets), axis=1)
    ]
    for _ in range(5):
        limit = 5 * _trusted_size(trusted, residuals)[:, None] + 1e-9
        weights = np.maximum(1 - (residuals / limit) ** 2, 0) ** 2
        centred = _about_mean(points, weights)
        pole = principal_axes(centred, weights)[1][:, 0]
        residuals = dot(centred, pole[:, None])
    return pole, weights


def _departure(trusted: int, along: Floats, out: Floats) -> Floats:
    """Half the width of the narrowest straight band that holds so many of a trace's points."""
    first, last = _TRIPLES[:, 0], _TRIPLES[:, 2]
    runs = along[:, last] - along[:, first]
    slopes = (out[:, last] - out[:, first]) / np.where(runs == 0, np.inf, runs)
    slopes = np.column_stack([dot(along, out) / np.maximum(dot(along, along), 1e-30), slopes])
    offsets = np.sort(out[:, None] - slopes[..., None] * along[:, None], axis=-1)
    bands = offsets[..., trusted - 1 :] - offsets[..., : 1 - trusted]
    return np.asarray(bands.min(axis=(1, 2)) / 2)


def _error(centred: Floats, weights: Floats, residuals: Floats, misplacement: float) -> Floats:
    """The 95% uncertainty of the plane's roll about the trace, which is its weakest direction.

    Neighbouring points share their errors, so only each wave in the residuals counts as an
    observation. The misplacement of the whole line never averages out.
    """
    misfit, breadth = principal_axes(centred, weights)[0].T[:2]
    runs = 1 + np.count_nonzero(np.diff(residuals > 0, axis=1), axis=1)
    freedom = np.maximum(runs / 2 - 1, 1.5)
    scatter = stdtrit(freedom, 0.975) * misfit / np.sqrt(freedom)
    return np.asarray(np.degrees(np.arctan2(np.hypot(scatter, misplacement), breadth)))


def _about_mean(points: Floats, weights: Floats) -> Floats:
    return np.asarray(points - (weights / weights.sum(axis=1, keepdims=True))[:, None] @ points)


def _trusted_size(trusted: int, residuals: Floats) -> Floats:
    return np.partition(np.abs(residuals), trusted - 1, axis=-1)[..., trusted - 1]
