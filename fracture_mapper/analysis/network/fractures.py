"""A fracture may be stored as several pieces that meet end to end, as CAD stores lines.

The analysis measures whole fractures, and then hands the results back to the pieces' own rows.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.spatial import KDTree

from fracture_mapper.analysis.attributes import numbers, set_field, trace_ids, unedited
from fracture_mapper.analysis.network.copies import end_overlaps, shortened
from fracture_mapper.analysis.network.layers import snapping_tolerance
from fracture_mapper.analysis.network.topology import COINCIDENT, OVERSHOOT
from fracture_mapper.analysis.sets.rules import set_names
from fracture_mapper.analysis.site import Site
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.arrays import (
    Column,
    Flags,
    Floats,
    Indices,
    Shapes,
    argmin_by_group,
    ratio,
    sums,
)
from fracture_mapper.core.layers import Layer
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.clipping import clip
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.vectors import dot, norm, unit
from fracture_mapper.results.result import checksums

SHARPEST_BEND_DEG = 45.0  # beyond this, two joints meet at a corner; tracing parts them there too
_ARM = 20  # tolerances of a piece behind its end, which give its course
_ARM_PIECES = 6  # or this many of its pieces, if that is more
_ROUNDS = 6  # once its pieces are joined, a fracture's course shows through a sharp wiggle
_FREE = -1
_LABEL = "Joining the pieces of fractures"


@dataclass(frozen=True, eq=False)
class Fractures:
    site: Site  # with one line for each fracture
    leaders: Indices  # for each fracture, the row that stands for it: its longest piece
    # For each row:
    fracture: Indices
    seen: Floats  # its share of what is seen of its fracture
    hidden: Floats  # and of what is hidden

    @classmethod
    def of(cls, progress: Progress, site: Site, surface: Surface) -> Fractures:
        traces, rows = site.traces, np.arange(len(site.traces))
        lines, fracture = _joined(progress, site, np.zeros(len(traces)))
        # Pieces that the user has put in different sets are different fractures.
        typed = site.typed.column("set_id", len(traces))
        given = np.isfinite(typed)
        pairs = np.unique(np.column_stack([fracture, typed])[given], axis=0)
        if (torn := np.bincount(pairs[:, 0].astype(int), minlength=len(lines)) > 1).any():
            groups = np.where(torn[fracture] & given, typed + 1, 0)
            lines, fracture = _joined(progress, site, groups)
        if len(lines) == len(traces):
            return cls(site, rows, rows, np.ones(len(rows)), np.ones(len(rows)))
        seen, hidden = _shares(site, surface, fracture)
        leaders = argmin_by_group(-np.round(seen, 6), fracture)
        as_measured = sums(fracture, ~unedited(traces), lines) == 0
        columns = {
            "trace_id": trace_ids(traces)[leaders],
            "checksum": np.where(as_measured, checksums(lines), -1),
        }
        whole = replace(traces.take(leaders).with_columns(columns), geometry=lines)
        values = site.typed.by_fracture(fracture, shapely.length(traces.geometry))
        return cls(replace(site, traces=whole, typed=values), leaders, fracture, seen, hidden)

    @property
    def _are_whole(self) -> bool:
        """Whether each is one row, so that no column need be copied."""
        return len(self.leaders) == len(self.fracture)

    def leading(self, rows: Layer) -> Layer:
        """One row for each fracture."""
        return rows if self._are_whole else rows.take(self.leaders)

    def by_row(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        """Each piece has its fracture's values, but its own part of the length."""
        ids = np.ma.array(trace_ids(self.site.traces), mask=np.ma.getmaskarray(columns["set_id"]))
        whole = {**columns, "fracture_id": ids, "fracture_length_m": columns["length_m"]}
        rows = Layer(whole) if self._are_whole else Layer(whole).take(self.fracture)
        hidden = rows["hidden_length_m"] * self.hidden
        length = (rows["length_m"] - rows["hidden_length_m"]) * self.seen + hidden
        rows = rows.with_columns({"length_m": length, "hidden_length_m": hidden})
        if self._are_whole:
            return rows.columns
        outside = (self.seen == 0) & ~(hidden > 0)
        padded = rows.with_shapes(np.array([None]))  # whose last row is all NULL
        return padded.take(np.where(outside, -1, np.arange(len(outside)))).columns


def _joined(progress: Progress, site: Site, groups: Floats) -> tuple[Shapes, Indices]:
    """The whole lines on the map, and the one that each row is part of. Groups stay apart."""
    traces, name = site.traces, set_field(site)
    lines = traces.geometry
    fracture: Indices = np.arange(len(traces))
    # Tracing has already judged, with the image to go by, where its own traces end.
    traced = unedited(traces) & np.isfinite(numbers(traces, "confidence"))
    if traced.all():
        return lines, fracture
    sets = np.char.add(set_names(traces[name]), np.char.mod("/%d", groups)) if name else groups
    for _ in range(_ROUNDS):
        progress.progress(0, _LABEL)
        ground, first = site.frame.to_ground(lines), np.unique(fracture, return_index=True)[1]
        settled = sums(fracture, ~traced, lines) == 0
        tolerance = snapping_tolerance(site, ground)
        progress.progress(0, _LABEL)
        overlaps = end_overlaps(ground, tolerance, ~settled)
        progress.progress(0, _LABEL)
        pieces = np.bincount(fracture)
        partner = _partners(shortened(ground, overlaps), pieces, tolerance, sets[first], settled)
        if (partner == _FREE).all():
            break
        overlaps[partner == _FREE] = 0
        if (cut := overlaps.reshape(-1, 2).any(axis=1)).any():
            lines = np.where(cut, site.frame.to_map(shortened(ground, overlaps)), lines)
        lines, chain = _chained(lines, partner)
        fracture = chain[fracture]
    return lines, fracture


