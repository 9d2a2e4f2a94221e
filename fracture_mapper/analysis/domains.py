"""A domain is a part of the site, such as a bench, measured and rated on its own.

It keeps the site's sets, so that domains can be compared, and adds any that stand out only there.
Its edge cuts lengths for intensity, but a fracture's persistence is that of the whole of it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from fracture_mapper.analysis.dsm.surface import DsmSurface
from fracture_mapper.analysis.facets.joining import MeasuredFaces
from fracture_mapper.analysis.facets.measures import has_stray_faces, joints_by_set, with_faces
from fracture_mapper.analysis.joints.mixture import FEWEST_TRACES
from fracture_mapper.analysis.joints.sets import FACETS, POLES, POLES_AND_FACETS, READINGS
from fracture_mapper.analysis.network.topology import Network
from fracture_mapper.analysis.rock_mass import observed
from fracture_mapper.analysis.rock_mass.blocks import block_volume_of
from fracture_mapper.analysis.rock_mass.totals import RockMass, is_coarse
from fracture_mapper.analysis.sampling.exposure import Exposure
from fracture_mapper.analysis.sets.background import mean_length
from fracture_mapper.analysis.sets.directions import LEAST_SET_SHARE, mean_and_spread
from fracture_mapper.analysis.sets.ratings import (
    RANDOM_SHARE,
    Ratings,
    has_strays,
    rqd_by_direction,
)
from fracture_mapper.analysis.sets.rules import SetRule
from fracture_mapper.analysis.sets.statistics import persistence
from fracture_mapper.analysis.site import Site
from fracture_mapper.core.arrays import Flags, Floats, Indices, ratio, sums
from fracture_mapper.core.errors import listed
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.clipping import clip
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.poles import dip_and_direction, fisher, normal
from fracture_mapper.geometry.shapes import parts_within, polygon_parts, without_slivers
from fracture_mapper.results.area import Area, polygon_layer
from fracture_mapper.results.classes import PERSISTENCE_M, SPACING_M
from fracture_mapper.results.fields import table
from fracture_mapper.results.typed import MARK, PLANE, has_plane, marks_of

_LOCAL = 1000  # a set found only in a domain is numbered from here, until it is stored
_LOCAL_RANDOM_SHARE = 0.15  # of a domain's length; with less, no further set could hide in it
_CHANCE_OF_MISSING = 0.05  # that all of a domain's readings would miss joints that are there
_LEAST_MAPPED_SHARE = 0.5
_FEWEST_GAPS = 10  # between its own faces, for a domain to have a wider spacing than the site


@dataclass(frozen=True, eq=False)
class WholeSite:
    """The measured site, which domains are cut from."""

    site: Site
    exposure: Exposure
    network: Network
    traces: Layer  # a row for each fracture
    sets: dict[int, Row]
    summary: Row
    readings: Layer | None
    exposed: MeasuredFaces | None

    @cached_property
    def face_places(self) -> Floats:
        """The middle of each exposed face, on the ground."""
        centres = self.exposed.faces.centres if self.exposed else np.empty((0, 3))
        return self.site.frame.from_space(centres)[:, :2]

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.network.lines)

    @cached_property
    def true_ends(self) -> Flags:
        return np.asarray(self.network.ends != "x")

    @cached_property
    def tip_shares(self) -> Floats:
        """Of each true end of each line."""
        return np.nan_to_num(ratio(self.network.tip_shares, self.true_ends.sum(axis=1)))


@dataclass(frozen=True, eq=False)
class _Part:
    """The fractures that show in one domain, with what is seen of each there."""

    exposure: Exposure
    traces: Layer
    set_ids: Indices
    seen: Floats
    ends: Floats
    tips: Floats
    readings: Layer
    exposed: MeasuredFaces | None

    @property
    def face_sets(self) -> Indices:
        return self.exposed.set_ids if self.exposed else np.empty(0, np.intp)


def domain_layers(progress: Progress, domains: Layer, whole: WholeSite) -> dict[str, Layer]:
    area, rows, set_rows = whole.site.area, [], []
    shapes = np.where(shapely.is_empty(domains.geometry), shapely.Polygon(), domains.geometry)
    rocks, zones = (parts_within(shapes, within) for within in (area.rock, area.broken))
    given = domains.rows()
    for n in progress.track(range(len(domains)), "Measuring the domains"):
        rock = without_slivers(shapely.MultiPolygon(list(polygon_parts(rocks[n]))))
        row: Row = {"domain_id": n + 1, "domain": given[n]["domain"]}
        if rock.is_empty:
            rows.append(row | {"mapped_share": 0.0 if shapes[n].area else None})
            continue
        own = Area(rock, rock, area.source, broken_zones=polygon_layer(zones[n]))
        part = _part(whole, own, shapes[n])
        sets = table("domain_sets", [row | each for each in _sets(whole, part)]).rows()
        row |= _measures(whole, part, sets) | {"mapped_share": min(rock.area / shapes[n].area, 1)}
        (row,) = table("domains", [row]).rows()
        rated = rate_domain(given[n] | row, sets, whole.summary, whole.site.settings.observed)
        rows.append(row | rated.fields())
        set_rows += sets
    _warn(progress, rows, given)
    columns = table("domains", rows).columns | domains.columns
    return {
        "domains": replace(domains, columns=columns),
        "domain_sets": table("domain_sets", set_rows),
    }


def rate_domain(row: Row, sets: list[Row], summary: Row, of_site: Row) -> RockMass:
    """What was observed on the site holds for a domain unless its own fields say otherwise."""
    facts = {"is_coarse": is_coarse(summary), "has_dsm": summary.get("dsm_cover") is not None}
    return RockMass.of(row | facts, sets, observed.updated(of_site, observed.of_domain(row)))


def _part(whole: WholeSite, area: Area, shape: shapely.Geometry) -> _Part:
    network, surface = whole.network, whole.exposure.surface
    ground = surface.frame.to_ground(shape)
    near = np.sort(whole.tree.query(ground))
    pieces, line = clip(network.lines[near], ground, whole.exposure.rounding)
    fractures, owner = np.unique(network.trace[near[line]], return_inverse=True)
    lengths, present = surface.lengths(pieces), np.unique(near[line])
    places = network.nodes[network.line_nodes[present]]
    inside = shapely.intersects_xy(ground, places[..., 0], places[..., 1])
    counts = (inside & whole.true_ends[present]).sum(axis=1)
    of_line = np.searchsorted(fractures, network.trace[present])
    traces, seen = whole.traces.take(fractures), sums(owner, lengths, fractures)
    set_ids = _with_local_sets(whole.site, traces, seen)
    if isinstance(surface, DsmSurface):
        surface = replace(surface, area=surface.frame.to_ground(area.rock))
    ids = np.ma.getdata(traces["trace_id"])[owner]
    readings, facets = whole.readings or table("readings", []), whole.exposure.facets
    return _Part(
        Exposure(surface, area, pieces, lengths, ids, set_ids[owner], np.empty((0, 2)), facets),
        traces,
        set_ids,
        seen,
        sums(of_line, counts, fractures),
        sums(of_line, counts * whole.tip_shares[present], fractures),
        readings.take(shapely.intersects(shape, readings.geometry)),
        whole.exposed and whole.exposed.take(shapely.contains_xy(ground, *whole.face_places.T)),
    )


def _with_local_sets(site: Site, traces: Layer, seen: Floats) -> Indices:
    """A set of one bench may be too small a part of the site to have been found there."""
    ids = np.array(np.ma.filled(traces["set_id"], 0))
    random = ids == 0
    is_automatic = SetRule.parse(site.settings.sets) == SetRule() and not site.settings.set_field
    if not is_automatic or seen[random].sum() <= _LOCAL_RANDOM_SHARE * seen.sum():
        return ids
    found, number = SetRule().apply(traces[site.frame.angle_field], seen), _LOCAL
    for members in (found.ids == n for n in found.numbers if n not in found.doubtful):
        if 2 * seen[members & random].sum() > seen[members].sum():
            number += 1
            ids[members & random] = number
    return ids


def _sets(whole: WholeSite, part: _Part) -> Iterator[Row]:
    read, joints = np.ma.filled(part.readings["set_id"], 0), joints_by_set(part.exposed)
    present = {*part.set_ids.tolist(), *read[read > 0].tolist(), *joints}
    hidden = (n for n, row in whole.sets.items() if not row["count"])
    present |= {n for n in hidden if _may_be_missed(whole, part, n)}
    for n in sorted(present, key=lambda n: n or math.inf):
        of_site, own = whole.sets.get(n, {}), part.set_ids == n
        faces = part.exposed.faces.poles[part.face_sets == n] if part.exposed else np.empty((0, 3))
        row: Row = {
            "set_id": n if n < _LOCAL else None,
            "name": of_site.get("name", f"L{n - _LOCAL}"),
            "count": int(own.sum()),
            "reading_count": None if whole.readings is None else int((read == n).sum()),
            "length_share": float(ratio(part.seen[own].sum(), part.seen.sum())),
            **_plane(
                of_site,
                part.traces.take(own),
                part.readings.take(read == n),
                faces,
                whole.site.frame,
            ),
        }
        row = with_faces(
            row | (_of_traces(part, n, row) if own.any() else {}), part.exposed, joints
        )
        is_sparse = n not in joints or len(joints[n].gaps.widths) < _FEWEST_GAPS
        is_closer = row.get("spacing_m", math.nan) <= (of_site.get("spacing_m") or 0)
        if is_sparse and not is_closer and of_site.get("spacing_source") == FACETS:
            row |= {"spacing_m": of_site["spacing_m"], "spacing_source": FACETS}
        yield _with_typed(row, of_site)


def _may_be_missed(whole: WholeSite, part: _Part, n: int) -> bool:
    """Whether a domain's readings or faces are too few to rule out a set, or 0, of the site's."""
    chances = []
    if whole.readings is not None and (n == 0 or whole.sets[n]["reading_count"]):
        placed = whole.readings["set_id"][~shapely.is_missing(whole.readings.geometry)]
        share = np.sum(np.ma.compressed(placed) == n) / max(np.ma.count(placed), 1)
        chances.append((1 - share) ** np.ma.count(part.readings["set_id"]))
    if whole.exposed and n and whole.sets[n]["facet_count"]:
        chances.append(np.mean(whole.exposed.set_ids != n) ** len(part.face_sets))
    return bool(chances and math.prod(chances) > _CHANCE_OF_MISSING)


def _plane(of_site: Row, traces: Layer, readings: Layer, faces: Floats, frame: Frame) -> Row:
    """From the domain's own poles if it has enough, and else the site's."""
    row = {name: of_site.get(name) for name in (*PLANE, "plane_source")}
    if not has_plane(row):
        return row
    fitted, read = (normal(*(layer[name] for name in PLANE)) for layer in (traces, readings))
    faces = faces if frame.axes is None else faces @ frame.axes
    own = {POLES: [fitted], READINGS: [read], FACETS: [faces], POLES_AND_FACETS: [fitted, faces]}
    poles = np.vstack(own.get(row["plane_source"] or "", [faces[:0]]))
    if len(poles := poles[np.isfinite(poles[:, 0])]) >= FEWEST_TRACES:
        row |= dict(zip(PLANE, map(float, dip_and_direction(fisher(poles).mean)), strict=True))
    return row


def _of_traces(part: _Part, n: int, known: Row) -> Row:
    exposure, frame, own = part.exposure, part.exposure.frame, part.set_ids == n
    angles, seen = part.traces[frame.angle_field], part.seen * frame.metre
    row: Row = {
        "total_length_m": seen[own].sum(),
        "mean_length_m": mean_length(n, part.set_ids, angles, seen, part.ends),
        "p20": part.tips[own].sum() / 2 / exposure.traced_m2,
        "p21": seen[own].sum() / exposure.traced_m2,
        **persistence(part.traces["length_m"][own], part.seen[own]),
    }
    if n and not (frame.sweep and has_plane(known)):
        row[frame.angle_field], row["spread_deg"] = mean_and_spread(angles[own], part.seen[own])
    if n and frame.scaled:
        row["spacing_m"] = exposure.spacings(known | row | {"set_id": n}).mean
    return row


def _with_typed(row: Row, of_site: Row) -> Row:
    """A spacing or a persistence that was typed for the site holds unless the domain's is worse."""
    marks = []
    for name, worse in (("spacing_m", np.fmin), ("persistence_m", np.fmax)):
        row.setdefault(name, math.nan)
        if name in marks_of(of_site) and worse(row[name], of_site[name]) == of_site[name]:
            row[name], row[f"{name.removesuffix('_m')}_source"] = of_site[name], None
            marks.append(name)
    return row | {
        "spacing_class": SPACING_M.classify(row["spacing_m"]),
        "persistence": PERSISTENCE_M.classify(row["persistence_m"]),
        MARK: ", ".join(marks) or None,
    }


