"""Fitting a sweep to a cut or a tunnel, along a line that the user has drawn in plan.

The line gives the bearings and the chainage. The cloud gives the section, and a tunnel's gradient.
Neither need be exact, since depth takes up whatever the sweep leaves.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage
from scipy.interpolate import make_lsq_spline

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.sweep import Spline, Sweep, beside_line
from fracture_mapper.geometry.vectors import cross, dot, norm, unit
from fracture_mapper.surfaces.cloud_sample import LEAST_LEAN, CloudSample, is_steep, is_wall

LEFT, RIGHT, TUNNEL = "left", "right", "tunnel"
_FEWEST_POINTS = 100
_KNOTS_A_BEND = 4
_MOST_BENDS = 200
_SECTION_BENDS = 10  # enough to round the corners of a square drive, and too few to follow blocks
_SECTORS = 60
_CELL_POINTS, _LEAST_FACING = 20, 0.1  # in a box cut, this share of such cells hold both walls
_ACROSS = math.cos(math.radians(30))  # rock that looks along the line is a tunnel's face
_LEAST_SCALE = 0.35  # inside a bend the wall is shorter than the line, and at 0 it would fold


@dataclass(frozen=True)
class Unrolling:
    sweep: Sweep
    wall: str
    depths: tuple[float, float]  # between which the wall lies


def fit_sweep(
    progress: Progress, sample: CloudSample, line: Floats, chainage: float, wall: str | None
) -> Unrolling:
    """`line` is in the sample's metres, and starts at `chainage`."""
    points, normals = sample.surface
    plan, reach = _plan(sample, shapely.LineString(line), chainage)
    along, section = beside_line(plan, points)
    kept = np.abs(dot(normals, unit(plan.at(along, 1)))) < _ACROSS  # so none beyond its ends
    points, normals, along, section = (own[kept] for own in (points, normals, along, section))
    if len(points) < _FEWEST_POINTS:
        raise _not_beside(sample)
    graded = _with_gradient(plan, along, section[:, 1], reach)
    under_roof = beside_line(graded, points)[1]
    if wall == TUNNEL or (not wall and _is_tunnel(under_roof)):
        own = is_steep(normals) | (under_roof[:, 1] > _middle(under_roof)[1])  # all but the floor
        return _unrolling(Sweep(graded, _arch(sample, under_roof[own])), TUNNEL, points[own])
    own = is_wall(normals)
    between = _between_walls(along[own], section[own])
    if not _has_two_walls(section[own] - (between, 0)):
        wall = _side_of_rock(progress, sample, section, own, wall)
    elif wall:
        own &= (section[:, 0] < between) == (wall == LEFT)
    else:
        raise OptionError(
            f"{sample.cloud.path} has a wall on each side; choose one with --wall left or --wall "
            "right, as seen along the line, or give --wall tunnel."
        )
    if wall == RIGHT:  # seen from outside, it runs the other way
        plan = Spline.through(np.array(plan.points[::-1]), -plan.stop, -plan.start)
        section = section * (-1, 1)
    return _unrolling(Sweep(plan, _slope(section[own]), wall == RIGHT), wall, points[own])


def _unrolling(sweep: Sweep, wall: str, points: Floats) -> Unrolling:
    low, high = np.nanquantile(sweep.unroll(points)[:, 2], [0.002, 0.998])
    margin = (high - low) / 4 + (sweep.section.stop - sweep.section.start) / 20
    return Unrolling(sweep, wall, (low - margin, high + margin))


