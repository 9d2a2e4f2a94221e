"""The statistics of a whole network and of each of its sets, as rows of `summary` and `sets`.

`seen` is each trace's length in the traced rock, in ground units, or NaN if none of it is there.
"""

from __future__ import annotations

import math

import numpy as np

from fracture_mapper.analysis.joints.orientation import Joints
from fracture_mapper.analysis.network.topology import BRANCH_KINDS, NODE_KINDS, Network
from fracture_mapper.analysis.sampling.exposure import Exposure
from fracture_mapper.analysis.sets import intervals
from fracture_mapper.analysis.sets.background import mean_length
from fracture_mapper.analysis.sets.directions import mean_and_spread
from fracture_mapper.analysis.sets.lengths import fit_lengths, fits_to_json
from fracture_mapper.analysis.sets.rules import Sets
from fracture_mapper.analysis.sets.scan import HANDFUL
from fracture_mapper.analysis.sets.sensitivity import shifts
from fracture_mapper.core.arrays import Flags, Floats, ratio, sums
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.core.progress import Progress
from fracture_mapper.results.classes import APERTURE_MM, BELOW_RESOLUTION, PERSISTENCE_M
from fracture_mapper.results.settings import Trial


def describe_sets(
    progress: Progress,
    exposure: Exposure,
    network: Network,
    traces: Layer,
    seen: Floats,
    joints: Joints,
    trials: tuple[Trial, ...],
) -> list[Row]:
    """A row for each set, and last one for the random traces."""
    sets, frame, rows = joints.sets, exposure.frame, []
    present = sorted(np.unique(exposure.set_ids).tolist(), key=lambda n: n or math.inf)
    vectors = frame.directions(traces[frame.angle_field])
    ends = sums(network.trace, (network.ends != "x").sum(axis=1), traces)
    shown = np.isfinite(seen)
    sample = (
        sets.ids[shown],
        traces[frame.angle_field][shown],
        seen[shown] * frame.metre,
        ends[shown],
    )
    needed = ("length_m", frame.angle_field, "aperture_mm", "aperture_class")
    described = Layer({name: traces[name] for name in needed})
    for set_id in progress.track(present, "Describing the sets"):
        members = (sets.ids == set_id) & np.isfinite(seen)
        own, plane = described.take(members), joints.planes.get(set_id)
        row: Row = {
            "set_id": set_id,
            "name": sets.name(set_id),
            "range_deg": sets.ranges.get(set_id),
            "count": len(own),
            "length_share": seen[members].sum() / np.nansum(seen),
            "chance": sets.chances.get(set_id),
            **_length_statistics(exposure, network, traces, seen, members),
            **persistence(own["length_m"], own["length_m"]),
            **_aperture(own),
        }
        lengths, moves = seen[members], shifts(trials, vectors, seen, sets.ids, set_id)
        row |= intervals.p21_fields(row["p21"], lengths, moves)
        row |= intervals.length_fields(row["mean_length_m"], lengths, ends[members], moves)
        if (freed := mean_length(set_id, *sample)) > row["mean_length_m"]:
            # The interval holds the mean both with and without the random traces among its own.
            high = row.get("mean_length_high_m", math.nan) * freed / row["mean_length_m"]
            row |= {"mean_length_m": freed, "mean_length_high_m": high}
        if set_id:  # random traces have no direction to be spaced along
            angle, row["spread_deg"] = mean_and_spread(own[frame.angle_field], lengths)
            if frame.sweep and plane:  # its traces turn with the face, so it has no one rake
                del row["spread_deg"]
            else:
                row[frame.angle_field] = angle
                row |= intervals.direction_fields(angle, own[frame.angle_field], lengths, moves)
        if set_id and frame.scaled:
            gaps, pole = exposure.gaps(set_id, angle), plane.pole if plane else None
            row |= exposure.surface.spacing_fields(gaps, pole)
            row |= intervals.spacing_fields(exposure.surface.spacings(gaps, pole), lengths, moves)
        if plane:
            row |= plane.fields | {"p32": row["p21"] * plane.p32_per_p21}
        rows.append(row | joints.dips.get(set_id, {}))
    rows += [_hidden_set(joints, set_id, frame.scaled) for set_id in sets.hidden]
    if joints.readings is not None:
        read = np.ma.compressed(joints.readings["set_id"])
        rows = [row | {"reading_count": int((read == row["set_id"]).sum())} for row in rows]
    return sorted(rows, key=lambda row: row["set_id"] or math.inf)


def _hidden_set(joints: Joints, set_id: int, scaled: bool) -> Row:
    """Its spacing and intensity are unknown, not zero."""
    plane = joints.planes[set_id].fields if set_id in joints.planes else joints.dips[set_id]
    row = {"set_id": set_id, "name": joints.sets.name(set_id), "count": 0}
    row["length_share"] = 0.0 if len(joints.sets.ids) else None
    return row | plane | ({"spacing_m": math.nan} if scaled else {})