def _measures(whole: WholeSite, part: _Part, sets: list[Row]) -> Row:
    exposure, frame, surface = part.exposure, part.exposure.frame, part.exposure.surface
    length = part.seen.sum() * frame.metre
    # A scrap or two of one of the site's sets is no set here, but a random trace.
    slight = [r for r in sets if r["set_id"] and r["count"] and r["length_share"] < LEAST_SET_SHARE]
    slight = [row for row in slight if not (row["reading_count"] or row["facet_count"])]
    random = sum(r["length_share"] for r in sets if r["set_id"] == 0 or r in slight)
    of_site = whole.readings and has_strays(whole.readings) and _may_be_missed(whole, part, 0)
    loose = part.exposed and has_stray_faces(part.face_sets, part.exposed.faces.areas)
    ratings = Ratings.of(
        [row | {"longest_m": row["persistence_m"]} for row in sets],
        rqd_by_direction(exposure) if len(part.traces) or exposure.broken_share else None,
        whole.site.settings.is_binned,
        more=-len(slight) - _repeats(whole, sets),
        strays=bool(random >= RANDOM_SHARE or of_site or has_strays(part.readings) or loose),
    )
    true = [r for r in sets if r["plane_source"] and has_plane(r) and r["spacing_m"]]
    poles = {row["set_id"]: normal(*(row[name] for name in PLANE)) for row in true}
    slope = (surface.slope if isinstance(surface, DsmSurface) else frame.face) or (None, None)
    return {
        "area_m2": exposure.rock_m2.sum() * frame.metre,
        "broken_share": exposure.broken_share,
        "trace_count": len(part.traces),
        "mean_length_m": ratio(length, part.ends.sum() / 2),
        "p20": part.tips.sum() / 2 / exposure.traced_m2,
        "p21": length / exposure.traced_m2,
        "reading_count": None if whole.readings is None else len(part.readings),
        "facet_count": part.exposed and len(part.exposed.rows),
        "censored_share": ratio(np.ma.getdata(part.traces["censored"]).sum(), len(part.traces)),
        **ratings.mass_fields(),
        "jv": sum(1 / row["spacing_m"] for row in true) or None,
        "block_volume_m3": block_volume_of(sets, poles),
        "slope_dip_deg": slope[0],
        "slope_dip_direction_deg": slope[1],
    }


