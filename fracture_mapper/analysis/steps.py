"""The analysis from end to end: a site goes in, and a result comes out. No file is touched."""

from __future__ import annotations

import dataclasses
import math

import numpy as np
from msgspec.structs import replace

from fracture_mapper.analysis.aperture.columns import measure_openings
from fracture_mapper.analysis.attributes import with_own_fields
from fracture_mapper.analysis.domains import WholeSite, domain_layers
from fracture_mapper.analysis.facets import measures as faces
from fracture_mapper.analysis.joints.orientation import find_joints, volume_fields
from fracture_mapper.analysis.measures import measure_traces
from fracture_mapper.analysis.network.fractures import Fractures
from fracture_mapper.analysis.network.layers import network_layers, network_of
from fracture_mapper.analysis.network.near_misses import find_near_misses
from fracture_mapper.analysis.sampling.exposure import Exposure
from fracture_mapper.analysis.sets.statistics import count_sets, describe_network, describe_sets
from fracture_mapper.analysis.site import Site
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.progress import Progress
from fracture_mapper.io.imagery import Imagery
from fracture_mapper.results.area import HULL
from fracture_mapper.results.fields import table
from fracture_mapper.results.result import Result
from fracture_mapper.results.typed import COPIED_OF_SETS, stamped


def measure_site(
    progress: Progress, site: Site, surface: Surface, imagery: Imagery | None = None
) -> Result:
    """Everything that `analyse` stores. Apertures need the imagery."""
    for warning in site.warnings():
        progress.warn(warning)
    fractures = Fractures.of(progress, site, surface)
    whole = fractures.site
    with progress.part(0.0, 0.3):
        network = network_of(progress, whole)
        misses = find_near_misses(network)  # now, while little else is held
    with progress.part(0.3, 0.35):
        measured = measure_traces(progress, network, len(whole.traces), surface)
    with progress.part(0.35, 0.7):
        openings = measure_openings(progress, whole, surface, imagery, network, measured)
    with progress.part(0.7, 0.8):
        joints = find_joints(progress, whole, surface, network, measured)
    columns = whole.typed.over(measured.columns | openings | joints.columns)
    rows, settings = with_own_fields(progress, site, fractures.by_row(columns))
    traces = fractures.leading(rows).with_columns(columns)
    exposure = Exposure.of_network(surface, site.area, network, traces, measured.pieces)
    by_set, facets = faces.joints_by_set(joints.exposed), {}
    if joints.exposed and site.facets is not None:
        facets["facets"] = faces.facets_layer(site.facets, joints.exposed, by_set)
        exposure = dataclasses.replace(exposure, facets=facets["facets"])
    with progress.part(0.8, 0.9):
        sets = describe_sets(
            progress, exposure, network, traces, measured.seen, joints, settings.trials
        )
        sets = [faces.with_faces(row, joints.exposed, by_set) for row in sets]
        sets = [row | site.typed.of_set(row["set_id"]) for row in sets]
        marks = {n: site.typed.sets.get(row["set_id"], {}) for n, row in enumerate(sets)}
    with progress.part(0.9, 0.92):
        parts = network.branch_batches()
        branches = np.concatenate([surface.lengths(part.lines()) for part in parts])
        of_network = describe_network(exposure, network, traces, measured.seen, branches)
        layers = {
            "traces": rows,
            "sets": stamped(table("sets", sets), COPIED_OF_SETS, marks),
            **network_layers(progress, site.frame, network, misses, traces, branches),
            **site.area.layers(site.frame.crs, exposure.rock_m2),
            **surface.layers(rows),
            **facets,
        }
    summary = {
        "surface": site.frame.surface,
        **exposure.summary_fields(),
        **of_network,
        **surface.summary_fields(),
        **faces.summary_fields(joints.exposed, settings.facet_search),
        **volume_fields(progress, joints, sets),
        **count_sets(progress, joints.sets, sets),
        "reading_count": None if joints.readings is None else len(joints.readings),
        "near_miss_count": len(layers["near_misses"]),
        "snap_m": network.tolerance * site.frame.metre,
        "pixel_size_m": (site.pixel or math.nan) * site.frame.metre,
    }
    if joints.readings is not None:
        layers["readings"] = joints.readings
    if site.domains is not None:
        by_id = {row["set_id"]: row for row in layers["sets"].rows()}
        (plain,) = table("summary", [summary]).rows()
        measures = WholeSite(
            site, exposure, network, traces, by_id, plain, joints.readings, joints.exposed
        )
        with progress.part(0.92, 1.0):
            layers |= domain_layers(progress, site.domains, measures)
    summary["warnings"] = "\n".join(progress.warnings) or None
    hull = site.area.outline.area if site.area.source == HULL else None
    return Result.of(site.path, summary, replace(settings, hull_units=hull), layers)
