"""A site's exposed faces: reading those of an earlier result, and finding them in its DSM.

They are found once, and then kept for as long as the DSM and the rock stay the same. The layer
`facet_record` has every face that was found, so one that `facets` lacks was deleted by the user.
Its ground then stays free of faces, however often they are sought again.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import shapely
from msgspec.structs import replace as changed

from fracture_mapper.analysis.attributes import numbers
from fracture_mapper.analysis.dsm.surface import DsmSurface
from fracture_mapper.analysis.facets.faces import whole_rows
from fracture_mapper.analysis.site import Site
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.arrays import Floats, Shapes
from fracture_mapper.core.job import Job
from fracture_mapper.core.layers import Layer, plain
from fracture_mapper.geometry.crs import as_crs, reproject
from fracture_mapper.geometry.facets import Facets
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.poles import dip_and_direction
from fracture_mapper.geometry.shapes import parts_within, united
from fracture_mapper.io.face_tags import RecordedFrame, recorded_frame
from fracture_mapper.io.heights import metres_per_height
from fracture_mapper.results.fields import LAYERS, table
from fracture_mapper.results.fields.facets import FACETS
from fracture_mapper.results.fields.schema import types_of
from fracture_mapper.results.result import Result
from fracture_mapper.results.settings import FacetSearch

NONE, AFRESH = "none", "afresh"
_SAME_FACE = 0.5  # of a new face's ground, if so much of it is that of deleted ones


@dataclass(frozen=True, eq=False)
class SiteFaces:
    site: Site  # with its faces
    record: Layer | None = None
    has_all_stored: bool = False  # whether nothing that the earlier layer held is left behind

    def stored_in(self, result: Result, surface: Surface) -> Result:
        """With the layers that go beside `facets`, or with none where there never was a face."""
        layers: dict[str, Layer | Callable[[], Layer]] = dict(result.readers)
        if self.record:
            layers["facet_record"] = self.record
        elif not result.settings.facet_source:
            layers.pop("facets", None)
        recorded = isinstance(surface, DsmSurface) and recorded_frame(surface.heights.path)
        if recorded and result.facets:
            layers["facets_3d"] = _in_the_cloud(result.facets, recorded)
        return Result.of(result.path, result.summary, result.settings, layers)


def stored_facets(earlier: Result | None, site: Site) -> Layer | None:
    """As the user has left them, in the traces' CRS."""
    if not (earlier and site.settings.facet_search) or site.settings.facets == NONE:
        return None
    layer = earlier["facets"] if "facets" in earlier else Layer(kind="Polygon Z")
    columns = Layer.nulls(len(layer), types_of(FACETS)).columns | layer.columns
    return _moved(replace(layer, columns=columns), earlier, site)


def with_facets(
    job: Job, site: Site, earlier: Result | None, surface: Surface, afresh: bool
) -> SiteFaces:
    """The site with the faces that its DSM shows on its rock, less those that were deleted."""
    settings, stored = site.settings, site.facets
    if settings.facet_source:  # they came from no DSM of these traces
        return SiteFaces(site, has_all_stored=stored is not None)
    if not isinstance(surface, DsmSurface) or site.frame.axes is None or settings.facets == NONE:
        return SiteFaces(replace(site, facets=None, settings=changed(settings, facet_search=None)))
    record = None if afresh else _record(earlier, site)
    digest, last = _digest(site), settings.facet_search
    is_whole = earlier and ("facets" in earlier) == ("facet_record" in earlier)
    if last and last.digest == digest and is_whole and not afresh:
        return SiteFaces(site, record, has_all_stored=True)
    from fracture_mapper.surfaces.facets import facets_of_dsm

    found = facets_of_dsm(job, surface.heights, surface.area)
    layer = facets_layer(found, site.frame, recorded_frame(surface.heights.path))
    deleted = record.geometry[np.ma.getdata(record["deleted"])] if record else np.empty(0, object)
    if len(deleted):
        ground = _ground_of(layer)
        lost = shapely.area(parts_within(ground, united(deleted)))
        layer = layer.take(lost <= _SAME_FACE * shapely.area(ground))
    rows = [{"facet_id": n, "deleted": False} for n in plain(layer["facet_id"])]
    rows += [{"deleted": True}] * len(deleted)
    shapes = np.append(shapely.force_2d(layer.geometry), deleted)
    record = Layer(table("facet_record", rows).columns, shapes, "Polygon", layer.crs)
    settings = changed(settings, facet_search=changed(search_of(found), digest=digest))
    is_plain = stored is None or (
        stored.columns.keys() <= types_of(LAYERS["facets"]).keys() and whole_rows(stored).all()
    )
    return SiteFaces(replace(site, facets=layer, settings=settings), record, bool(is_plain))


