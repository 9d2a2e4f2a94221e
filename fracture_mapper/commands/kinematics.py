"""`kinematics`: a result, with its screening for sliding and toppling added."""

from __future__ import annotations

import math
import re
from contextlib import ExitStack
from pathlib import Path

from fracture_mapper.analysis.kinematics.joints import JointSet, variance_of
from fracture_mapper.analysis.kinematics.layers import mapped_sets, screen
from fracture_mapper.analysis.kinematics.rules import Rules
from fracture_mapper.analysis.rock_mass.observed import STEEPEST_SLOPE_DEG
from fracture_mapper.commands.refresh import fresh_result, surface_of
from fracture_mapper.commands.runner import call
from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.core.layers import Layer
from fracture_mapper.geometry.poles import normal, orientation_text, parse_orientation
from fracture_mapper.io.face_tags import recorded_frame
from fracture_mapper.io.fingerprints import fingerprint
from fracture_mapper.operations import OPERATIONS
from fracture_mapper.results.fields import RESULT_LAYERS
from fracture_mapper.results.geopackage import edited_layers, write_layers
from fracture_mapper.results.kinematic_styles import style_screening
from fracture_mapper.results.result import Result, find_result, write_result
from fracture_mapper.results.settings import FILES

_SAME_SIDE = math.cos(math.radians(45))


def kinematics(
    job: Job,
    source: Path,
    output: Path,
    *,
    slope: str | None,
    friction: float,
    joints: str | None,
    scatter: float | None,
    lateral_limit: float,
    slope_window: float | None,
    report: Path | None,
) -> Summary:
    given = _given_slope(slope) if slope else None
    measured = [
        JointSet(
            None,
            f"M{n}",
            *parse_orientation(text, "--joints", 90),
            variance_of(scatter),
            is_assumed=True,
        )
        for n, text in enumerate(re.findall(r"(?:\s*/\s*|[^,;\s])+", joints or ""), 1)
    ]
    with job.part(0.0, 0.3):
        if output.exists() and output.samefile(source) and _is_stale(job, source):
            call(OPERATIONS["analyse"], job, {"lines": source, "output": output})
        result = fresh_result(job, source, output)
    if given is None and "slope" in result.settings.observed:
        given = _given_slope(str(result.settings.observed["slope"]))
    outside_known = _outside_is_known(job, source, result, given)
    sets = mapped_sets(job, source, result, bool(measured), scatter) + measured
    # A given slope needs no DSM, so one that has been moved away costs only the map.
    mappable = result.frame.axes is not None and (given is None or result.file("dsm"))
    with ExitStack() as files:
        with job.part(0.3, 0.5):
            opened = mappable and outside_known
            surface = files.enter_context(surface_of(job, result)) if opened else None
        with job.part(0.5, 0.8):
            rules = Rules(friction, lateral_limit)
            layers = screen(job, source, result, surface, sets, rules, given, slope_window)
    with job.part(0.8, 0.9):
        _write(job, output, result, layers)
    if report:
        with job.part(0.9, 1.0):
            call(OPERATIONS["report"], job, {"result": output, "output": report})
    tables = {name: layers[f"kinematic_{name}"].rows() for name in ("sets", "wedges")}
    return {**layers["kinematic_summary"].rows()[0], **tables}


def _given_slope(text: str) -> Floats:
    dip, direction = parse_orientation(text, "--slope", STEEPEST_SLOPE_DEG)
    # A level slope's normal would not keep the direction that its cuts are to have.
    return normal(max(dip, 1e-9), direction)


def _outside_is_known(job: Job, source: Path, result: Result, given: Floats | None) -> bool:
    """Where face-ortho had to guess a wall's outside, only a given slope can settle it.

    The joints' planes are true either way.
    """
    face = result.frame.face
    frames = (recorded_frame(path) for name in FILES if face and (path := result.file(name)))
    guessed = (f.face for f in frames if f and f.face and f.outside_guessed)
    guesses = [parse_orientation(text, "--face") for text in guessed]
    if face is None or face not in guesses:
        return True
    if given is None:
        raise OptionError(
            f"The outside of the wall in {source.name} was a guess, so it cannot be screened as it "
            f"stands; give --slope {orientation_text(*face)} or --slope "
            f"{orientation_text(180 - face[0], face[1] + 180)}, whichever way it looks."
        )
    if not (agrees := bool(given @ normal(*face) > _SAME_SIDE)):
        job.warn(
            f"The outside of the wall in {source.name} was a guess that --slope does not bear out, "
            "so failure is not mapped on it; for that, run face-ortho again with --face."
        )
    return agrees


def _is_stale(job: Job, source: Path) -> bool:
    result = find_result(job, source)
    return result is None or "sets" not in result or bool(edited_layers(source))


def _write(job: Job, output: Path, result: Result, added: dict[str, Layer]) -> None:
    """Add layers to the result if it is the output, or else to a copy of it."""
    if result.path == job.path_to_read(output):
        write_layers(job, output, added, supersedes=("traces", "facets"))
    else:
        copied = {name: result[name] for name in RESULT_LAYERS if name in result}
        settings = result.settings
        for name in FILES:
            if found := result.file(name):
                settings = settings.with_raster(name, found, job.once(fingerprint, found))
        write_result(job, output, Result.of(output, result.summary, settings, copied | added))
    style_screening(job.path_to_read(output), "facets" in added)
