"""The values that the user has typed, which win over those that the analysis measures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fracture_mapper.core.arrays import Column, Floats, Indices
from fracture_mapper.core.layers import Row
from fracture_mapper.results.classes import APERTURE_MM, PERSISTENCE_M, SPACING_M
from fracture_mapper.results.typed import APERTURES, PLANE

_OF_A_FIT = ("plane_error_deg", "plane_quality")


@dataclass(frozen=True)
class Typed:
    traces: dict[int, Row] = field(default_factory=dict)  # by row
    sets: dict[int, Row] = field(default_factory=dict)  # by set_id
    reopened: frozenset[int] = frozenset()  # the rows whose stored aperture is not the image's

    def column(self, name: str, count: int) -> Floats:
        """NaN where nothing was typed."""
        values = np.full(count, np.nan)
        values[list(self.traces)] = [row.get(name, np.nan) for row in self.traces.values()]
        return values

    def by_fracture(self, fracture: Indices, lengths: Floats) -> Typed:
        """A value typed on a piece is its whole fracture's. Of several, the longest's counts."""
        traces: dict[int, Row] = {}
        for row in sorted(self.traces, key=lambda row: lengths[row]):
            traces.setdefault(int(fracture[row]), {}).update(self.traces[row])
        return Typed(traces, self.sets, frozenset(fracture[list(self.reopened)].tolist()))

    def over(self, measured: Mapping[str, Column]) -> dict[str, Column]:
        """The traces' planes and apertures with typed ones in place, less what those outdate."""
        columns, count = dict(measured), len(measured["length_m"])
        if not self.traces:
            return columns
        given = {}
        for name in (*PLANE, *APERTURES):
            typed = self.column(name, count)
            given[name] = np.isfinite(typed)
            columns[name] = np.where(given[name], typed, columns.get(name, np.nan))
        for name in columns.keys() & _OF_A_FIT:
            columns[name] = np.where(given[PLANE[0]] | given[PLANE[1]], np.nan, columns[name])
        median, widest = APERTURES
        columns[widest] = np.where(given[median] & ~given[widest], np.nan, columns[widest])
        classes = columns.get("aperture_class", np.full(count, None, object))
        return columns | {
            "aperture_class": np.where(
                given[median], APERTURE_MM.classify(columns[median]), classes
            )
        }

    def of_set(self, set_id: int) -> Row:
        """A set's typed fields, with the classes that follow and none of the figures outdated."""
        row = dict(self.sets.get(set_id, {}))
        if "spacing_m" in row:
            row |= dict.fromkeys(("spacing_median_m", "spacing_low_m", "spacing_high_m"))
            row["spacing_source"] = None
            row["spacing_class"] = SPACING_M.classify(row["spacing_m"])
        if "persistence_m" in row:
            row["persistence"] = PERSISTENCE_M.classify(row["persistence_m"])
            row["persistence_source"] = None
        if "aperture_mm" in row:
            row["aperture_class"] = APERTURE_MM.classify(row["aperture_mm"])
        return row
