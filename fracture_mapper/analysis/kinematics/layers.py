"""A result screened from end to end, as the layers that `kinematics` adds to it."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import shapely

from fracture_mapper.analysis.dsm.surface import DsmSurface
from fracture_mapper.analysis.kinematics.cases import cases_of
from fracture_mapper.analysis.kinematics.cuts import by_cut
from fracture_mapper.analysis.kinematics.joints import (
    JointSet,
    poles_of,
    readings_of,
    sets_of,
    taken_as_level,
)
from fracture_mapper.analysis.kinematics.rules import Rules
from fracture_mapper.analysis.kinematics.screening import Screening
from fracture_mapper.analysis.kinematics.traces import ScreenedTraces, face_flags
from fracture_mapper.analysis.kinematics.zones import LocalSlope
from fracture_mapper.analysis.sets.ratings import RANDOM_SHARE
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.arrays import Column, Floats
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import facing, normal, orientation_text
from fracture_mapper.results.fields import table
from fracture_mapper.results.fields.kinematics import COUNTS, MODES, PLANAR, TOPPLING
from fracture_mapper.results.result import Result

UPRIGHT_DEG = 90.5  # a slope that reads steeper, to the nearest degree, overhangs


def mapped_sets(
    progress: Progress, source: Path, result: Result, has_others: bool, scatter: float | None
) -> list[JointSet]:
    if result.area.is_all_cover:
        return []
    sets = sets_of(result, scatter)
    unsolved = [joint.name for joint in sets if joint.dip is None]
    oriented = result.frame.axes is not None and not taken_as_level(result)
    has_planes = np.isfinite(poles_of(result.fractures)[:, 0]).any() or len(readings_of(result))
    if result.has_only_facets and not (result.facets or has_others):
        raise InputError(f"{source} has no faces to screen; give measured sets with --joints.")
    if len(unsolved) == len(sets) and not (oriented or has_others or has_planes or result.facets):
        raise InputError(
            f"{source} has no joint planes to screen; map or analyse it with --dsm (and --face, "
            "if it shows a wall) or --readings, type their dips into sets, or give measured sets "
            "with --joints."
        )
    if unsolved:
        progress.warn(
            f"No plane is known for {', '.join(unsolved)}, so each count is a minimum, and NULL "
            "where no failure was found; measure the dip, and compare it with those that would "
            "fail."
        )
        if taken_as_level(result):
            progress.warn(
                f"{source.name} has no DSM, so the dips that would fail hold only if the mapped "
                "ground is level."
            )
    elif not sets and not has_others:
        single = "faces" if result.has_only_facets else "traces"
        progress.warn(f"{source.name} has no joint sets, so only single {single} were screened.")
    return sets


def screen(
    progress: Progress,
    source: Path,
    result: Result,
    surface: Surface | None,
    sets: list[JointSet],
    rules: Rules,
    given: Floats | None,
    window: float | None,
) -> dict[str, Layer]:
    """Against the `given` slope's normal, or else the DSM's, averaged over a window in metres."""
    if given is None and result.area.is_all_cover and not result.frame.face:
        sets = []  # with no slope, even those that were measured another way cannot be screened
    axes = result.frame.axes
    dsm = surface if isinstance(surface, DsmSurface) else None
    local = LocalSlope.of(dsm, axes, window) if dsm and axes is not None else None
    overall = _overall_slope(source, result, dsm) if given is None else given
    slopes = overall[None]
    roofed = bool(dsm and dsm.is_roof(dsm.patches.places).any())
    if dsm and given is None and result.frame.sweep and not dsm.slope:
        slopes = dsm.slopes_by_bearing
        overall = _least_safe(progress, slopes, sets, rules)
    dip, direction = map(float, facing(overall))
    if dip > UPRIGHT_DEG:
        progress.warn(
            f"The slope overhangs by {dip - 90:.0f}°, so blocks may also fall from it, which is "
            "not screened."
        )
    cases = list(cases_of(sets, rules, direction))
    traces = ScreenedTraces.of(result, local if local and given is None else overall)
    screening = Screening(rules, sets, cases, traces, overall, local, given is None, roofed)
    flags = traces.flags(rules, sets, cases)
    whole = {mode: result.by_fracture(values) for mode, values in flags.items()}
    rows = list(screening.by_set(whole, np.ma.getdata(result.fractures["set_id"])))
    pairs = []
    for row in screening.by_pair():
        pairs.append(row)
        progress.progress(len(pairs) / (len(sets) * (len(sets) - 1) / 2), "Screening pairs of sets")
    if roofed:
        progress.warn(
            "The tunnel's roof is not screened, since these are the modes of a slope; check it for "
            "falling and sliding wedges in a program for underground openings."
        )
    elif local and local.is_partial:
        progress.warn(
            f"The DSM gives the slope of only {local.known_share:.0%} of the rock, so failure is "
            "not mapped on the rest"
            + (", nor ruled out; give --slope to screen it all." if given is None else ".")
        )
    if (stray := _stray_share(result, traces)) >= RANDOM_SHARE:
        progress.warn(
            f"{stray:.0%} of the trace length is in no set and has no plane, so it was not "
            "screened; measure the longest of those joints, and give them with --joints."
        )
    faces = face_flags(result, rules, sets, cases, local if given is None else None, overall)
    _warn_of_faces(progress, result, faces)
    unscreened = sum(joint.dip is None for joint in sets)
    complete = bool(sets) and not unscreened
    cuts, steepest = by_cut(sets, cases) if sets and screening.has_bearing else ([], {})
    if unscreened and (len(slopes) > 1 or taken_as_level(result)):
        steepest["cut_at_least_deg"] = None  # no cut is called safe on an assumption
    summary: Row = {
        "slope_source": "given" if given is not None else "local" if local else "face",
        "slope_dip_deg": round(dip, 6),
        "slope_dip_direction_deg": round(direction, 6),
        "friction_deg": rules.friction,
        "lateral_limit_deg": rules.lateral_limit,
        "slope_window_m": local.window if local else None,
        "slope_known_share": local.known_share if local else None,
        "unscreened_sets": unscreened,
        "unscreened_share": stray,
        **steepest,
        **_by_readings(progress, readings_of(result), rules, slopes),
    }
    for mode, name in COUNTS.items():
        found = sum(bool(row.get(mode)) for row in rows + pairs)
        summary[name] = _if_known(found, complete and not screening.slope_is_partial)
        summary[f"{mode}_traces"] = _count(whole[mode])
        summary[f"{mode}_facets"] = _count(faces[mode])
        if local:
            zone = shapely.union_all([zone.shape for zone in screening.zones if zone.mode == mode])
            share = local.share_of(local.area_of(zone))
            summary[f"{mode}_area_share"] = _if_known(share, complete and not local.is_partial)
    zones = [{"mode": z.mode, "sets": z.sets, "area_m2": z.area} for z in screening.zones]
    gaps = [local.gaps] if local and not local.gaps.is_empty else []
    reason = "roof, or no DSM" if roofed else "no DSM"
    return {
        "traces": result["traces"].with_columns(flags),
        **({"facets": _flagged(result["facets"], faces)} if "facets" in result else {}),
        "kinematic_zones": _polygons(
            result, "kinematic_zones", zones, [zone.shape for zone in screening.zones]
        ),
        "kinematic_gaps": _polygons(
            result, "kinematic_gaps", [{"reason": reason} for _ in gaps], gaps
        ),
        "kinematic_sets": table("kinematic_sets", rows),
        "kinematic_wedges": table("kinematic_wedges", pairs),
        "kinematic_cuts": table("kinematic_cuts", cuts),
        "kinematic_summary": table("kinematic_summary", [summary]),
    }


def _least_safe(progress: Progress, slopes: Floats, sets: list[JointSet], rules: Rules) -> Floats:
    """Of the parts of a face that bends, the one that must be cut flattest."""

    def steepest_cut(slope: Floats) -> float:
        cases = cases_of(sets, rules, float(facing(slope)[1]))
        return min((case.limit for case in cases if case.mode in MODES), default=math.inf)

    chosen = min(slopes, key=steepest_cut)
    progress.warn(
        "The face bends, so each part was screened against its own slope; the stereonet, the "
        "shares of joints and any failing dips or angles of cut are those of its least safe part, "
        f"{orientation_text(*map(float, facing(chosen)))}, so give --slope for another."
    )
    return np.asarray(chosen)


def _by_readings(progress: Progress, readings: Layer, rules: Rules, slopes: Floats) -> Row:
    """Each on its own, against any of the slopes, since one in no set is screened nowhere else."""
    readings = readings.take(~np.ma.getmaskarray(readings["set_id"]))
    if not len(readings) or np.isnan(slopes).any():
        return {}
    poles, tests = poles_of(readings)[:, None], {PLANAR: rules.planar, TOPPLING: rules.toppling}
    failing = {mode: test(poles, slopes).any(axis=1) for mode, test in tests.items()}
    loose = (failing[PLANAR] | failing[TOPPLING]) & np.ma.getdata(readings["set_id"] == 0)
    if loose.any():
        numbers = ", ".join(map(str, readings["reading_id"][loose][:10].tolist()))
        progress.warn(
            f"{loose.sum()} of the readings that are in no set can slide or topple ({numbers}), "
            "and the steepest cut does not allow for them; check those joints on site."
        )
    return {f"{mode}_readings": int(flags.sum()) for mode, flags in failing.items()}


def _warn_of_faces(progress: Progress, result: Result, flags: dict[str, Column]) -> None:
    failing = np.ma.filled(flags[PLANAR], False) | np.ma.filled(flags[TOPPLING], False)
    loose = result.facets.take(failing & np.ma.getdata(result.facets["set_id"] == 0))
    if loose:
        largest = loose["facet_id"][np.argsort(-loose["area_m2"])[:5]]
        progress.warn(
            f"{len(loose)} of the faces that are in no set can slide or topple (the largest: "
            f"{', '.join(map(str, largest.tolist()))}), and the steepest cut does not allow for "
            "them; check those joints on site."
        )


def _flagged(facets: Layer, flags: dict[str, Column]) -> Layer:
    """The flags are those of the faces that were measured."""
    columns = Layer.nulls(len(facets), dict.fromkeys(flags, bool)).columns
    for mode, values in flags.items():
        columns[mode][~np.ma.getmaskarray(facets["set_id"])] = values
    return facets.with_columns(columns)


def _stray_share(result: Result, traces: ScreenedTraces) -> float:
    """The share of the trace length that has neither a set nor a plane of its own."""
    lengths = shapely.length(result.frame.to_ground(result["traces"].geometry))
    stray = (traces.set_ids == 0) & np.isnan(traces.poles[:, 0])
    return float(lengths[stray].sum() / lengths[traces.set_ids >= 0].sum()) if stray.any() else 0.0


def _if_known(found: float | None, complete: bool) -> float | None:
    """What was found is a minimum. Finding nothing means 0 only if everything was screened."""
    return found if found or complete else None


def _count(flags: Column) -> float | None:
    known = np.ma.compressed(flags)
    return _if_known(int(known.sum()), 0 < len(known) == len(flags))


def _overall_slope(source: Path, result: Result, dsm: DsmSurface | None) -> Floats:
    if dsm and result.frame.axes is not None:
        return dsm.mean_normal @ result.frame.axes
    if result.frame.face:
        return normal(*result.frame.face)
    if result.area.is_all_cover:
        return np.full(3, np.nan)
    if (search := result.settings.facet_search) and search.mean_plane:
        raise OptionError(
            f"{source} records no slope; give one with --slope (the mean plane of {search.source} "
            f"is {search.mean_plane}, but that is too flat if it takes in a floor or a crest)."
        )
    raise OptionError(f"{source} records no slope; give one with --slope, such as 60/180.")


def _polygons(
    result: Result, name: str, rows: list[Row], ground: list[shapely.MultiPolygon]
) -> Layer:
    shapes, frame = np.array(ground, object), result.frame
    return Layer(table(name, rows).columns, frame.to_map(shapes), "MultiPolygon", frame.crs)
