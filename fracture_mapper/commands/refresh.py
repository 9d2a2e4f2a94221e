"""A fresh result is one whose numbers belong to its traces, area and cover as they are now.

The products start from one. Edited results and plain lines are analysed afresh into a scratch
file, so that no product ever shows a number left over from before an edit.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from fracture_mapper.analysis.sampling.exposure import Exposure
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.commands.runner import call
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.job import Job
from fracture_mapper.operations import OPERATIONS
from fracture_mapper.results.geopackage import edited_layers
from fracture_mapper.results.result import Result, find_result, read_result

_NEEDED = ("traces", "area", "sets", "nodes", "branches")


def fresh_result(job: Job, path: Path, output: Path, **options: Any) -> Result:
    """The result in `path` if it is up to date and no option of `analyse` overrides it."""
    given = {name: value for name, value in options.items() if value is not None}
    earlier = given.get("settings_from")
    if earlier and job.path_to_read(earlier).samefile(job.path_to_read(path)):
        del given["settings_from"]
    stored = find_result(job, path)
    edited = stored and "sets" in stored and edited_layers(stored.path)
    if stored and not (edited or given) and all(name in stored for name in _NEEDED):
        for warning in stored.area.warnings(stored["traces"].geometry):
            job.warn(warning)
        return stored
    fresh = job.scratch(output) / "intermediate-fresh.gpkg"
    call(OPERATIONS["analyse"], job, {**given, "lines": path, "output": fresh})
    if edited:  # only now, since it is not one of the fresh result's own warnings
        job.warn(
            f"{path.name} was edited or repacked after its analysis, so everything was measured "
            "afresh; run analyse to bring its own layers up to date."
        )
    return read_result(job, fresh)


def no_traces(path: Path, purpose: str) -> InputError:
    return InputError(
        f"{path} holds exposed faces but no traces to {purpose}; give it to report, kinematics or "
        "export, or else map an orthophoto with its DSM to have both."
    )


def surface_of(job: Job, result: Result) -> AbstractContextManager[Surface]:
    """The surface that a result was measured on."""
    settings, dsm = result.settings, result.file("dsm")
    if not settings.dsm:
        return nullcontext(Surface(result.frame))
    if not dsm:
        raise InputError(
            f"{result.missing('dsm')}, and {result.path.name} was measured on it; put it back, "
            "or run analyse with --dsm."
        )
    from fracture_mapper.analysis.dsm.opening import open_surface

    return open_surface(job, dsm, result.frame, result.area, result.shapes, settings)


@contextmanager
def open_exposure(
    job: Job, path: Path, output: Path, options: dict[str, Any]
) -> Iterator[tuple[Result, Exposure]]:
    """The fresh result in `path`, which must have an area. It takes half the progress bar."""
    with ExitStack() as files:
        with job.part(0.0, 0.4):
            result = fresh_result(job, path, output, **options)
        if result.has_only_facets:
            raise no_traces(path, "sample")
        if result.area.outline.is_empty:
            raise InputError(f"{path} has no mapped area to sample; give one with --area.")
        with job.part(0.4, 0.5):
            exposure = Exposure.of(result, files.enter_context(surface_of(job, result)))
        if not result.frame.scaled:
            job.warn(
                f"{path.name} has no scale, so sizes are taken in its own units and metric "
                "values are NULL; give --pixel-size."
            )
        yield result, exposure
