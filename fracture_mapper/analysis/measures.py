"""The measurements of single traces, taken on their snapped and clipped copy."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.analysis.network.topology import Network
from fracture_mapper.analysis.sets.bends import Bends
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.arrays import Column, Floats, ratio
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.polylines import end_points
from fracture_mapper.results.classes import PERSISTENCE_M


@dataclass(frozen=True, eq=False)
class Measured:
    """Lengths are true ones in ground units, so they are known even with no scale."""

    pieces: Floats  # of each of the network's lines
    seen: Floats  # of each trace, without what is hidden; NaN if none of it is seen
    angles: Floats
    bends: Bends
    columns: dict[str, Column]


def measure_traces(progress: Progress, network: Network, count: int, surface: Surface) -> Measured:
    """The length, direction and ends of each of `count` traces."""
    progress.progress(0, "Measuring traces")
    trace, ends, frame = network.trace, network.ends, surface.frame
    present, first, sizes = np.unique(trace, return_index=True, return_counts=True)
    last = first + sizes - 1
    absent = ~np.isin(np.arange(count), present)

    def total(values: Column) -> Floats:
        return np.where(absent, np.nan, np.bincount(trace, values, count))

    pieces = surface.lengths(network.lines)
    seen, flat = total(pieces), total(shapely.length(network.lines))
    # Under a bush a DSM shows the bush, so a hidden stretch is taken to slope as the rest does.
    hidden = total(network.hidden) * ratio(seen, flat)
    angles, termination = np.full(count, np.nan), np.full(count, None, object)
    chords = frame.steps(network.tips[first, 0], network.tips[last, 1])
    closed = network.line_nodes[first, 0] == network.line_nodes[last, 1]
    angles[present] = np.where(closed, np.nan, frame.angles(chords))
    texts, which = np.unique(np.char.add(ends[first, 0], ends[last, 1]), return_inverse=True)
    termination[present] = texts.astype(object)[which]  # shared, not a string for each trace
    direct = total(np.hypot(*np.diff(end_points(network.lines), axis=1)[:, 0].T))
    carries_on = np.column_stack([np.roll(network.hidden, 1), network.hidden]) > 0
    censored = total(((ends == "x") & ~carries_on).any(axis=1)) > 0
    columns = {
        "length_m": (seen + hidden) * frame.metre,
        "hidden_length_m": hidden * frame.metre,
        frame.angle_field: angles,
        "sinuosity": np.maximum(ratio(flat, direct), 1),
        "censored": np.ma.array(censored, mask=absent),
        "termination": termination,
        "persistence": PERSISTENCE_M.classify((seen + hidden) * frame.metre),
    }
    if frame.sweep:
        x = frame.points_to_map(shapely.get_coordinates(shapely.centroid(network.lines)))[:, 0]
        columns["chainage_m"] = frame.sweep.chainage(ratio(total(x * pieces), seen))
    return Measured(pieces, seen, angles, Bends.of(network.lines, trace, count), columns)