def _plan(sample: CloudSample, line: shapely.LineString, chainage: float) -> tuple[Spline, float]:
    """The line beside the cloud with its corners rounded, and how far the wall is from it."""
    points, normals = sample.surface
    wall = points[is_wall(normals)]
    wall = wall[:: len(wall) // 4000 + 1]
    places = shapely.points(wall[:, :2])
    along = shapely.line_locate_point(line, places)
    beside = (along > 0) & (along < line.length)
    distances = shapely.distance(line, places[beside])
    if beside.sum() < _FEWEST_POINTS or distances.min() > np.ptp(wall, axis=0).max():
        raise _not_beside(sample)
    wall, along = wall[beside], along[beside]
    reach = max(float(np.quantile(distances, 0.9)), float(np.ptp(wall[:, 2])) / 4, 1e-3)
    start, stop = max(along.min() - reach, 0), min(along.max() + reach, line.length)
    stations = np.linspace(start, stop, 20 * _MOST_BENDS)
    drawn = shapely.get_coordinates(shapely.line_interpolate_point(line, stations))
    for bend in reach * np.array([2, 3, 5, 8]):
        level = np.pad(_smoothed(drawn, (stop - start) / bend), ((0, 0), (0, 1)))
        plan = Spline.through(level, chainage + start, chainage + stop)
        x, section = beside_line(plan, wall)
        ahead = plan.at(x, 1)
        scale = 1 + section[:, 0] * cross(ahead, plan.at(x, 2)) / norm(ahead) ** 3
        if np.nanquantile(scale, 0.01) >= _LEAST_SCALE:
            return plan, reach
    raise InputError(
        f"The line of --along bends too tightly for how far it is from {sample.cloud.path}; draw "
        "it closer to the wall, or unroll each side of the corner apart."
    )


def _not_beside(sample: CloudSample) -> InputError:
    return InputError(
        f"The line of --along does not run beside {sample.cloud.path}; draw it along the cut or "
        "the tunnel, in the same coordinates."
    )


def _smoothed(points: Floats, bends: float) -> Floats:
    """Evenly spaced points of a least-squares spline, through others, that can bend so often."""
    pieces = int(np.clip(round(bends), 1, _MOST_BENDS))
    knots = np.pad(np.linspace(0, 1, pieces + 1), 3, "edge")
    spline = make_lsq_spline(np.linspace(0, 1, len(points)), points, knots)
    return np.asarray(spline(np.linspace(0, 1, _KNOTS_A_BEND * pieces + 1)))


def _with_gradient(plan: Spline, along: Floats, heights: Floats, reach: float) -> Spline:
    """The line, raised to follow the top of the cloud."""
    slices = np.array_split(np.argsort(along), int(np.clip(np.ptp(along) / reach, 4, _MOST_BENDS)))
    middles = [np.median(along[some]) for some in slices]
    tops = ndimage.median_filter([np.quantile(heights[some], 0.95) for some in slices], 3)
    trend = np.polynomial.Polynomial.fit(middles, tops, 1)
    stations = np.linspace(plan.start, plan.stop, 20 * _MOST_BENDS)
    top = trend(stations) + np.interp(stations, middles, tops - trend(np.array(middles)))
    smooth = _smoothed(top[:, None], (plan.stop - plan.start) / (8 * reach))
    points = np.array(plan.points)
    points[:, 2] = Spline.through(smooth, plan.start, plan.stop).at(plan.stations)[:, 0]
    return Spline.through(points, plan.start, plan.stop)


def _middle(section: Floats) -> Floats:
    return np.asarray(np.quantile(section, [0.02, 0.98], axis=0).mean(axis=0))


def _is_tunnel(section: Floats) -> bool:
    """Whether the section is hollow, with rock on both sides of its middle and all over it."""
    above = np.histogram(np.arctan2(*_squared(section).T), 12, (-math.pi / 2, math.pi / 2))[0]
    return bool(above.min() > 0.005 * len(section) and _in_the_way(section) < 0.03)


def _in_the_way(section: Floats) -> float:
    """The share of the points that lie near the middle, as a third of a single wall's do."""
    return float(np.mean(norm(_squared(section)) < 0.5))


def _squared(section: Floats) -> Floats:
    """From -1 to 1 each way."""
    size = np.ptp(np.quantile(section, [0.02, 0.98], axis=0), axis=0)
    return np.asarray((section - _middle(section)) / np.maximum(size / 2, 1e-9))


def _arch(sample: CloudSample, section: Floats) -> Spline:
    """From the foot of the left wall to that of the right, by distance from the crown."""
    middle = _middle(section)
    angles, radii = np.arctan2(*(section - middle).T), norm(section - middle)
    first, last = np.quantile(angles, [0.002, 0.998])
    edges = np.linspace(first, last, _SECTORS + 1)
    sector = np.digitize(angles, edges)
    filled = np.intersect1d(sector, np.arange(1, _SECTORS + 1))
    if len(filled) < _SECTORS / 2 or _in_the_way(section) > 0.2 or not first < 0 < last:
        raise InputError(
            f"{sample.cloud.path} does not arch over the line; give --wall left or --wall right."
        )
    radius = ndimage.median(radii, sector, filled)
    radius = np.interp(edges, (edges[filled - 1] + edges[filled]) / 2, radius)
    outline = middle + radius[:, None] * np.column_stack([np.sin(edges), np.cos(edges)])
    smooth = Spline.through(_smoothed(_evenly(outline, 400), _SECTION_BENDS), 0, 1)
    points = _evenly(smooth.at(np.linspace(0, 1, 1000)), _KNOTS_A_BEND * _SECTION_BENDS)
    distances = np.linspace(0, shapely.LineString(points).length, len(points))
    crown = np.interp(0, np.arctan2(*(points - middle).T), distances)
    return Spline.through(points, -crown, distances[-1] - crown)


def _evenly(points: Floats, steps: int) -> Floats:
    shares = np.linspace(0, 1, steps + 1)
    places = shapely.line_interpolate_point(shapely.LineString(points), shares, normalized=True)
    return np.asarray(shapely.get_coordinates(places))


def _between_walls(along: Floats, section: Floats) -> float:
    """How far right of the line the middle of a box cut is, or 0 if no rock faces other rock."""
    places = np.column_stack([along, section[:, 1]])
    size = math.sqrt(np.ptp(places, axis=0).prod() * _CELL_POINTS / len(along)) or 1.0
    cell = np.unique(places // size, axis=0, return_inverse=True)[1]
    order = np.lexsort((section[:, 0], cell))
    right = section[order, 0]
    gaps = np.flatnonzero((np.diff(cell[order]) == 0) & (np.diff(right) > 2 * size))
    if len(gaps) <= _LEAST_FACING * cell.max():
        return 0.0
    return float(np.median(right[gaps] + right[gaps + 1]) / 2)


def _has_two_walls(section: Floats) -> bool:
    """Whether there is steep rock at the same heights on both sides of 0, and none near it."""
    sides: list[Flags] = [section[:, 0] < 0, section[:, 0] >= 0]
    if min(side.mean() for side in sides) < 0.05:
        return False
    near, usual = np.sum([np.quantile(np.abs(section[s, 0]), [0.1, 0.5]) for s in sides], axis=0)
    lows, highs = np.transpose([np.quantile(section[side, 1], [0.1, 0.9]) for side in sides])
    return bool(near > 0.3 * usual and highs.min() > lows.max())


def _side_of_rock(
    progress: Progress, sample: CloudSample, section: Floats, steep: Flags, given: str | None
) -> str:
    """The ground rises toward it, unless it overhangs. Seen from the wrong side, nothing slides."""
    spread, path = np.cov(section.T), sample.cloud.path
    lean = spread[0, 1] / spread[1, 1]
    rising, other = (LEFT, RIGHT) if lean < 0 else (RIGHT, LEFT)
    if abs(lean) < LEAST_LEAN:
        if given:
            return given
        raise OptionError(
            f"{path} is nearly vertical, so nothing shows which side of it is rock; give --wall "
            "left or --wall right, for the hand that it is on as you walk its foot along the line."
        )
    if given == other:
        progress.warn(
            f"With --wall {given}, {path} overhangs by {math.degrees(math.atan(abs(lean))):.0f}°; "
            f"if it does not, it is seen from inside the rock, so give --wall {rising}."
        )
    elif not given and np.median(section[steep, 0]) * lean < 0:
        progress.warn(
            f"The line of --along is taken to run behind the face of {path}; if it runs under an "
            f"overhang instead, give --wall {other}."
        )
    return given or rising


def _slope(section: Floats) -> Spline:
    """The straight section of a wall on the left, by distance up it from its foot."""
    right, up = section.T
    kept = np.ones(len(up), bool)
    for _ in range(5):
        batter, offset = np.polyfit(up[kept], right[kept], 1)
        misfit = np.abs(right - offset - batter * up)
        kept = misfit <= 4 * np.median(misfit)
    start, upward = np.array([offset, 0]), np.array([batter, 1]) / math.hypot(batter, 1)
    # A little short of the foot, where the floor, seen edge on, would add much area and no traces.
    ends = np.quantile((section - start) @ upward, [0.005, 0.999])
    return Spline.through(start + ends[:, None] * upward, 0, ends[1] - ends[0])