def facets_layer(found: Facets, frame: Frame, recorded: RecordedFrame | None = None) -> Layer:
    """From faces in the frame's space. Their outlines lie on the map, with height or depth as z."""

    def to_map(points: Floats) -> Floats:
        ground = frame.from_space(points)
        heights = ground[:, 2] / metres_per_height(frame.crs)
        return np.column_stack([frame.points_to_map(ground[:, :2]), heights])

    dip, direction = dip_and_direction(found.poles @ np.asarray(frame.axes))
    centres = recorded.world(to_map(found.centres)) if recorded else to_map(found.centres)
    columns = Layer.nulls(len(found), types_of(FACETS)).columns | {
        "facet_id": np.arange(1, len(found) + 1),
        "dip_deg": dip,
        "dip_direction_deg": direction,
        "area_m2": found.areas,
        "extent_m": found.lengths,
        "misfit_mm": 1000 * found.misfits,
        "plane_error_deg": found.pole_errors,
        **dict(zip("xyz", centres.T, strict=True)),
    }
    outlines = shapely.transform(found.outlines, to_map, include_z=True)
    return Layer(columns, outlines, "Polygon Z", frame.crs)


def search_of(found: Facets) -> FacetSearch:
    return FacetSearch(*plain(np.array([found.surface_area, found.least_width])))


def _record(earlier: Result | None, site: Site) -> Layer | None:
    """With the faces that have gone from `facets` since then marked as deleted."""
    if not (earlier and "facet_record" in earlier):
        return None
    record = _moved(earlier["facet_record"], earlier, site)
    if "facets" not in earlier:  # to remove a whole layer is not to judge its faces
        return record
    is_gone = ~np.isin(numbers(record, "facet_id"), numbers(earlier["facets"], "facet_id"))
    return record.with_columns({"deleted": is_gone})


def _digest(site: Site) -> str:
    """Of all that decides which faces are found, to fewer digits than a file may change."""
    settings, rock = site.settings, site.area.rock
    sizes = (rock.area, rock.length, *rock.bounds, site.frame.unit)
    facts = (settings.dsm_fingerprint, settings.dsm_unit, settings.face, site.frame.surface)
    return hashlib.sha256(repr((facts, [f"{size:.10g}" for size in sizes])).encode()).hexdigest()[
        :16
    ]


def _ground_of(facets: Layer) -> Shapes:
    return np.asarray(shapely.make_valid(shapely.force_2d(facets.geometry)))


def _moved(layer: Layer, earlier: Result, site: Site) -> Layer:
    crs = site.traces.crs
    if layer.crs == crs:
        return layer
    flat = reproject(shapely.force_2d(layer.geometry), layer.crs, crs, earlier.path)
    points = shapely.get_coordinates(layer.geometry, include_z=True)
    points[:, :2] = shapely.get_coordinates(flat)
    points[:, 2] *= metres_per_height(layer.crs) / metres_per_height(crs)
    return replace(layer, geometry=shapely.set_coordinates(layer.geometry.copy(), points), crs=crs)


def _in_the_cloud(facets: Layer, recorded: RecordedFrame) -> Layer:
    columns = {field.name: facets[field.name] for field in LAYERS["facets_3d"]}
    outlines = shapely.transform(facets.geometry, recorded.world, include_z=True)
    return Layer(columns, outlines, facets.kind, as_crs(recorded.world_crs))
