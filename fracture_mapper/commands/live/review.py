"""Review: the places where the map is most likely to be wrong in a way that matters.

Each has a chance that the proposed change is right, and a stake: the length of trace that it would
join, remove or add. They are ranked by the product. The chances are judgements;
benchmarks/following.py counts how many proposals people's own maps bear out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import shapely
from scipy.spatial import KDTree

from fracture_mapper.analysis.attributes import numbers
from fracture_mapper.commands.live.draft import Answer, Draft, Edit, as_text
from fracture_mapper.commands.live.drawing import ARM, heading
from fracture_mapper.commands.live.gestures import JOINING, joining, reshaped
from fracture_mapper.commands.live.numbers import UNMEASURED, set_ids_of
from fracture_mapper.commands.live.reshaping import SAME_FRACTURE
from fracture_mapper.commands.live.sensitivity import DELETING, automatic, traced_in
from fracture_mapper.commands.live.working_copy import WorkingCopy
from fracture_mapper.core.arrays import Flags, Floats, Indices
from fracture_mapper.geometry.alongside import Alongside
from fracture_mapper.geometry.clipping import clip
from fracture_mapper.geometry.shapes import polygon_parts
from fracture_mapper.geometry.vectors import cross, dot, norm, turn, unit
from fracture_mapper.reports.templating import number
from fracture_mapper.results.result import Result

# Sizes are in the network's pixels.
_WIDEST_GAP = 60.0  # of 71 wider ones, on four kinds of labelled rock, 2 were breaks in a fracture
_USUAL_GAP = 80.0
_BEND_DEG = 22.0  # a gap's chance falls as a normal curve of this spread, and so with
_SIDESTEP = 5.0  # the step between the two lines, which may grow by this share of the gap:
_DRIFT = 0.12
_PAST_AN_ABUTMENT = 0.3  # an end on another trace has a reason to be there
_SURE, _FAINT = 0.85, 0.35  # confidences at which a trace is never and always false
_SHORTEST = 30.0  # of a doubtful or a missed trace; a shorter one moves no figure
_NEAR_MISS = 0.25  # its stake, as a share of the trace's length: it changes one end and no length
_MOST_FOR_AN_END = 40.0
_LEAST_CHANCE = 0.1
_LEAST_DOUBT = 0.3  # more for erasing, since a wrong yes makes the rock look better than it is
_LEAST_SCORE = 30.0  # of a join or an erasure that is worth a question
_SAME_PLACE = 4.0
_PLACES = 30
_CONTEXT = 80.0  # shown around a place


@dataclass(frozen=True)
class Place:
    kind: str
    what: str  # the change that is proposed, by which a rejection is known again
    question: str
    shape: shapely.Geometry  # on the ground
    rows: tuple[int, ...]
    score: float
    accept: Callable[[], Edit]

    @property
    def middle(self) -> shapely.Point:
        is_point = isinstance(self.shape, shapely.Point) or not self.shape.length
        return self.shape.centroid if is_point else self.shape.interpolate(0.5, normalized=True)


def review(work: WorkingCopy, limit: int = _PLACES, extent: list[float] | None = None) -> Answer:
    """Of the places in an extent, if one is given. Those elsewhere are only counted."""
    draft, result = work.draft, work.draft.measured(work.job)
    seen = set_ids_of(result) != UNMEASURED
    if not seen.any():
        return {"count": 0, "elsewhere": 0, "places": []}
    lengthy = (*_gaps(work, result, seen), *_doubtful(draft, seen))
    found = [*(p for p in lengthy if p.score >= _LEAST_SCORE), *_near_misses(work, result)]
    every = sorted(_open(draft, [*found, *_missed(work)]), key=lambda place: -place.score)
    shapes = draft.frame.to_map(np.array([place.shape for place in every], object))
    places = (
        list(compress(every, shapely.intersects(shapely.box(*extent), shapes))) if extent else every
    )
    # Only the likeliest are worth reading the image for.
    likely = [_looked_at(work, place) for place in work.job.track(places[: 2 * limit], "Reviewing")]
    shown = sorted(likely, key=lambda place: -place.score)[:limit]
    counts = {"count": len(places), "elsewhere": len(every) - len(places)}
    return counts | {"places": [_described(draft, place) for place in shown]}


def _open(draft: Draft, places: list[Place]) -> list[Place]:
    """Those that are shown, and not answered one by one or by marking their ground as checked."""
    hidden = set(np.flatnonzero(np.isin(draft.fids, draft.unsaved.hidden)).tolist())
    places = [place for place in places if hidden.isdisjoint(place.rows)]
    middles = np.array([place.middle for place in places], object)
    closed = shapely.intersects(draft.frame.to_ground(draft.checked), middles)
    whats = np.array([place.what for place in places])
    for what in set(whats.tolist()):
        answered = draft.rejected(what).query(middles, "dwithin", _SAME_PLACE * draft.pixel)[0]
        closed[answered[whats[answered] == what]] = True
    return [place for place, is_closed in zip(places, closed, strict=True) if not is_closed]


def _looked_at(work: WorkingCopy, place: Place) -> Place:
    """A gap in which something shows is likelier than one of clean rock."""
    if place.kind != "gap" or not (follower := work.follower) or not place.shape.length:
        return place
    gap = work.draft.frame.to_map(place.shape)
    if gap not in work.memory:
        work.memory[gap] = follower.evidence(follower.follow(gap, 0))
    return replace(place, score=place.score * (0.25 + 2 * work.memory[gap]))


def _described(draft: Draft, place: Place) -> Answer:
    frame = draft.frame
    around = place.shape.buffer(max(_CONTEXT * draft.pixel, place.shape.length / 4), 1)
    at = frame.to_map(place.middle).coords[0]
    return {
        "kind": place.kind,
        "question": place.question,
        "extent": frame.to_map(around).bounds,
        "shape": as_text(frame.to_map(place.shape)),
        "fids": draft.fids[list(place.rows)],
        "accept": place.accept(),
        "reject": Edit("Reject a proposal").note("rejected", what=place.what, at=at),
    }


def _size(draft: Draft, length: float) -> str:
    return f"{number(float(length), 2)} {'m' if draft.frame.scaled else 'px'}"


def _gaps(work: WorkingCopy, result: Result, seen: Flags) -> Iterator[Place]:
    draft = work.draft
    ends = np.flatnonzero(np.repeat(seen, 2))
    tips = heading(draft.paths, ends, 0)[0]
    tree, fracture = KDTree(tips), np.ma.getdata(result["traces"]["fracture_id"])[ends // 2]
    pairs = tree.query_pairs(_WIDEST_GAP * draft.pixel, output_type="ndarray")
    gaps = norm(tips[pairs[:, 0]] - tips[pairs[:, 1]])
    is_one = fracture[pairs[:, 0]] == fracture[pairs[:, 1]]
    # Where the pieces of a fracture meet, neither has an end.
    apart = ~is_one & ~np.isin(pairs, pairs[is_one & (gaps <= draft.snap)]).any(axis=1)
    pairs, gaps = pairs[apart], gaps[apart]
    chances, taken = _gap_chances(draft, ends, pairs), set[int]()
    for pair in np.argsort(-chances)[: np.count_nonzero(chances > _LEAST_CHANCE)]:
        one, other = ends[pairs[pair]].tolist()
        if taken.isdisjoint((one, other)):  # an end carries on into one other at most
            taken |= {one, other}
            rows = one // 2, other // 2
            yield Place(
                "gap",
                JOINING,
                f"Join these two traces across {_size(draft, gaps[pair])}?",
                shapely.LineString(tips[pairs[pair]]),
                rows,
                chances[pair] * (draft.paths.lengths[list(rows)].min() + gaps[pair]) / draft.pixel,
                partial(joining, work, one, other),
            )


def _gap_chances(draft: Draft, ends: Indices, pairs: Indices) -> Floats:
    """That each pair, of indices among some ends, is a break in one fracture."""
    pixel, (a, b) = draft.pixel, pairs.T
    tips, ways = heading(draft.paths, ends, 2 * ARM * pixel)
    step, way = (tips[b] - tips[a]) / pixel, unit(ways[a] - ways[b])
    lengths, gap = draft.paths.lengths[ends[pairs] // 2] / pixel, norm(step)
    bend, sidestep = turn(ways[a], -ways[b]), cross(way, step) / (_SIDESTEP + _DRIFT * gap)
    chance = np.exp(-((bend / _BEND_DEG) ** 2 + sidestep**2) / 2 - gap / _USUAL_GAP)
    overlap = np.minimum(ARM, lengths.min(axis=1) / 2)  # the most that ends may have passed by
    chance *= (dot(way, step) > -overlap) & (gap < lengths.sum(axis=1))
    # A short gap between two ends on one junction may well be a trace that crosses there.
    long = np.flatnonzero((gap >= ARM) & (chance > _LEAST_CHANCE))
    end, host = draft.tree.query(shapely.points(tips), "dwithin", draft.snap)
    abuts = np.isin(pairs[long], end[host != ends[end] // 2])
    chance[long] *= _PAST_AN_ABUTMENT ** abuts.sum(axis=1)
    # A third trace may span it already. Each of the two is beside the bridge for a step or so.
    bridges = shapely.linestrings(tips[pairs[long]])
    spanned = Alongside.of(bridges, draft.ground, 2 * SAME_FRACTURE * pixel).shares * gap[long]
    chance[long] *= spanned < (gap[long] + ARM) / 2
    return np.asarray(chance)


def _doubtful(draft: Draft, seen: Flags) -> Iterator[Place]:
    lengths = shapely.length(draft.ground)
    chance = np.clip((_SURE - numbers(draft.traces, "confidence")) / (_SURE - _FAINT), 0, 1) ** 2
    is_long = lengths >= _SHORTEST * draft.pixel
    for row in np.flatnonzero(automatic(draft) & seen & is_long & (chance > _LEAST_DOUBT)):
        edit = Edit("Erase a trace")
        edit.delete("traces", [draft.fids[row]])
        yield Place(
            "doubtful",
            DELETING,
            f"Erase this faint trace of {_size(draft, lengths[row])}?",
            draft.ground[row],
            (int(row),),
            chance[row] * lengths[row] / draft.pixel,
            partial(replace, edit),
        )


def _near_misses(work: WorkingCopy, result: Result) -> Iterator[Place]:
    """An end that just falls short of a trace, or just passes it."""
    draft, misses, traces = work.draft, result["near_misses"], result["traces"]
    misses = misses.take(misses["kind"] != "overlap")
    fracture = np.ma.filled(traces["fracture_id"], -1)
    for point, miss in zip(draft.frame.to_ground(misses.geometry), misses.rows(), strict=True):
        rows = draft.tree.query(point, "dwithin", 6 * draft.snap)
        rows = rows[np.argsort(shapely.distance(draft.ground[rows], point))]
        own, hosts = (rows[fracture[rows] == miss[name]] for name in ("trace_id", "other_id"))
        if not (len(own) and len(hosts)) or own[0] == hosts[0]:
            continue
        row, line, host = int(own[0]), draft.ground[own[0]], draft.ground[hosts[0]]
        link, span = shapely.shortest_line(point, host), (0.0, line.length)
        crossings = shapely.points(shapely.get_coordinates(line & host))
        to: Floats | None = np.array(link.coords[1])
        question = "Carry this end on to the trace beside it?"
        if miss["kind"] == "overshoot" and len(crossings):
            at = line.project(crossings[shapely.distance(crossings, point).argmin()])
            span = (0.0, at) if line.project(point) > at else (at, line.length)
            to, question = None, "Cut this end back to the trace that it has just crossed?"
        if span[1] - span[0] > draft.snap:
            chance = 1 - link.length / (6 * draft.snap)
            stake = min(_NEAR_MISS * line.length / draft.pixel, _MOST_FOR_AN_END)
            accept = partial(reshaped, draft, row, *span, to)
            what = JOINING if miss["kind"] == "end to end" else "snapping"
            yield Place(
                "near miss", what, question, point, (row, int(hosts[0])), chance * stake, accept
            )


def _missed(work: WorkingCopy) -> Iterator[Place]:
    """Fractures in ground that was cover when it was traced, and has been given back since."""
    draft, follower, value = work.draft, work.follower, work.draft.sensitivity
    if not follower or value is None:
        return
    freed = polygon_parts(draft.area.unsearched & draft.area.traced)
    shortest = _SHORTEST * draft.pixel
    for patch, ground in zip(freed, draft.frame.to_ground(freed), strict=True):
        window = follower.window(patch, int(_SHORTEST)) if ground.area > shortest**2 else None
        if window is None:
            continue
        if (window, value) not in work.memory:
            work.memory[window, value] = traced_in(work, follower, window, value, cover=False)
        traced = work.memory[window, value]
        inside, parent = clip(traced.lines, ground, shortest)
        present = draft.ground[draft.tree.query(ground)]
        lines, piece = Alongside.of(inside, present, SAME_FRACTURE * draft.pixel).apart(shortest)
        for line, confidence in zip(lines, traced.confidence[parent[piece]], strict=True):
            edit = Edit("Add a trace")
            edit.add("traces", draft.frame.to_map(line))
            question = f"Add this trace of {_size(draft, line.length)}, which cover hid?"
            score = confidence * line.length / draft.pixel
            yield Place("missed", "adding", question, line, (), score, partial(replace, edit))
