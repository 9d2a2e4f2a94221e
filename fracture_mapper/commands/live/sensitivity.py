"""The sensitivity slider: tracing again from the stored probability, and sparing the user's work.

The image is traced at the map's sensitivity and at the new one, and only the difference is made.
What the first has and the map lacks is what the user has deleted, however that was done.
"""

from __future__ import annotations

from dataclasses import dataclass

import msgspec
import numpy as np
import shapely
from rasterio.windows import Window

from fracture_mapper.analysis.attributes import numbers, unedited
from fracture_mapper.commands.follower import Follower
from fracture_mapper.commands.live.draft import Answer, Draft, Edit, as_text, no_edit
from fracture_mapper.commands.live.reshaping import SAME_FRACTURE
from fracture_mapper.commands.live.working_copy import WorkingCopy
from fracture_mapper.commands.tracing import trace_with_trials
from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes, ratio, sums
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.geometry.alongside import Alongside
from fracture_mapper.geometry.clipping import clip
from fracture_mapper.operations.tracing import MIN_LENGTH
from fracture_mapper.results.result import checksums
from fracture_mapper.tracing.traces import TraceMap, trace_raster

DELETING = "deleting"  # what is rejected when the user vouches for a trace
_MARGIN = 96  # px around the view, so that traces end within it as they would in the whole
_LARGEST_VIEW = 6000**2  # px
_EXPLAINED = 0.8  # of a trace, along lines that the new sensitivity does away with
_SHORTEST = 10.0  # px: of a stretch that is worth adding, or remembering as deleted


@dataclass(frozen=True)
class Traced:
    lines: Shapes  # on the ground
    confidence: Floats

    def take(self, chosen: Flags) -> Traced:
        return Traced(self.lines[chosen], self.confidence[chosen])


def preview(work: WorkingCopy, value: float, extent: list[float]) -> Answer:
    draft, (follower, now) = work.draft, _begun(work, value)
    window = follower.window(shapely.box(*extent), _MARGIN)
    if window is None or value == now:
        return {"add": [], "remove": []}
    if window.width * window.height > _LARGEST_VIEW:
        raise OptionError("The view is too large to preview a sensitivity in; zoom in.")
    if work.memory.get("view") != window:
        work.memory = {"view": window}
    for done, each in enumerate((now, value)):
        if each not in work.memory:
            with work.job.part(done / 2, (done + 1) / 2):
                work.memory[each] = traced_in(work, follower, window, each)
    (top, bottom), (left, right) = window.toranges()
    within = draft.frame.to_ground(follower.to_map(shapely.box(left, top, right, bottom)))
    added, removed, _ = _difference(draft, work.memory[now], work.memory[value], within)
    # Most traces are only drawn again a hair apart, which would hide the real changes.
    width, old = SAME_FRACTURE * draft.pixel, draft.ground[removed]
    new = Alongside.of(added.lines, old, width).apart(2 * width)[0]
    lost = removed[_shares(old, added.lines, width, within) < 0.5]
    return {"add": list(map(as_text, draft.frame.to_map(new))), "remove": draft.fids[lost]}


def apply(work: WorkingCopy, value: float) -> Answer:
    draft, (follower, now) = work.draft, _begun(work, value)
    if value == now:
        return no_edit(f"The map has a sensitivity of {now:g} already.")
    raster, whole = follower.probability, Window(0, 0, follower.grid.width, follower.grid.height)
    with work.job.part(0.0, 0.5):
        before = traced_in(work, follower, whole, now)
    with work.job.part(0.5, 0.95):
        path = draft.saved.result.path
        found, trials = trace_with_trials(work.job, path, raster, value, _min_length(draft))
    after = _on_ground(draft, follower, whole, found)
    added, removed, erased = _difference(draft, before, after, None)
    edit, lines = Edit(f"Sensitivity {value:g}"), draft.frame.to_map(added.lines)
    edit.delete("traces", draft.fids[removed])
    for line, confidence, checksum in zip(lines, added.confidence, checksums(lines), strict=True):
        edit.add("traces", line, {"confidence": confidence, "checksum": checksum})
    if len(erased):
        simple = shapely.multilinestrings(shapely.simplify(erased, draft.pixel / 2))
        edit.note("erased", shape=as_text(draft.frame.to_map(simple)))
    return edit.note("sensitivity", value=value, trials=msgspec.to_builtins(trials)).answer()


def traced_in(
    work: WorkingCopy, follower: Follower, window: Window, value: float, cover: bool = True
) -> Traced:
    raster = follower.probability.part(window, cover)
    found = trace_raster(work.job, raster, value, _min_length(work.draft))
    return _on_ground(work.draft, follower, window, found)