def count_sets(progress: Progress, sets: Sets, rows: list[Row]) -> Row:
    """The number of sets, with the fewest and the most that the directions allow."""
    count = sum(1 for row in rows if row["set_id"]) - sets.repeats
    if not sets.tested:
        return {"set_count": count}
    doubts = [f"{sets.name(n)} may be a chance cluster" for n in sets.doubtful]
    doubts += [f"{sets.name(n)} is so broad that it may be two" for n in sets.broad]
    doubts += [f"there may be a set near {round(angle) % 180:03d}°" for angle in sets.possible]
    if sets.unseen:
        doubts.append("the random traces are too few to rule out sets among them")
    # Nobody takes a handful of traces for proof, and the report gives the range all the same.
    if doubts and sum(row["count"] for row in rows) > HANDFUL:
        progress.warn(
            f"The number of sets is doubtful, from {sets.fewest} to {sets.most}: "
            f"{', and '.join(doubts)}; judge them on the rose diagram, and give --sets."
        )
    return {"set_count": count, "set_count_low": sets.fewest, "set_count_high": sets.most}


def describe_network(
    exposure: Exposure, network: Network, traces: Layer, seen: Floats, branch_lengths: Floats
) -> Row:
    """Sanderson and Nixon's (2015) measures, from the counts of nodes."""
    nodes = {kind: int((network.node_kinds == kind).sum()) for kind in NODE_KINDS}
    kinds, measured = network.branch_kinds, np.isfinite(seen)
    tips, connections = nodes["I"] + nodes["Y"], 3 * nodes["Y"] + 4 * nodes["X"]
    branches = (nodes["I"] + connections) / 2
    row = _length_statistics(exposure, network, traces, seen, measured)
    branch_length = ratio(row["total_length_m"], branches)
    clusters = np.bincount(network.clusters, branch_lengths, 1)
    return {
        "trace_count": int(measured.sum()),
        **row,
        **{f"nodes_{kind.lower()}": count for kind, count in nodes.items()},
        **{f"branches_{kind.lower()}": int((kinds == kind).sum()) for kind in BRANCH_KINDS},
        "connections_per_trace": ratio(4 * (nodes["Y"] + nodes["X"]), tips),
        "connections_per_branch": ratio(connections, branches),
        "mean_branch_length_m": branch_length,
        "dimensionless_intensity": row["p21"] * branch_length,
        "largest_cluster_share": ratio(clusters.max(), clusters.sum()),
    }


def _length_statistics(
    exposure: Exposure, network: Network, traces: Layer, seen: Floats, members: Flags
) -> Row:
    """Every fracture has two ends, so the mean length is the length seen per two true ends seen.

    This is Mauldon's estimator for any window. It needs no distribution, and corrects both for the
    cutting of long traces and for their greater chance of reaching the area. Cover hides ends and
    length alike, so hidden length has no place in it.
    """
    lengths, censored = traces["length_m"][members], np.ma.getdata(traces["censored"])[members]
    total = float(seen[members].sum()) * exposure.frame.metre
    wholes = (network.ends[members[network.trace]] != "x").sum() / 2
    fits = fit_lengths(lengths, censored)
    return {
        "total_length_m": total,
        "censored_count": int(censored.sum()),
        "mean_length_m": ratio(total, wholes),
        "observed_length_m": ratio(lengths.sum(), len(lengths)),
        "length_model": fits[0].model if fits else None,
        "length_fits": fits_to_json(fits),
        "p20": network.tip_shares[members[network.trace]].sum() / 2 / exposure.traced_m2,
        "p21": total / exposure.traced_m2,
    }


def persistence(lengths: Floats, counted: Floats) -> Row:
    """The length at or above which half of a set's `counted` trace length lies.

    ISRM takes the modal length on a tape, which meets traces in proportion to their length. A map
    counts every scrap, so its commonest class would fall as more of the fine cracks are seen.
    """
    order = np.argsort(-lengths)
    half = np.searchsorted(np.cumsum(counted[order]), counted.sum() / 2)
    length = lengths[order[half]]
    return {"persistence_m": length, "persistence": PERSISTENCE_M.classify(length)}


def _aperture(traces: Layer) -> Row:
    """The median opening. Slots too narrow to measure count, or the set would seem wider.

    That median hides a few open joints among many tight ones, so those are also given alone.
    """
    widths = traces["aperture_mm"][np.isfinite(traces["aperture_mm"])]
    narrow = int((traces["aperture_class"] == BELOW_RESOLUTION).sum())
    if not (len(widths) or (narrow and np.isfinite(traces["length_m"]).any())):
        return {}
    opened = widths[widths > 0]  # a joint may be typed as tight
    row: Row = {"open_count": len(opened), "aperture_class": BELOW_RESOLUTION}
    if len(opened):
        row["open_least_mm"], row["open_median_mm"], row["open_widest_mm"] = np.quantile(
            opened, [0, 0.5, 1]
        )
    if narrow < len(widths):
        median = float(np.median(np.append(widths, np.zeros(narrow))))
        row |= {"aperture_mm": median, "aperture_class": APERTURE_MM.classify(median)}
    return row
