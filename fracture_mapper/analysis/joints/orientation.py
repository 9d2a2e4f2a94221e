"""The joints behind the traces: their sets and, where a DSM's relief fixes them, their planes.

`set_id` has one meaning, the trace's row in `sets`. With a DSM the automatic sets are found from
poles, so two sets that look alike in the image are told apart by their dips.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fracture_mapper.analysis.attributes import set_field
from fracture_mapper.analysis.dsm.surface import DsmSurface
from fracture_mapper.analysis.facets.joining import MeasuredFaces, join_faces
from fracture_mapper.analysis.joints.mixture import Lines
from fracture_mapper.analysis.joints.planes import TracePlanes, fit_planes
from fracture_mapper.analysis.joints.readings import join_readings, readings_layer
from fracture_mapper.analysis.joints.sets import DIRECTIONS, SetPlane, find_joint_sets, plane_of_set
from fracture_mapper.analysis.joints.typed_planes import (
    check_against_traces,
    typed_poles,
    with_typed_planes,
    with_typed_poles,
)
from fracture_mapper.analysis.measures import Measured
from fracture_mapper.analysis.network.topology import Network
from fracture_mapper.analysis.rock_mass.blocks import block_volume_of
from fracture_mapper.analysis.sampling.crossings import terzaghi
from fracture_mapper.analysis.sets.held import hold_sets, warn_of_lost_sets
from fracture_mapper.analysis.sets.rules import SetRule, Sets, own_sets
from fracture_mapper.analysis.site import Site
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.arrays import Column, Floats
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import dip_and_direction, lines_on_face

_ISOTROPIC_P32 = 4 / math.pi  # for each unit of P21


@dataclass(frozen=True, eq=False)
class JointPlane:
    """A set's mean plane."""

    pole: Floats  # in ground axes
    fields: Row  # of `sets`
    p32_per_p21: float


@dataclass(frozen=True, eq=False)
class Joints:
    sets: Sets
    columns: dict[str, Column]  # of `traces`
    planes: dict[int, JointPlane] = field(default_factory=dict)  # of the sets that have one
    plane_count: int | None = None  # of the traces that have one; None where none can
    dips: dict[int, Row] = field(default_factory=dict)  # of typed planes that cannot be placed
    readings: Layer | None = None  # each with its set
    exposed: MeasuredFaces | None = None


def find_joints(
    progress: Progress, site: Site, surface: Surface, network: Network, measured: Measured
) -> Joints:
    sets, frame, seen = _sets_in_image(progress, site, measured), site.frame, measured.seen
    count, exposed = None, MeasuredFaces.of(progress, site)
    if isinstance(surface, DsmSurface):
        fitted = _fitted(progress, site, surface, network, len(seen))
        count, columns = int(np.isfinite(fitted.pole[:, 0]).sum()), fitted.columns(frame.axes)
        poles = typed_poles(progress, site.typed, columns, len(seen))
        if frame.axes is not None:
            fitted = replace(
                fitted, pole=np.where(np.isnan(poles), fitted.pole, poles @ frame.axes.T)
            )
        shown = list(map(exposed.plane, exposed.groups)) if exposed else []
        sets, planes = _from_relief(progress, site, fitted, sets, seen, shown)
        lines, own = Lines(fitted.line, fitted.face), fitted.pole
    else:
        columns = lines_on_face(frame.directions(measured.angles), frame.face) if frame.face else {}
        poles = typed_poles(progress, site.typed, columns, len(seen))
        sets, planes = hold_sets(progress, site, sets, seen)[0], {}
        flat = np.pad(frame.directions(measured.angles), ((0, 0), (0, 1)))
        lines = Lines(flat, np.broadcast_to([0.0, 0.0, 1.0], flat.shape))
        own = np.full_like(flat, np.nan)
    # On a face of unknown bearing, fitted planes have no dips and typed ones no place on the face.
    placed, axes = ({}, np.eye(3)) if frame.axes is None else (planes, frame.axes)
    placed = with_typed_poles(progress, site.typed, sets, placed, poles @ axes.T)
    if exposed and exposed.faces:
        exposed, sets, placed = join_faces(progress, site, exposed, sets, placed, lines, own)
    joined = join_readings(progress, site, sets, placed, lines)
    sets = joined.sets
    warn_of_lost_sets(progress, site, sets, seen)
    typed = with_typed_planes(progress, site.typed, sets, joined.planes, axes)
    if frame.axes is None:
        described = {n: _described(surface, plane) for n, plane in planes.items()}
        dips = {n: _dips(plane, axes) for n, plane in typed.items()}
        dips |= {n: dips[n] | {"plane_source": typed[n].source} for n in sets.hidden}
    else:
        described, dips = {n: _described(surface, plane) for n, plane in typed.items()}, {}
        planes = typed
        check_against_traces(progress, sets, planes, lines.lines)
    if solved := [sets.name(n) for n, plane in planes.items() if plane.source == DIRECTIONS]:
        progress.warn(
            f"The plane of {', '.join(solved)} comes from trace directions on different parts "
            "of the face; check on the map that those traces are of one set."
        )
    if frame.sweep and (flat_only := [sets.name(n) for n in sets.numbers if n not in planes]):
        progress.warn(
            f"{', '.join(flat_only)} has no plane, and only its direction on the unrolled image, "
            "where one set takes several; check whether it is part of another set."
        )
    readings = None if site.readings is None else readings_layer(site.readings, joined.set_ids)
    return Joints(sets, columns | _set_ids(sets, seen), described, count, dips, readings, exposed)


