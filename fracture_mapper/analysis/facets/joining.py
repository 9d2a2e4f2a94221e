"""Exposed faces meet the traces: they join their sets, give them planes, and add further sets."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import shapely

from fracture_mapper.analysis.facets.faces import Faces, mean_pole, whole_rows
from fracture_mapper.analysis.facets.groups import group_faces
from fracture_mapper.analysis.joints.matching import by_planes, match_groups
from fracture_mapper.analysis.joints.mixture import Lines
from fracture_mapper.analysis.joints.reading_groups import Group, nearest
from fracture_mapper.analysis.joints.sets import (
    FACETS,
    POLES,
    POLES_AND_FACETS,
    SAME_SET_DEG,
    SetPlane,
)
from fracture_mapper.analysis.sets.rules import SetRule, Sets
from fracture_mapper.analysis.site import Site
from fracture_mapper.core.arrays import Flags, Floats, Indices, sums
from fracture_mapper.core.errors import listed
from fracture_mapper.core.layers import Layer
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import angle_between

_LEAST_ON_ROCK = 0.25  # of a face's corners, many of which lie on the very edge of the rock
_BENCH_WIDE_M, _BENCH_LONG_M = 2.0, 8.0  # the least that a cut or a berm is


@dataclass(frozen=True, eq=False)
class MeasuredFaces:
    """The faces of a site that are measured."""

    rows: Indices  # of the site's `facets`
    faces: Faces
    groups: list[Group]
    set_ids: Indices

    @classmethod
    def of(cls, progress: Progress, site: Site) -> MeasuredFaces | None:
        if site.facets is None or site.frame.axes is None:
            return None
        whole = whole_rows(site.facets)
        if lacking := int((~whole).sum()):
            progress.warn(
                f"{lacking} of the faces have no plane or no size, and were not used; give a "
                "joint that was missed with --readings."
            )
        rows = np.flatnonzero(whole & _on_rock(site, site.facets))
        faces = Faces.of(site.facets.take(rows), site.frame)
        # Beside traces, a number of sets is that of the traces' own.
        has_traces, search = bool(len(site.traces)), site.settings.facet_search
        count = None if has_traces else SetRule.parse(site.settings.sets).count
        groups = group_faces(faces, count, search.surface_m2 if search else None, has_traces)
        _warn_of_benches(progress, site.facets.take(rows), faces, groups)
        return cls(rows, faces, groups, np.zeros(len(rows), np.intp))

    def take(self, which: Flags) -> MeasuredFaces:
        """Some of the faces, each in the set that it has."""
        return MeasuredFaces(self.rows[which], self.faces.take(which), [], self.set_ids[which])

    def plane(self, group: Group, of_traces: Floats | None = None) -> SetPlane:
        """Of a group, with any poles of the set's traces; each counts as a usual face does."""
        poles, areas = self.faces.poles[group.members], self.faces.areas[group.members]
        if of_traces is None:
            return replace(SetPlane.of_poles(poles, FACETS), pole=group.pole)
        poles = np.vstack([poles, of_traces])
        areas = np.append(areas, np.full(len(of_traces), np.median(areas)))
        return replace(SetPlane.of_poles(poles, POLES_AND_FACETS), pole=mean_pole(poles, areas))


def _warn_of_benches(progress: Progress, rows: Layer, faces: Faces, groups: list[Group]) -> None:
    """No shape tells a smooth cut from a slab, nor a berm from a ledge, so they are kept."""
    is_large = (faces.widths >= _BENCH_WIDE_M) & (faces.extents >= _BENCH_LONG_M)
    doubtful = [
        own
        for group in groups
        if len(own := group.members[is_large[group.members]]) >= len(group.members) / 2
    ]
    if doubtful:
        ids = np.sort(rows["facet_id"][np.concatenate(doubtful)])
        progress.warn(
            f"Some sets rest on faces so large that they may be a cut or a berm (facet_id "
            f"{listed(list(map(str, ids)))}); delete any that is not a joint, and analyse again."
        )


def join_faces(
    progress: Progress,
    site: Site,
    exposed: MeasuredFaces,
    sets: Sets,
    planes: dict[int, SetPlane],
    traces: Lines,
    poles: Floats,
) -> tuple[MeasuredFaces, Sets, dict[int, SetPlane]]:
    """`poles` are those of the traces, or NaN."""
    match = match_groups(progress, site, sets, planes, exposed.groups, traces, "faces")
    ids, planes = np.zeros(len(exposed.rows), np.intp), dict(planes)
    for group, n in match.owners.items():
        own = poles[(sets.ids == n) & (angle_between(poles, group.pole) <= 2 * SAME_SET_DEG)]
        is_shared = n in planes and planes[n].source == POLES and len(own)
        ids[group.members], planes[n] = n, exposed.plane(group, own if is_shared else None)
    # Faces too few to make a set may still be of one that the traces show.
    others = {n: pole for n, pole in match.known.items() if n not in match.owners.values()}
    near = nearest(exposed.faces.poles, ids == 0, list(others.values()))
    for n, members in zip(others, near, strict=True):
        ids[members] = n
    sets = match.sets
    for new, old in _described_before(site, sets, match.owners).items():
        ids[ids == new], planes[old] = old, planes.pop(new)
        sets = _renumbered(sets, new, old)
    return replace(exposed, set_ids=ids), sets, planes


def _described_before(site: Site, sets: Sets, owners: dict[Group, int]) -> dict[int, int]:
    """A set that the user described while only faces showed it may since have gained traces."""
    held = {*site.typed.sets, *site.typed.column("set_id", len(site.traces)).tolist()}
    lost = (site.hidden.keys() & site.typed.sets.keys()) - {*sets.numbers, *sets.hidden}
    poles = {n: np.asarray(site.frame.axes) @ site.hidden[n] for n in lost}
    found = by_planes([group for group, n in owners.items() if n not in held], poles)
    return {owners[group]: n for group, n in found.items()}


def _renumbered(sets: Sets, new: int, old: int) -> Sets:
    return replace(
        sets,
        ids=np.where(sets.ids == new, old, sets.ids),
        ranges={old if n == new else n: text for n, text in sets.ranges.items()},
        broad=tuple(old if n == new else n for n in sets.broad),
    )


def _on_rock(site: Site, facets: Layer) -> Flags:
    """Cover may have been drawn over a face since it was found."""
    if site.area.outline.is_empty:
        return np.ones(len(facets), bool)
    shapely.prepare(site.area.rock)
    corners, face = shapely.get_coordinates(facets.geometry, return_index=True)
    inside = shapely.intersects_xy(site.area.rock, *corners.T)
    return np.asarray(sums(face, inside, facets) >= _LEAST_ON_ROCK * sums(face, None, facets))
