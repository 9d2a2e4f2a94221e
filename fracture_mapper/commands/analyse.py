"""`analyse`: the measurements, sets and network of any lines, as a result GeoPackage."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from msgspec import structs

from fracture_mapper.analysis.dsm.opening import open_surface
from fracture_mapper.analysis.site import Site
from fracture_mapper.analysis.steps import measure_site
from fracture_mapper.commands.site import Options, read_site
from fracture_mapper.commands.site_facets import AFRESH, with_facets
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.io.imagery import open_imagery
from fracture_mapper.results.fields import LAYERS
from fracture_mapper.results.fields.schema import types_of
from fracture_mapper.results.geopackage import layer_digest
from fracture_mapper.results.result import Result, find_result, write_result

_ONLY_STORED = ("format_version", "length_fits", "model", "version", "libraries", "settings")
_SET_HEADLINES = (
    *(
        "set_id",
        "name",
        "count",
        "facet_count",
        "reading_count",
        "length_share",
        "azimuth_deg",
        "pitch_deg",
        "dip_deg",
    ),
    *(
        "dip_direction_deg",
        "spread_deg",
        "mean_length_m",
        "persistence_m",
        "persistence",
        "persistence_source",
        "spacing_m",
        "spacing_source",
        "plane_source",
        "typed_fields",
        "aperture_mm",
        "open_widest_mm",
    ),
)


def analyse(job: Job, lines: Path, output: Path, **given: Any) -> Summary:
    options = Options.of(given)
    digests = _read_from(output, lines, options)
    with ExitStack() as files:
        with job.part(0.0, 0.1):
            site, image, dsm = read_site(job, lines, options)
            site = _with_first_warnings(job, site)
            imagery = files.enter_context(open_imagery(image)) if image else None
        with job.part(0.1, 0.15):
            under = site.frame, site.area, site.shapes
            surface = files.enter_context(open_surface(job, dsm, *under, site.settings))
        searched = 0.45 if dsm else 0.15
        with job.part(0.15, searched):
            earlier = find_result(job, options.settings_from or lines)
            found = with_facets(job, site, earlier, surface, options.facets == AFRESH)
        with job.part(searched, 0.8):
            result = found.stored_in(measure_site(job, found.site, surface, imagery), surface)
    with job.part(0.8, 1.0):
        superseded = _superseded(job, output, digests) if site.earlier else []
        if not found.has_all_stored:
            superseded = [name for name in superseded if name != "facets"]
        if not _has_every_typed_set(site, result):
            superseded = [name for name in superseded if name != "sets"]
            if "sets" in job.handwork:  # nor is the new table a revision of the old
                job.handwork["sets"] += 1
        unsaved = ["traces"] if options.settings_from else []  # as QGIS may hold them
        write_result(job, output, result, superseded, unsaved)
    return reported(result)


def _has_every_typed_set(site: Site, result: Result) -> bool:
    return site.typed.sets.keys() <= set(result["sets"]["set_id"].tolist())


def _with_first_warnings(job: Job, site: Site) -> Site:
    """What was assumed or left out when the lines were first read stays true of the result."""
    if site.earlier or not len(site.traces):
        return site
    return replace(site, settings=structs.replace(site.settings, warnings=tuple(job.warnings)))


def _read_from(output: Path, lines: Path, options: Options) -> dict[str, str | None]:
    """The digests of the output's own layers that this run will carry forward."""
    home = options.settings_from or lines
    sources = {
        "traces": lines if options.layer in (None, "traces") else None,
        "area": None if options.area or options.image else home,
        "sets": home if options.layer in (None, "traces") else None,
        "cover": home,
        "facets": home,
        "broken_zones": home,
        "readings": None if options.readings else home,
        "domains": None if options.domains else home,
    }
    return {
        name: layer_digest(output, name)
        for name, source in sources.items()
        if source and output.exists() and output.samefile(source)
    }


def _superseded(job: Job, output: Path, digests: Mapping[str, str | None]) -> list[str]:
    """Those that nothing is lost from: not saved again meanwhile, and with nothing left behind."""
    same = [name for name, old in digests.items() if old and old == layer_digest(output, name)]
    stored = find_result(job, output) if same else None
    return [name for name in same if stored and name in stored and _is_carried(stored, name)]


def _is_carried(stored: Result, name: str) -> bool:
    if name in ("area", "sets"):
        return stored[name].columns.keys() <= types_of(LAYERS[name]).keys()
    if name in ("readings", "domains"):  # in our form, and not the user's own that it was made from
        return LAYERS[name][0].name in stored[name].columns
    layer = stored[name]  # a layer of the user's own may have the name, and hold something else
    polygons = layer.kind and not np.isin(shapely.get_dimensions(layer.geometry), (0, 1)).any()
    return name in ("traces", "facets") or bool(polygons)


def reported(result: Result) -> Summary:
    """The summary, with the sets in brief. The runner adds the warnings."""
    hidden = (*_ONLY_STORED, "warnings")
    brief = [{name: row[name] for name in _SET_HEADLINES} for row in result["sets"].rows()]
    told = {name: v for name, v in result.summary.items() if name not in hidden} | {"sets": brief}
    return told | {"domain_count": len(result["domains"]) if "domains" in result else None}