def volume_fields(progress: Progress, joints: Joints, sets: list[Row]) -> Row:
    """The summary's measures of volume, from the rows of `sets`. They need some set's plane."""
    fields: Row = {"plane_count": joints.plane_count}
    if joints.planes and all("spacing_m" in row for row in sets if row["set_id"]):  # with a scale
        spacings = {r["set_id"]: r["spacing_m"] for r in sets if r["set_id"] in joints.planes}
        spacings = {n: spacing for n, spacing in spacings.items() if spacing > 0}
        poles, traced = (
            {n: joints.planes[n].pole for n in spacings},
            [r for r in sets if r["count"]],
        )
        fields["jv"] = sum(1 / spacing for spacing in spacings.values()) or math.nan
        fields["block_volume_m3"] = block_volume_of(sets, poles)
        fields["p32"] = sum(row.get("p32", _ISOTROPIC_P32 * row["p21"]) for row in traced) or None
        partial = (row for row in sets if row["set_id"] and row["set_id"] not in spacings)
        if names := ", ".join(row["name"] for row in partial):
            progress.warn(
                f"There is no true spacing for {names}, so Jv leaves that out and is a lower bound."
            )
    return fields


def _set_ids(sets: Sets, lengths: Floats) -> dict[str, Column]:
    return {"set_id": np.ma.array(sets.ids, mask=np.isnan(lengths))}


def _sets_in_image(progress: Progress, site: Site, measured: Measured) -> Sets:
    if name := set_field(site):
        return own_sets(name, site.traces[name], measured.seen)
    rule = SetRule.parse(site.settings.sets)
    sets = rule.apply(measured.angles, measured.seen, measured.bends)
    if rule.count and sets.ids.max(initial=0) < rule.count:
        progress.warn(f"The traces have too few different directions to make {rule.count} sets.")
    return sets


def _fitted(
    progress: Progress, site: Site, dsm: DsmSurface, network: Network, count: int
) -> TracePlanes:
    pixel = site.pixel * site.settings.working_pixel
    fitted = fit_planes(progress, dsm, network.lines, network.trace, count, pixel)
    if len(network.lines) and np.isnan(fitted.pole).all():
        progress.warn(
            f"No trace crosses enough relief in {dsm.heights.path.name} to fix its plane, so the "
            "traces have a trend and plunge but no dip."
        )
    if dsm.frame.axes is None:
        progress.warn(
            "The way that the face looks is not known, so dips are NULL and no exposed faces "
            "are sought; give --face."
        )
    return fitted


def _from_relief(
    progress: Progress,
    site: Site,
    fitted: TracePlanes,
    sets: Sets,
    lengths: Floats,
    exposed: list[SetPlane],
) -> tuple[Sets, dict[int, SetPlane]]:
    """Sets that the user defined are kept; clustered ones are found afresh."""
    rule = SetRule.parse(site.settings.sets)
    found: list[SetPlane | None] = []
    if not (rule.ranges or site.settings.set_field):
        sets, found = _sets_of_poles(progress, fitted, sets, lengths, rule.count, exposed)
    held, origins = hold_sets(progress, site, sets, lengths)
    planes = {}
    for set_id in held.numbers:
        members, origin = held.ids == set_id, origins.get(set_id) if found else None
        plane = found[origin - 1] if origin else None
        if not (origin and np.array_equal(members, sets.ids == origin)):
            # Moving a trace does not settle a pairing of directions that was in doubt.
            plane = plane_of_set(fitted, np.flatnonzero(members), bool(plane) or not origin)
        if plane:
            planes[set_id] = plane
    return held, planes


def _sets_of_poles(
    progress: Progress,
    planes: TracePlanes,
    in_image: Sets,
    lengths: Floats,
    most: int | None,
    exposed: list[SetPlane],
) -> tuple[Sets, list[SetPlane | None]]:
    joints, ambiguous = find_joint_sets(planes, in_image.ids, exposed)
    if ambiguous:
        progress.warn(
            "Trace directions on different parts of the face can be paired into planes in more "
            "than one way, so those sets have no dip; mark which traces belong together in a "
            "field, and give it as --set-field."
        )
    joints = sorted(joints, key=lambda joint: -np.nansum(lengths[joint.members]))[:most]
    ids = np.zeros(len(lengths), np.intp)
    for number, joint in enumerate(joints, 1):
        ids[joint.members] = number
    # Where no plane has changed the sets of the image, their doubts stand.
    found = in_image if np.array_equal(ids, in_image.ids) else Sets(ids)
    if found.tested:
        chances = {n: p for n, p in found.chances.items() if not joints[n - 1].plane}
        found = replace(found, chances=chances)
    return found, [joint.plane for joint in joints]


def _described(surface: Surface, plane: SetPlane) -> JointPlane:
    fields = {"plane_source": plane.source, **_dips(plane, surface.frame.axes)}
    return JointPlane(plane.pole, fields, float(terzaghi(surface.mean_sine(plane.pole))))


def _dips(plane: SetPlane, axes: Floats | None) -> Row:
    fields: Row = {
        "pole_count": plane.pole_count,
        "fisher_k": plane.k,
        "alpha95_deg": plane.alpha95,
    }
    if axes is not None:
        fields["dip_deg"], fields["dip_direction_deg"] = dip_and_direction(plane.pole @ axes)
    return fields
