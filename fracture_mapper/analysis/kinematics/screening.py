"""A screening judges every case on one slope or many, and gives the rows of the tables.

Against a given slope, a set either can fail or cannot. Against the DSM's local slope, it can fail
if it does so over a patch as large as the window that the slope was averaged in. "Cannot" is said
only of what was screened: with a plane or part of the slope missing, the verdict is NULL.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from fracture_mapper.analysis.kinematics.cases import Case
from fracture_mapper.analysis.kinematics.joints import JointSet
from fracture_mapper.analysis.kinematics.rules import Rules, beyond, intersections, slides_alone
from fracture_mapper.analysis.kinematics.traces import ScreenedTraces
from fracture_mapper.analysis.kinematics.zones import LocalSlope
from fracture_mapper.core.arrays import Column, Floats
from fracture_mapper.core.layers import Row
from fracture_mapper.geometry.poles import facing, plunge_and_trend
from fracture_mapper.results.fields.kinematics import DIRECT, MODES, NONE, PLANAR, TOPPLING, WEDGE

_LEAST_AREA_SHARE = 0.01
# Flatter ground than this looks no way in particular, so it says nothing of how a cut would.
_LEAST_SLOPE_DEG = 10.0


class Zone(NamedTuple):
    mode: str
    sets: str
    shape: shapely.MultiPolygon  # on the ground
    area: float


@dataclass
class Screening:
    rules: Rules
    sets: list[JointSet]
    cases: list[Case]
    traces: ScreenedTraces
    slope: Floats  # the outward normal of the given slope, or of the DSM as a whole
    local: LocalSlope | None
    judge_locally: bool
    is_tunnel: bool = False
    zones: list[Zone] = field(default_factory=list)

    @property
    def slope_is_partial(self) -> bool:
        return bool(self.judge_locally and self.local and self.local.is_partial)

    @property
    def has_bearing(self) -> bool:
        """Whether there is a way that a cut would look."""
        is_slope = not self.is_tunnel and bool(facing(self.slope)[0] >= _LEAST_SLOPE_DEG)
        return is_slope or not self.judge_locally

    def by_set(self, flags: dict[str, Column], set_ids: Column) -> Iterator[Row]:
        """The flags and sets are those of whole fractures."""
        for joint in self.sets:
            row: Row = {
                "set_id": joint.set_id,
                "name": joint.name,
                "dip_deg": joint.dip,
                "dip_direction_deg": joint.direction,
                "scatter_deg": joint.cone,
                "scatter_assumed": joint.is_assumed if joint.cone else None,
            }
            if joint.lines is not None:
                row["plunge_deg"], row["trend_deg"] = map(float, plunge_and_trend(joint.lines[0]))
            for case in self._cases_of(joint):
                row |= self._judged(case)
            for mode in (PLANAR, TOPPLING):
                known = np.ma.compressed(flags[mode][set_ids == joint.set_id])
                screened = len(known) and (joint.dip is not None or known.any())
                row[f"{mode}_trace_share"] = float(known.mean()) if screened else None
            yield row

    def by_pair(self) -> Iterator[Row]:
        """Those with both their planes come first."""
        pairs = itertools.combinations(self.sets, 2)
        for pair in sorted(pairs, key=lambda pair: sum(joint.dip is None for joint in pair)):
            first, second = pair
            row: Row = {"set_id": first.set_id, "other_set_id": second.set_id}
            row["name"] = f"{first.name} + {second.name}"
            for case in self._cases_of(*pair):
                row |= self._judged(case)
                if case.mode == DIRECT and not case.unsolved:
                    row |= self._base(case, row[DIRECT])
            if first.dip is not None and second.dip is not None:
                row |= self._mean_wedge(pair, row[WEDGE])
            yield row

    @property
    def _has_every_set(self) -> bool:
        return all(joint.has_poles for joint in self.sets)

    def _cases_of(self, *sets: JointSet) -> list[Case]:
        return [case for case in self.cases if case.sets == sets and case.mode in MODES]

    def _judged(self, case: Case) -> Row:
        """A case's fields. This also maps its zone."""
        mode, dip = case.mode, facing(self.slope)[0]
        if case.unsolved:
            return self._failing_dips(case)
        possible, area_share = bool(case.possible(self.slope)), None
        if self.local:
            shape = self.local.zone(case.possible(self.local.normals))
            if area := self.local.area_of(shape):
                self.zones.append(Zone(mode, case.name, shape, area))
            possible |= self._is_patch(area)
            area_share = self.local.share_of(area)
        return {
            mode: True if possible else None if self.slope_is_partial else False,
            f"{mode}_share": float(case.shares(dip)),
            f"{mode}_cut_deg": round(case.limit, 4)
            if self.has_bearing and case.limit < 90
            else None,
            f"{mode}_area_share": area_share,
        }

    def _failing_dips(self, case: Case) -> Row:
        # A set of which nothing is known could be the base of any column.
        limits = case.candidate_limits if self._has_every_set else case.own_limit
        failing = beyond(facing(self.slope)[0], limits)
        each = [failing] if failing.ndim == 1 else [failing.any(axis=1), failing.any(axis=0)]
        ranges = [
            f"{joint.name} at {joint.describe(np.asarray(chosen))}"
            for joint, chosen in zip(case.unsolved, each, strict=True)
        ]
        upright = (
            "; both vertical is one such case" if failing.ndim == 2 and failing[-1, -1] else ""
        )
        return {
            f"{case.mode}_dips": ", with ".join(ranges) + upright if failing.any() else NONE,
            f"{case.mode}_dip_share": float(failing.mean()),
        }

    def _base(self, case: Case, verdict: bool | None) -> Row:
        """Which sets are the base of a pair's columns; a set with no plane may be one."""
        if not self._anywhere(case, with_any_base=True):
            return {}
        bases = [b.name for b in case.bases if not b.unsolved and self._anywhere(b)]
        if verdict:
            return {"base_sets": ", ".join(bases) or None}
        if all(joint.dip is not None for joint in self.sets):
            return {"base_sets": NONE if case.possible(self.slope, with_any_base=True) else None}
        fields: Row = {DIRECT + end: None for end in ("", "_share", "_area_share")}
        if self._has_every_set:
            dip = facing(self.slope)[0]
            ranges = [
                f"{base.name} at {base.sets[0].describe(failing)}"
                for base in case.bases
                if base.unsolved
                and (failing := beyond(dip, np.maximum(base.own_limit, case.own_limit))).any()
            ]
            fields[f"{DIRECT}_dips"] = "; ".join(ranges) or NONE
        return fields

    def _anywhere(self, case: Case, with_any_base: bool = False) -> bool:
        if (whole := bool(case.possible(self.slope, with_any_base))) or not self.local:
            return whole
        shape = self.local.zone(case.possible(self.local.normals, with_any_base))
        return self._is_patch(self.local.area_of(shape))

    def _is_patch(self, area: float) -> bool:
        if not (self.local and self.judge_locally and area):
            return False
        return area >= min(self.local.window**2, _LEAST_AREA_SHARE * self.local.known_area)

    def _mean_wedge(self, pair: tuple[JointSet, JointSet], sliding: bool | None) -> Row:
        line = intersections(pair[0].pole, pair[1].pole)
        plunge, trend = map(float, plunge_and_trend(line))
        alone = [joint.name for joint in pair if slides_alone(joint.pole, line, self.slope)]
        sliding = sliding and np.isfinite(plunge)
        return {
            "plunge_deg": plunge,
            "trend_deg": trend,
            "sliding_on": (alone[0] if len(alone) == 1 else "both") if sliding else None,
            "secondary": bool(self.rules.secondary_wedge(line, self.slope)),
            f"{WEDGE}_pair_share": self.traces.wedge_share(self.rules, pair),
        }