def _repeats(whole: WholeSite, sets: list[Row]) -> int:
    """On a face of unknown bearing, the sets that may be counted both as mapped and as read."""
    if whole.site.frame.axes is not None:
        return 0
    unmatched = sum(
        bool(row["count"] and row["set_id"] != 0 and not has_plane(row)) for row in sets
    )
    return min(unmatched, sum(not row["count"] for row in sets))


def _warn(progress: Progress, rows: list[Row], given: list[Row]) -> None:
    shares = [(row["domain"], row["mapped_share"] or 0) for row in rows]
    if empty := [name for name, share in shares if not share]:
        progress.warn(f"There is no mapped rock in {_listed(empty)}, so nothing is measured there.")
    if partial := [name for name, share in shares if 0 < share < _LEAST_MAPPED_SHARE]:
        progress.warn(
            f"Under half of {_listed(partial)} is exposed and mapped; the figures describe only "
            "that part."
        )
    faults = [(row["domain"], name) for row in given for name in observed.unreadable(row)]
    if faults:
        progress.warn(
            f"The {', '.join(dict.fromkeys(field for _, field in faults))} of "
            f"{_listed(list(dict.fromkeys(name for name, _ in faults)))} is not a value that the "
            "option of that name takes, so it counts as missing; correct it, or rename the field."
        )


def _listed(names: list[str], most: int = 5) -> str:
    return f"domain{'s' * (len(names) > 1)} {listed(names, most)}"
