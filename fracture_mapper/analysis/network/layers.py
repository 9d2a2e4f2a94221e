"""The network of a site, and the layers that show it."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import shapely

from fracture_mapper.analysis.network.near_misses import NearMisses
from fracture_mapper.analysis.network.topology import Network, build_network
from fracture_mapper.analysis.site import Site
from fracture_mapper.core.arrays import Floats, Indices, Shapes
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.layers import Layer
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.shapes import united
from fracture_mapper.results.area import HULL
from fracture_mapper.results.packed import PackedLayer

MAX_CROSSINGS = 3_000_000
SNAP_PIXELS = 1.0
SNAP_SHARE = 0.005  # of the median length or the mean spacing, whichever is less
EDGE_PIXELS = 2.0  # the outline of the valid pixels, or of cover, is itself known to about one


def network_of(progress: Progress, site: Site) -> Network:
    """The network in the traced rock. A trace may pass under cover or through a broken zone."""

    def watch(fraction: float, crossings: int) -> None:
        progress.progress(fraction, "Building the network")
        if crossings > MAX_CROSSINGS:
            raise InputError(
                f"{site.settings.image or site.path} has traces that cross more than the limit of "
                f"{MAX_CROSSINGS:,} times; analyse it in parts with --area."
            )

    watch(0, 0)
    area, count = site.area, len(site.traces)
    snap = _given_snap(site) or _chosen_snap(site, site.frame.to_ground(site.traces.geometry))
    if site.settings.snap:
        _check_snap(snap, _on_ground(site).lengths)
    traced, outline = site.frame.to_ground([area.traced, area.outline])
    if area.source == HULL and not outline.is_empty:
        # The tips that define a hull are true ends, so only cover and broken zones censor.
        outline = shapely.envelope(outline).buffer(outline.length, join_style="mitre")
        hidden = united(np.append(area.cover.geometry, area.broken_zones.geometry))
        traced = outline.difference(site.frame.to_ground(hidden))
    edge_reach = EDGE_PIXELS * site.pixel * site.settings.working_pixel if area.pixels else 0
    within = None if outline.is_empty else traced
    network = build_network(_on_ground(site), within, snap, edge_reach, watch, outline)
    if missing := count - len(np.unique(network.trace)):
        progress.warn(
            f"{missing} of the {count} traces lie outside the area, under cover or in a broken "
            "zone, repeat another trace or are shorter than the snapping tolerance, and have no "
            "measurements."
        )
    return network


def _on_ground(site: Site) -> Polylines:
    """The traces as bare vertices, which take half the memory of shapes."""
    lines = Polylines.of(site.traces.geometry)
    for _, part in lines.batches():
        part.points[:] = site.frame.points_to_ground(part.points)
    return lines


def _check_snap(snap: float, lengths: Floats) -> None:
    if lengths[lengths <= snap].sum() > lengths.sum() / 2:
        raise OptionError(
            f"--snap {snap:g} is longer than most of the traces, which would be left out; give a "
            "smaller one, in metres, or --snap 0 to have it chosen."
        )


def snapping_tolerance(site: Site, lines: Shapes) -> float:
    """As given, or a pixel, or else well below the scale of these ground lines."""
    return _given_snap(site) or _chosen_snap(site, lines)


def _given_snap(site: Site) -> float:
    return site.settings.snap or site.pixel * SNAP_PIXELS


def _chosen_snap(site: Site, lines: Shapes) -> float:
    if not len(lines):
        return math.nan
    lengths, area = shapely.length(lines), site.area.traced.area * site.frame.unit**2
    spaces = (area, shapely.box(*shapely.total_bounds(lines)).area)
    scale = min([np.median(lengths), *(space / lengths.sum() for space in spaces if space)])
    # A round number is easy to report, and does not move with the CRS or with a few edits.
    exponent, share = divmod(math.log10(SNAP_SHARE * max(scale, np.median(lengths) / 100)), 1)
    return float(f"{(1, 2, 5, 10)[round(share * 3)]}e{exponent:.0f}")


def network_layers(
    progress: Progress,
    frame: Frame,
    network: Network,
    misses: NearMisses,
    traces: Layer,
    branch_lengths: Floats,
) -> dict[str, Layer | PackedLayer]:
    progress.progress(1, "Placing the network")
    ids, owner = traces["trace_id"], network.trace[network.branch_line]
    nodes = {"kind": network.node_kinds.astype(object)}
    branches = {
        "trace_id": ids[owner],
        "set_id": traces["set_id"][owner],
        "kind": network.branch_kinds,
        "length_m": branch_lengths * frame.metre,
    }
    near_misses = {
        "trace_id": ids[misses.traces[:, 0]],
        "other_id": ids[misses.traces[:, 1]],
        "kind": misses.kinds,
        "gap_m": misses.gaps * frame.metre,
    }
    return {
        "nodes": PackedLayer(
            Layer(nodes, kind="Point", crs=frame.crs), partial(_points, frame, network.nodes)
        ),
        "branches": PackedLayer(
            Layer(branches, kind="LineString", crs=frame.crs),
            partial(_lines, frame, network),
        ),
        "near_misses": Layer(near_misses, frame.to_map(misses.points), "Point", frame.crs),
    }


def _points(frame: Frame, ground: Floats, rows: Indices) -> Shapes:
    return np.asarray(shapely.points(frame.points_to_map(ground[rows])))


def _lines(frame: Frame, network: Network, rows: Indices) -> Shapes:
    ground = network.branch_paths(rows)
    return Polylines(frame.points_to_map(ground.points), ground.counts).lines()