def _partners(
    lines: Shapes, pieces: Indices, tolerance: float, sets: Column, settled: Flags
) -> Indices:
    """The end that each end carries on into. Line `n` has ends `2n` and `2n + 1`."""
    paths, ends = Polylines.of(lines), np.arange(2 * len(lines))
    steps = paths.lengths / pieces
    arms = np.where(pieces > 1, np.maximum(_ARM_PIECES * steps, _ARM * tolerance), _ARM * tolerance)
    tips, behind = (paths.inward(ends, np.repeat(d, 2)) for d in (0 * arms, arms))
    a, b = KDTree(tips).query_pairs(tolerance, output_type="ndarray").T
    heading, gap = unit(tips - behind), norm(tips[a] - tips[b]) / tolerance
    bend = np.degrees(np.arccos(np.clip(-dot(heading[a], heading[b]), -1, 1))) / SHARPEST_BEND_DEG
    # The steps of a pixel staircase have no course of their own.
    aimless = np.maximum(paths.lengths[a // 2], paths.lengths[b // 2]) < OVERSHOOT * tolerance
    # Nor has one more step of a line that is stored step by step.
    for chain, piece in ((a // 2, b // 2), (b // 2, a // 2)):
        aimless |= (pieces[chain] >= _ARM_PIECES) & (paths.lengths[piece] < 2 * steps[chain])
    fits = np.round(bend, 6) <= np.where(aimless & (gap <= COINCIDENT), 2, 1)
    fits &= (a // 2 != b // 2) & (sets[a // 2] == sets[b // 2])
    fits &= ~(settled[a // 2] & settled[b // 2])
    # A shared vertex comes before a mere near miss, and then the straightest way on.
    cost = np.round(bend + gap + 2 * (gap > COINCIDENT), 6)
    order = np.lexsort((b, a, cost))
    partner = [_FREE] * len(ends)
    for one, other in np.column_stack([a, b])[order[fits[order]]].tolist():
        if partner[one] == partner[other] == _FREE:
            partner[one], partner[other] = other, one
    return np.array(partner, np.intp)


def _chained(lines: Shapes, partner: Indices) -> tuple[Shapes, Indices]:
    """The lines joined through their partners, and the chain that each has gone into."""
    onward, chain, entries, count = partner.tolist(), [_FREE] * len(lines), [], 0
    # Every chain is entered by a free end, but for a ring, which has none.
    for start in (*np.flatnonzero(partner == _FREE).tolist(), *range(0, len(partner), 2)):
        end, new = start, chain[start // 2] == _FREE
        while end != _FREE and chain[end // 2] == _FREE:
            chain[end // 2] = count
            entries.append(end)
            end = onward[end ^ 1]
        count += new
    owner, whole = np.array(chain), np.empty(count, object)
    whole[owner] = lines  # most are alone, and stay as they are
    line, backward = np.divmod(entries, 2)
    shared = np.bincount(owner)[owner[line]] > 1
    line, backward = line[shared], backward[shared]
    paths, (joined, index) = Polylines.of(lines[line]), np.unique(owner[line], return_inverse=True)
    pieces = paths.runs(np.where(backward, paths.last, paths.first), 1 - 2 * backward, paths.counts)
    chains = shapely.linestrings(pieces.points, indices=index[pieces.owner])
    whole[joined] = shapely.remove_repeated_points(chains)
    return whole, owner


def _shares(site: Site, surface: Surface, fracture: Indices) -> tuple[Floats, Floats]:
    """Each row's share of its fracture's length in the traced rock, and in the hidden ground."""
    pieces = np.flatnonzero(np.bincount(fracture)[fracture] > 1)
    lines, area = site.frame.to_ground(site.traces.geometry[pieces]), site.area

    def share(lengths: Floats) -> Floats:
        shares, totals = np.ones(len(fracture)), np.bincount(fracture[pieces], lengths)
        shares[pieces] = np.nan_to_num(ratio(lengths, totals[fracture[pieces]]))
        return shares

    def within(shape: shapely.Geometry) -> Floats:
        parts, line = clip(lines, site.frame.to_ground(shape))
        return sums(line, surface.lengths(parts), lines)

    if area.outline.is_empty:
        return share(surface.lengths(lines)), share(np.zeros(len(lines)))
    return share(within(area.traced)), share(within(area.outline.difference(area.traced)))
