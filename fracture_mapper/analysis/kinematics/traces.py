"""Screening single traces and faces: by their own plane, or else their set's with its scatter."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.analysis.facets.faces import Faces, whole_rows
from fracture_mapper.analysis.kinematics.cases import BASE, Case
from fracture_mapper.analysis.kinematics.joints import JointSet, poles_of
from fracture_mapper.analysis.kinematics.rules import Rules, intersections
from fracture_mapper.analysis.kinematics.zones import LocalSlope
from fracture_mapper.core.arrays import Column, Flags, Floats, Indices
from fracture_mapper.geometry.poles import normal
from fracture_mapper.geometry.vectors import norm
from fracture_mapper.results.fields.kinematics import DIRECT, MODES, PLANAR, TOPPLING, WEDGE
from fracture_mapper.results.result import Result

_PLACES_ALONG_TRACE = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_MOST_PAIRED_POLES = 200


@dataclass(frozen=True)
class ScreenedTraces:
    set_ids: Indices  # -1 for a trace that was not measured
    poles: Floats  # NaN for one with no plane of its own
    slopes: Floats  # one for them all; or traces, places along each, 3, with NaN off the DSM
    meetings: Indices  # 2 x n: the pairs of traces with planes that touch, both ways round
    leaders: Flags  # one piece of each fracture

    @classmethod
    def of(cls, result: Result, slope: Floats | LocalSlope) -> ScreenedTraces:
        layer = result["traces"]
        set_ids, lines = np.ma.filled(layer["set_id"], -1), result.frame.to_ground(layer.geometry)
        poles = normal(layer["dip_deg"], layer["dip_direction_deg"])
        planar = np.where(np.isfinite(poles[:, 0]), lines, None)
        meetings = shapely.STRtree(planar).query(planar, "dwithin", result.summary["snap_m"] or 0)
        if isinstance(slope, LocalSlope):
            places = shapely.line_interpolate_point(
                lines[:, None], _PLACES_ALONG_TRACE, normalized=True
            )
            ground = np.stack([shapely.get_x(places), shapely.get_y(places)], axis=-1)
            slope = slope.at(np.nan_to_num(ground))
        return cls(set_ids, poles, slope, meetings, result.leaders)

    def flags(self, rules: Rules, sets: list[JointSet], cases: list[Case]) -> dict[str, Column]:
        """For each trace, whether it can fail anywhere along it; NULL if that is unknown."""
        found = self._by_own_planes(rules, sets, cases)
        fitted = np.isfinite(self.poles[:, 0])
        for case in (case for case in cases if case.mode in MODES and not case.unsolved):
            rows = np.flatnonzero(~fitted & self._of(case.sets))
            found[case.mode][rows] |= _anywhere(case.possible(self._under(rows)))
        solved = self._of([joint for joint in sets if joint.dip is not None])
        unknown = ~(fitted | solved) | _anywhere(np.isnan(self.slopes[..., 0]))
        partner_unknown = unknown.copy()
        for joint in sets:
            if joint.dip is None:
                partner_unknown |= ~self._of([joint])
        doubts = {PLANAR: unknown, TOPPLING: unknown, WEDGE: partner_unknown}
        doubts[DIRECT] = partner_unknown
        return {mode: np.ma.array(found[mode], mask=doubts[mode] & ~found[mode]) for mode in MODES}

    def wedge_share(self, rules: Rules, pair: tuple[JointSet, ...]) -> float | None:
        """The share of the pairs of two sets' fitted planes that form a sliding wedge."""
        known = np.isfinite(self.poles[:, 0]) & _anywhere(np.isfinite(self.slopes[..., 0]))
        known &= self.leaders
        one, other = (
            rows[:: len(rows) // _MOST_PAIRED_POLES + 1]
            for rows in (np.flatnonzero(known & self._of([joint])) for joint in pair)
        )
        lines = intersections(self.poles[one, None], self.poles[other])
        sliding = _anywhere(rules.wedge(lines[:, :, None], self._under(other)))
        return float(sliding.mean()) if sliding.size else None

    def _by_own_planes(
        self, rules: Rules, sets: list[JointSet], cases: list[Case]
    ) -> dict[str, Flags]:
        poles = self.poles[:, None]
        found = {mode: np.zeros(len(poles), bool) for mode in MODES}
        found[PLANAR] = _anywhere(rules.planar(poles, self.slopes))
        found[TOPPLING] = _anywhere(rules.toppling(poles, self.slopes))
        bases = {case.sets[0]: case for case in cases if case.mode == BASE and not case.unsolved}

        def meet(rows: Indices, others: Floats, is_of: dict[JointSet, Flags]) -> None:
            lines, slopes = intersections(poles[rows], others), self._under(rows)
            found[WEDGE][rows[_anywhere(rules.wedge(lines, slopes))]] = True
            leaning = rules.direct(lines, slopes)
            for joint, base in bases.items():
                third = ~self._of([joint])[rows] & ~is_of[joint]
                found[DIRECT][rows[third & _anywhere(leaning & base.possible(slopes))]] = True

        for other in (joint for joint in sets if joint.dip is not None):
            rows = np.flatnonzero(np.isfinite(self.poles[:, 0]) & ~self._of([other]))
            meet(rows, other.pole, {joint: np.array(joint is other) for joint in bases})
        # Two joints that meet on the face can cut out a block even if they are of no set.
        one, partner = self.meetings
        meet(one, poles[partner], {joint: self._of([joint])[partner] for joint in bases})
        return found

    def _of(self, sets: list[JointSet] | tuple[JointSet, ...]) -> Flags:
        return np.isin(self.set_ids, [joint.set_id for joint in sets if joint.set_id])

    def _under(self, rows: Indices) -> Floats:
        return self.slopes if self.slopes.ndim == 1 else self.slopes[rows]


def face_flags(
    result: Result,
    rules: Rules,
    sets: list[JointSet],
    cases: list[Case],
    local: LocalSlope | None,
    overall: Floats,
) -> dict[str, Column]:
    """As for traces, but a large face is its own local slope, so it is also tried on the whole."""
    faces, slopes = result.facets, overall
    if local:
        ground = result.frame.to_ground(shapely.force_2d(faces.geometry))
        around = local.at(shapely.get_coordinates(shapely.point_on_surface(ground)))
        whole = np.broadcast_to(overall, around.shape) if local.surface.slope else around
        slopes = np.stack([around, whole], axis=1)
    set_ids, poles = np.ma.getdata(faces["set_id"]), poles_of(faces)
    meetings = _lone_faces_that_meet(result)
    planes = ScreenedTraces(set_ids, poles, slopes, meetings, np.ones(len(faces), bool))
    return planes.flags(rules, sets, cases)


def _lone_faces_that_meet(result: Result) -> Indices:
    """Both ways round. Those of a set are tried against every other face anyway."""
    layer = result.facets
    rows = np.flatnonzero(whole_rows(layer) & (np.ma.filled(layer["set_id"], -1) == 0))
    if len(rows) < 2:
        return np.empty((2, 0), int)
    faces = Faces.of(layer.take(rows), result.frame)
    pairs = np.array(faces.neighbours())
    apart = norm(faces.centres[pairs[0]] - faces.centres[pairs[1]])
    near = rows[pairs[:, apart <= faces.extents[pairs].mean(axis=0)]]
    return np.hstack([near, near[::-1]])


def _anywhere(along: Flags) -> Flags:
    """Over the places along each trace."""
    return np.asarray(np.atleast_1d(along).any(axis=-1))
