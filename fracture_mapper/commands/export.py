"""`export`: a result's layers in the formats of spreadsheets, CAD, FracPaQ and Dips."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from fracture_mapper.analysis.rock_mass.dfn import dfn_inputs
from fracture_mapper.commands.refresh import fresh_result, no_traces
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.core.layers import Layer
from fracture_mapper.io.vectors import layer_kinds, read_layer
from fracture_mapper.reports.exports import (
    FACES,
    OUTLINED,
    within_area,
    write_dips,
    write_dxf,
    write_fracpaq,
    write_layer,
)
from fracture_mapper.results.fields import RESULT_LAYERS
from fracture_mapper.results.geopackage import edited_layers
from fracture_mapper.results.result import Result, find_result

_BY_ENDING = {".csv": "csv", ".dxf": "dxf", ".txt": "fracpaq"}
_ENDINGS = {
    "csv": [".csv", ".txt"],
    "dips": [".csv", ".txt"],
    "dfn": [".csv"],
    "dxf": [".dxf"],
    "fracpaq": [".txt"],
}


def export(job: Job, result: Path, output: Path, *, format: str, layer: str | None) -> Summary:
    format = _BY_ENDING[output.suffix.lower()] if format == "auto" else format
    if output.suffix.lower() not in (endings := _ENDINGS[format]):
        raise OptionError(f"{output} has the wrong ending for {format}; end it with {endings[0]}.")
    if format == "dfn" and layer not in (None, "sets"):
        raise OptionError("--format dfn describes the sets of the whole site; leave --layer out.")
    if layer and layer not in RESULT_LAYERS:
        if format != "csv":
            raise OptionError(
                f"--layer {layer!r} is not one of a result's own, so it can only be written as "
                "CSV; end the output with .csv."
            )
        count = write_layer(job, job.stage(output), _other_layer(job, result, layer))
        return {"format": format, "layer": layer, "row_count": count}
    with job.part(0.0, 0.5):
        source = fresh_result(job, result, output)
    if format == "dfn":
        count = write_layer(job, job.stage(output), dfn_inputs(source))
        return {"format": format, "layer": "sets", "row_count": count}
    if source.has_only_facets and format == "fracpaq":
        raise no_traces(result, "give to FracPaQ")
    name, *others = [layer] if layer else _usual_layers(source, format)
    if name not in source:
        raise _no_layer(result, name, source.names)
    outlines = format == "dxf" and name in OUTLINED
    if (
        format in ("dxf", "fracpaq")
        and not outlines
        and "LineString" not in (source[name].kind or "")
    ):
        raise OptionError(f"{name} in {result} holds no lines; export that layer as CSV.")
    with job.part(0.5, 1.0):
        if format == "csv":
            count = write_layer(job, job.stage(output), within_area(job, source, name))
        elif format == "dips":
            count = write_dips(job, job.stage(output), result, source, layer)
        elif format == "dxf":
            count = write_dxf(job, job.stage(output), source, [name, *others])
        else:
            count = write_fracpaq(job, job.stage(output), source, within_area(job, source, name))
    return {"format": format, "layer": name, "row_count": count}


def _usual_layers(result: Result, format: str) -> list[str]:
    """A drawing takes the traces and the faces together, in three dimensions if it can."""
    if format != "dxf":
        return ["facets" if result.has_only_facets else "traces"]
    faces = [name for name in FACES if name in result.names and result[name]][:1]
    if result.has_only_facets:
        return faces or ["facets"]
    return ["traces_3d" if "traces_3d" in result else "traces", *faces]


def _other_layer(job: Job, path: Path, name: str) -> Layer:
    """A layer that analysis does not make, such as a grid, as it is stored."""
    names = layer_kinds(path)
    if name not in names:
        raise _no_layer(path, name, names)
    if find_result(job, path) and edited_layers(path):
        job.warn(
            f"{path.name} was edited after its analysis, so {name} may describe the old traces; "
            "run analyse, and then the command that made that layer."
        )
    return read_layer(path, name)


def _no_layer(path: Path, name: str, names: Iterable[str]) -> InputError:
    return InputError(f"{path} has no layer {name!r}; choose one of {', '.join(names)}.")
