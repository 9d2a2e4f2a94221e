"""The sets to be screened, each as the poles that its joints may have.

A set with a plane has its scatter about that plane. A set without one has only the line of its
traces, and may be any of the planes that hold that line.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
import shapely

from fracture_mapper.analysis.joints.sets import POLES
from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.geometry.poles import (
    angle_between,
    face_axes,
    facing,
    fisher,
    normal,
    orientation_text,
    plunge_and_trend,
    principal_axes,
)
from fracture_mapper.geometry.vectors import dot, unit
from fracture_mapper.results.fields import table
from fracture_mapper.results.result import Result
from fracture_mapper.results.typed import has_plane, marks_of

# A failure is possible if this share of a set's joints allow it: the usual 95% level.
LEAST_SHARE = 0.05
DRAWS = 4000  # the standard error of a share is then under 0.8%
ROLL_STEP_DEG = 1.0
_USUAL_CONE_DEG = 20.0  # a Fisher k of 50, which Rocscience's SWedge manual calls a tight cluster
_FEWEST_READ = 5  # a few compass readings are chosen as typical, so they scatter too little
# From the flattest plane that holds a line up to the vertical one. At 0 it could have no direction.
_ROLLS = np.radians(np.maximum(np.arange(0, 90 + ROLL_STEP_DEG, ROLL_STEP_DEG), 1e-3))
_GOLDEN_TURN = math.pi * (3 - math.sqrt(5))


@dataclass(frozen=True, eq=False)
class JointSet:
    set_id: int | None  # None for one that the user measured another way
    name: str
    dip: float | None
    direction: float | None
    variance: float = 0.0  # 1 / k of Fisher's distribution; 0 where no scatter is known
    poles: Floats = field(
        default_factory=lambda: np.empty((0, 3))
    )  # of its traces, faces and readings
    lines: Floats | None = None  # with no plane: its mean trace, and one to each side of that
    is_assumed: bool = False  # whether its scatter is, for want of poles

    @property
    def pole(self) -> Floats:
        return normal(*np.array([self.dip, self.direction], float))

    @property
    def has_poles(self) -> bool:
        """Whether anything is known of how it lies: a plane, or at least a line."""
        return self.dip is not None or self.lines is not None

    @property
    def cone(self) -> float | None:
        """The angle from the mean within which 95% of the joints lie."""
        return math.degrees(math.acos(_cosines(0.95, self.variance))) if self.variance else None

    def draws(self, seed: int) -> Floats:
        """2 x (1 + DRAWS) poles: from Fisher's distribution, and from its own traces' planes.

        Each row starts with the mean. The rest are in random order, so that two sets drawn with
        different seeds pair up independently. Few poles need the first row, and a set that is
        not round needs the second.
        """
        shuffle, rank = np.random.default_rng(seed).permutation, np.arange(DRAWS)
        cosine = _cosines((rank + 0.5) / DRAWS, self.variance) if self.variance else np.ones(DRAWS)
        about = normal(np.degrees(np.arccos(cosine)), np.degrees(rank * _GOLDEN_TURN))
        modelled = about @ face_axes(*map(float, facing(self.pole)))
        own = np.resize(shuffle(self.poles), (DRAWS, 3)) if len(self.poles) else modelled
        return np.stack([np.vstack([self.pole, shuffle(row)]) for row in (modelled, own)])

    def candidates(self) -> Floats:
        """The poles that a set with no plane could have: planes x its `lines` x 3.

        The planes roll from the flattest to the vertical on one side, and then on the other.
        """
        if self.lines is None:
            return np.empty((0, 0, 3))
        plunge, trend = plunge_and_trend(self.lines[0])
        flattest = normal(plunge, trend)
        poles = np.vstack(
            [
                np.outer(np.cos(_ROLLS), flattest) + np.outer(np.sin(_ROLLS), normal(90, side))
                for side in (trend + 90, trend - 90)
            ]
        )[:, None]
        return unit(poles - dot(poles, self.lines)[..., None] * self.lines)

    def describe(self, chosen: Flags) -> str:
        """Some of the `candidates` as ranges, such as 31/180 to 59/180."""
        planes = [orientation_text(*p) for p in zip(*facing(self.candidates()[:, 0]), strict=True)]
        ranges, sides = [], chosen.reshape(2, -1).copy()
        for end, next_to_it in ((0, 1), (-1, -2)):  # the sides share both of their end planes
            if sides[:, next_to_it].any():
                sides[:, end] &= sides[:, next_to_it]
        for start, side in zip((0, len(_ROLLS)), sides, strict=True):
            edges = start + np.flatnonzero(np.diff(side, prepend=False, append=False))
            for first, after in edges.reshape(-1, 2):
                ranges.append(" to ".join(dict.fromkeys([planes[first], planes[after - 1]])))
        return "any dip" if chosen.all() else " or ".join(dict.fromkeys(ranges))


def variance_of(cone: float | None) -> float:
    """1 / k of the Fisher distribution that has 95% of its poles within a cone."""
    return (1 - math.cos(math.radians(cone or 0))) / math.log(20)


def sets_of(result: Result, unknown_cone: float | None) -> list[JointSet]:
    """From the result's layers alone, however their planes came to be there."""
    traces = result["traces"]
    set_ids = np.where(
        np.ma.getmaskarray(traces["censored"]), -1, np.ma.filled(traces["set_id"], -1)
    )
    sets, readings = [], readings_of(result)
    for row in (row for row in result["sets"].rows() if row["set_id"]):
        own = traces.take(set_ids == row["set_id"])
        if has_plane(row):
            whole = result.fractures.take(result.fractures["set_id"] == row["set_id"])
            read = readings.take(np.ma.filled(readings["set_id"] == row["set_id"], False))
            faces = result.facets.take(result.facets["set_id"] == row["set_id"])
            poles = np.vstack([poles_of(layer) for layer in (whole, faces, read)])
            sets.append(_with_plane(row, poles, unknown_cone))
        elif len(own):
            sets.append(JointSet(row["set_id"], row["name"], None, None, lines=_lines(result, own)))
    return sets


