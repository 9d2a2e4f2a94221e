"""Linking decides which branch carries on as which, through junctions and across gaps alike.

Thinning distorts lines near a junction and splits a crossing into two, so each branch is cut back
to its sound stem and the rungs inside junctions are dropped. Any two stem ends that face each other
may then be linked. A link gains by being straight, in line, equally strong on both sides and
marked in between, and the links with the greatest total gain are kept.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from fracture_mapper.detection.probability import Probability
from fracture_mapper.job import Job
from fracture_mapper.tracing.chains import FREE, Chains, best_partners
from fracture_mapper.tracing.curves import (
    STRENGTH,
    WIDTH,
    XY,
    Curves,
    Flags,
    Floats,
    Indices,
    across,
    cross,
    dot,
    norm,
    turn,
    unit,
)
from fracture_mapper.tracing.graph import Graph
from fracture_mapper.tracing.sampling import profiles

P = dict(rung=2.5, cj=1.2, ct=0.5, reach=20, near=3.0, far=10.0, wn=0.5, bend=60, off=1.5, offl=0.15,
         gap=20, gapbend=1.0, st=1.0, rounds=2, swell=1.25, lenc=0.1, pw=1.5, fan=0.0)
_NEIGHBOURS = 16
_SAMPLES = 32


@dataclass(frozen=True)
class Stems:
    curves: Curves
    widths: Floats
    strengths: Floats
    attached: Flags  # for each end, whether it was cut from a junction or a corner
    roots: Floats  # for each end, where it was before it was cut back


def stems_of(graph: Graph) -> Stems:
    branches, lengths = graph.branches, graph.branches.lengths
    junction = graph.degree > 2
    rung = junction.reshape(-1, 2).all(axis=1) & (
        lengths < P["rung"] * graph.node_widths.reshape(-1, 2).mean(axis=1)
    )
    cut = np.where(junction, P["cj"], P["ct"]) * graph.node_widths
    cut = np.minimum(cut.reshape(-1, 2), 0.3 * lengths[:, None])
    kept = np.flatnonzero(~rung)
    ends = (2 * kept[:, None] + (0, 1)).ravel()
    return Stems(
        branches.cut(kept, cut[kept, 0], lengths[kept] - cut[kept, 1]),
        graph.widths[kept],
        branches.median(STRENGTH)[kept],
        graph.degree[ends] > 1,
        branches.inward(ends, np.zeros(len(ends)))[:, XY],
    )


def link(job: Job, raster: Probability, stems: Stems, outline: shapely.Geometry, side: int) -> Indices:
    """The end that each stem's end is linked to."""
    partner = np.full(2 * len(stems.curves), FREE)
    ends = np.arange(len(partner))
    tips = stems.curves.inward(ends, np.zeros(len(ends)))[:, XY]
    headings = _headings(stems, partner)
    a, b = _candidates(stems, tips, headings[0])
    missing = _unmarked_length(job, raster, stems, tips, a, b, side)
    gaps = np.flatnonzero((missing > 0) & (missing < P["gap"]))
    bridges = shapely.linestrings(np.stack([tips[a[gaps]], tips[b[gaps]]], axis=1))
    shapely.prepare(outline)
    missing[gaps[~shapely.covers(outline, bridges)]] = np.inf  # a hole censors a trace
    for done in range(P["rounds"]):
        if done:
            headings = _headings(stems, partner)
        gain = 1 - _cost(stems, tips, headings, a, b, missing)
        good = gain > 0
        partner = best_partners(a[good], b[good], gain[good], len(ends))
    return partner


def _headings(stems: Stems, partner: Indices) -> list[Floats]:
    """Each end's outward direction over a short and a long arm, which runs on through links."""
    chains = Chains.of(partner)
    pieces = chains.arrange(stems.curves)
    joined = pieces.merged(chains.sizes)
    chain = np.repeat(np.arange(len(joined)), chains.sizes)
    headings = [np.empty((len(partner), 2)) for _ in range(2)]
    for ends, index, way in (
        (chains.entries, pieces.first, 1),
        (chains.entries ^ 1, pieces.last, -1),
    ):
        along = joined.arc[index] - joined.arc[joined.first[chain]]
        for heading, arm in zip(headings, (P["near"], P["far"]), strict=True):
            behind = joined.at(chain, along + way * arm * stems.widths[ends // 2])
            heading[ends] = unit(joined.points[index, XY] - behind[:, XY])
    return headings


def _candidates(stems: Stems, tips: Floats, heading: Floats) -> tuple[Indices, Indices]:
    """Pairs of ends that are near and roughly face each other."""
    reach = P["reach"] * np.repeat(stems.widths, 2)
    ahead = tips + heading * reach[:, None] / 5
    _, near = KDTree(tips).query(ahead, _NEIGHBOURS, distance_upper_bound=reach.max(initial=1))
    a, rank = np.nonzero(near < len(tips))
    b = near[a, rank]
    chord = tips[b] - tips[a]
    length = norm(chord)
    facing = (
        (dot(heading[a], heading[b]) < 0)
        & (np.minimum(dot(chord, heading[a]), -dot(chord, heading[b])) > 0.3 * length)
        & (length < reach[a])
    )
    pairs = np.unique(np.minimum(a, b)[facing] * len(tips) + np.maximum(a, b)[facing])
    return np.divmod(pairs, len(tips))


def _unmarked_length(
    job: Job, raster: Probability, stems: Stems, tips: Floats, a: Indices, b: Indices, side: int
) -> Floats:
    """How much of each link crosses bare rock; weak probability counts as partly marked."""
    chord = tips[b] - tips[a]
    width = (stems.widths[a // 2] + stems.widths[b // 2]) / 2
    lanes = (across(unit(chord)) * width[:, None] / 2)[:, None] * np.array([0, -1, 1])[:, None]
    full = 0.6 * np.minimum(stems.strengths[a // 2], stems.strengths[b // 2])
    share = np.empty(len(a))
    start, stop = tips[a, None] + lanes, tips[b, None] + lanes
    for links, probability in profiles(job, raster, start, stop, _SAMPLES, side):
        marked = np.minimum(probability.max(axis=1) / full[links, None], 1)
        share[links] = 1 - marked.mean(axis=1)
    return share * norm(chord)


def _cost(
    stems: Stems, tips: Floats, headings: list[Floats], a: Indices, b: Indices, missing: Floats
) -> Floats:
    chord = tips[b] - tips[a]
    length = norm(chord)
    width = (stems.widths[a // 2] + stems.widths[b // 2]) / 2
    shape = np.zeros(len(a))
    for heading, weight in zip(headings, (P["wn"], 1 - P["wn"]), strict=True):
        bend = np.abs(turn(heading[a], -heading[b])) / P["bend"]
        offset = np.abs(cross(unit(heading[a] - heading[b]), chord)) / (P["off"] * width + P["offl"] * length)
        shape += weight * np.hypot(bend, offset) ** P["pw"]
    weaker, stronger = np.sort([stems.strengths[a // 2], stems.strengths[b // 2]], axis=0)
    return (
        shape * (1 + P["gapbend"] * np.minimum(missing / width, 1))
        + (missing / P["gap"]) ** 2
        + P["st"] * (1 - weaker / stronger) ** 2
        + P["lenc"] * length / (P["reach"] * width)
    )
