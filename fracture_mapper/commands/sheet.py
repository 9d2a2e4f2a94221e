"""`sheet`: all that goes on a result's drawing. QGIS lays it out, and writes the PDF."""

from __future__ import annotations

from datetime import date
from pathlib import Path

import shapely

from fracture_mapper import __version__
from fracture_mapper.commands.refresh import fresh_result, no_traces
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.geometry.crs import as_crs, reproject
from fracture_mapper.io.rasters import read_grid
from fracture_mapper.operations.sheet import COPY_SUFFIX
from fracture_mapper.reports.sheet import contents, facts
from fracture_mapper.reports.sheet_view import SheetView
from fracture_mapper.results.result import Result, write_result

_ON_THE_MAP = {  # from the top down
    "traces": "Traces",
    "readings": "Compass reading",
    "domains": "Domain",
    "facets": "Exposed face, by set",
    "broken_zones": "Broken zone",
    "cover": "Cover",
    "area": "Mapped rock",
}


def sheet(
    job: Job,
    result: Path,
    output: Path,
    *,
    paper: str,
    title: str | None,
    subtitle: str | None,
    author: str | None,
    image: Path | None,
    hidden: str | None,
) -> Summary:
    with job.part(0.0, 0.5):
        source, shown = fresh_result(job, result, output), result
    if source.has_only_facets:
        raise no_traces(result, "draw")
    view = SheetView.of(source, paper)
    if not view:
        raise InputError(
            f"{result} has neither traces nor an area to draw; analyse it with --area."
        )
    if source.path != result:  # its own layers would not agree with the table
        shown = output.with_suffix(COPY_SUFFIX)
        job.adopt(shown)
        with job.part(0.5, 0.6):
            write_result(job, shown, source)
        job.warn(f"The sheet's map shows {shown.name}, which was measured afresh; keep that file.")
    job.progress(0.6, "Drawing the sheet")
    image = _image(job, source, view, image)
    shapes = {name: source[name].geometry for name in _ON_THE_MAP if name in source}
    draft = {
        "result": str(shown),
        "image": image and str(image.resolve()),
        "layers": [
            {"table": name, "label": _ON_THE_MAP[name], "in_legend": any(some)}
            for name, some in shapes.items()
        ],
        "paper": paper,
        "title": title or result.stem,
        "subtitle": subtitle or "",
        "author": author or "",
        "date": date.today().isoformat(),
        "source": ", ".join(path.name for path in (result, image) if path),
        "program": f"Fracture Mapper {__version__}",
        **facts(source, view),
        **contents(source, view, [int(set_id) for set_id in (hidden or "").split()]),
        "map": view.draft(),
    }
    return {"scale": view.scale, "draft": draft}


def _image(job: Job, result: Result, view: SheetView, given: Path | None) -> Path | None:
    if not given:
        if result.settings.image and not result.file("image"):
            job.warn(
                f"{result.missing('image')}, so the map shows the traces alone; say where the "
                "image is with --image."
            )
        return result.file("image")
    if doubt := result.doubt("image", given):
        job.warn(doubt)
    grid, site = read_grid(given), shapely.multipoints(view.points).convex_hull
    if not reproject(grid.outline, as_crs(grid.crs), view.frame.crs, given).intersects(site):
        raise InputError(f"{given} does not overlap the traces; give the image that was mapped.")
    return given