def readings_of(result: Result) -> Layer:
    """Its compass readings, which may be none."""
    is_ours = "readings" in result and result.summary["reading_count"] is not None
    return result["readings"] if is_ours else table("readings", [])


def poles_of(traces: Layer) -> Floats:
    return normal(traces["dip_deg"], traces["dip_direction_deg"])


def taken_as_level(result: Result) -> bool:
    """Whether traces have no plunge but that of the flat map that they were measured on."""
    return not result.settings.dsm and result.frame.axes is not None and not result.frame.face


def _with_plane(row: Row, poles: Floats, unknown_cone: float | None) -> JointSet:
    plane = row["dip_deg"], row["dip_direction_deg"]
    poles, k = poles[np.isfinite(poles[:, 0])], row["fisher_k"]
    if len(poles) < 2:
        poles = poles[:0]
    else:
        own = fisher(poles)
        k = k or (own.k if own.k > 0 else None)
        if angle_between(own.mean, normal(*plane)) > own.alpha95:
            # The plane was not taken from these poles, so they lend it only their scatter.
            poles = _turned(poles, own.mean, normal(*plane))
    # A joint strays from the set's mean, and that mean is itself uncertain.
    variance = (1 / k if k else 0) + variance_of(row["alpha95_deg"])
    is_sure = (
        row["plane_source"] == POLES or len(poles) >= _FEWEST_READ or "fisher_k" in marks_of(row)
    )
    cone = _USUAL_CONE_DEG if unknown_cone is None else unknown_cone
    assumed = 0.0 if k and is_sure else max(variance_of(cone) - (1 / k if k else 0), 0)
    return JointSet(
        row["set_id"], row["name"], *plane, variance + assumed, poles, is_assumed=assumed > 0
    )


def _turned(poles: Floats, old: Floats, new: Floats) -> Floats:
    """By the least rotation that takes one axis to another, which is two reflections."""
    new = new if dot(old, new) >= 0 else -new
    for mirror in (unit(old + new), new):
        poles = poles - 2 * np.outer(poles @ mirror, mirror)
    return poles


def _lines(result: Result, traces: Layer) -> Floats | None:
    """The mean of some traces' lines in space, and the two that bound all but their outliers."""
    if taken_as_level(result):
        lines = normal(90, traces["azimuth_deg"])
    elif "plunge_deg" not in traces.columns:
        return None
    else:
        lines = normal(90 + traces["plunge_deg"], traces["trend_deg"])
    known = np.isfinite(lines[:, 0])
    if not known.any():
        return None
    lines, lengths = lines[known], shapely.length(result.frame.to_ground(traces.geometry[known]))
    _, aside, mean = principal_axes(lines, lengths)[1]
    turns = (np.arctan2(lines @ aside, lines @ mean) + np.pi / 2) % np.pi - np.pi / 2
    edges = np.quantile(
        turns, [LEAST_SHARE, 1 - LEAST_SHARE], weights=lengths, method="inverted_cdf"
    )
    turns = np.append(0, edges)
    return np.asarray(np.outer(np.cos(turns), mean) + np.outer(np.sin(turns), aside))


def _cosines(share: float | Floats, variance: float) -> Floats:
    """Of the cone that holds a share of Fisher's distribution."""
    return np.asarray(1 + variance * np.log1p(share * math.expm1(-2 / variance)))