def automatic(draft: Draft) -> Flags:
    """The traces that are still as the model gave them, and that the user has not vouched for."""
    own = unedited(draft.traces) & np.isfinite(numbers(draft.traces, "confidence"))
    vouched = draft.rejected(DELETING).geometries
    own[draft.tree.query(vouched, "dwithin", draft.pixel / 10)[1]] = False
    own[draft.tree.query(draft.frame.to_ground(draft.checked), "intersects")] = False
    return np.asarray(own & ~draft.has_users_values)


def _begun(work: WorkingCopy, value: float) -> tuple[Follower, float]:
    follower, now = work.follower, work.draft.sensitivity
    if not follower or now is None:
        raise InputError("A sensitivity needs traces that a model mapped, and their image.")
    if not 0 <= value <= 1:
        raise OptionError(f"The sensitivity cannot be {value}; give a number from 0 to 1.")
    return follower, now


def _min_length(draft: Draft) -> float:
    """In the network's pixels."""
    settings = draft.saved.site.settings
    return float(settings.mapping.get("min_length", MIN_LENGTH)) / settings.working_pixel


def _on_ground(draft: Draft, follower: Follower, window: Window, found: TraceMap) -> Traced:
    corner = window.col_off, window.row_off
    placed = follower.to_map(shapely.transform(found.lines, lambda points: points + corner))
    lines = draft.frame.to_ground(placed)
    kept = shapely.length(lines) >= draft.saved.site.settings.mapping.get("min_length_m", 0)
    return Traced(lines, found.confidence).take(kept)


def _difference(
    draft: Draft, before: Traced, after: Traced, within: shapely.Geometry | None
) -> tuple[Traced, Indices, Shapes]:
    """The lines to add, the rows to remove, and the deletions that have no note yet."""
    width, rock = SAME_FRACTURE * draft.pixel, draft.frame.to_ground(draft.area.traced)
    shortest = max(_SHORTEST, _min_length(draft)) * draft.pixel
    old, new = (shapely.to_wkb(each.lines).tolist() for each in (before, after))
    gone, fresh = (
        np.array([line not in theirs for line in ours], bool)
        for ours, theirs in ((old, set(new)), (new, set(old)))
    )
    rows = np.arange(len(draft.ground)) if within is None else draft.tree.query(within)
    present, own = draft.ground[rows], rows[automatic(draft)[rows]]
    removed = own[_shares(draft.ground[own], before.lines[gone], width, within) >= _EXPLAINED]
    notes = shapely.from_wkb([note["shape"] for note in draft.notes("erased")])
    noted = draft.frame.to_ground(shapely.get_parts(notes))
    absent = Alongside.of(before.lines, np.append(present, noted), width).apart(2 * width)[0]
    shapely.prepare(rock)
    erased = absent[shapely.intersects(rock, absent)]
    staying = draft.ground[np.setdiff1d(rows, removed)]

    lines, confidence = after.lines[fresh], after.confidence[fresh]
    along = Alongside.of(lines, np.concatenate([staying, noted, erased]), width)
    # A line that only grazes another at a fork is whole. Otherwise just its free stretches count.
    is_whole = along.shares * shapely.length(lines) < np.minimum(
        4 * width, shapely.length(lines) / 2
    )
    pieces, parent = along.apart(shortest)
    was_mapped = Alongside.of(pieces, draft.ground[removed], width).shares > 0.5
    # A deleted trace does not come back as the stubs by which it would now be longer.
    is_wanted = ~is_whole[parent] & ((along.shares[parent] < 0.5) | was_mapped)
    lines = np.append(lines[is_whole], pieces[is_wanted])
    confidence = np.append(confidence[is_whole], confidence[parent[is_wanted]])
    added = _outside(Traced(lines, confidence), draft.frame.to_ground(draft.checked), shortest)
    return added.take(shapely.intersects(rock, added.lines)), removed, erased


def _outside(traced: Traced, checked: shapely.Geometry, shortest: float) -> Traced:
    """The user has said that checked ground has no other fractures."""
    enters = shapely.intersects(checked, traced.lines)
    whole, cut = traced.take(~enters), traced.take(enters)
    parts, parent = shapely.get_parts(shapely.difference(cut.lines, checked), return_index=True)
    cut = Traced(parts, cut.confidence[parent]).take(shapely.length(parts) >= shortest)
    return Traced(np.append(whole.lines, cut.lines), np.append(whole.confidence, cut.confidence))


def _shares(lines: Shapes, others: Shapes, width: float, within: shapely.Geometry | None) -> Floats:
    """How much of each line runs along the others, of its part in an area."""
    if within is None or not len(lines):
        return Alongside.of(lines, others, width).shares
    pieces, line = clip(lines, within)
    lengths = shapely.length(pieces)
    beside = Alongside.of(pieces, others, width).shares * lengths
    return ratio(sums(line, beside, lines), sums(line, lengths, lines))
