"""The result's file: describing it, keeping notes in it, analysing it and teaching from it."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
from pathlib import Path

from fracture_mapper.commands.live.draft import NOTES, Answer, Note, with_notes
from fracture_mapper.commands.live.working_copy import WorkingCopy
from fracture_mapper.commands.runner import run
from fracture_mapper.core.errors import InputError, OutputError
from fracture_mapper.core.job import Job
from fracture_mapper.core.layers import Layer
from fracture_mapper.core.publishing import saved_state
from fracture_mapper.geometry.shapes import polygon_parts, united
from fracture_mapper.io.places import cache_folder
from fracture_mapper.operations import OPERATIONS
from fracture_mapper.results.geopackage import edited_layers
from fracture_mapper.results.tables import create_layer, database


def describe(work: WorkingCopy) -> Answer:
    saved = work.saved
    result, settings = saved.result, saved.site.settings
    why = "It was analysed with no image"
    if settings.image and not saved.image:
        why = result.missing("image")
    return {
        "image": saved.image.resolve() if saved.image and work.follower else None,
        "why_no_image": None if saved.image else f"{why}, so Trace and Join draw straight lines.",
        "surface": saved.site.frame.surface,
        "pixel": settings.pixel_units,
        "sensitivity": work.draft.sensitivity,
        "stale": "sets" not in result or bool(edited_layers(result.path)),
    }


def keep(path: Path, notes: list[Note]) -> None:
    """In one short transaction, which QGIS can have the file open for."""
    if not notes:
        return
    if not path.is_file():  # or SQLite would make it
        raise InputError(f"{path} does not exist; put it back, or open another result.")
    try:
        with database(path) as db:
            db.execute("BEGIN IMMEDIATE")
            settings = json.loads(db.execute("SELECT settings FROM summary").fetchall()[0][0])
            for note in notes:
                if note["kind"] == "sensitivity":  # the report gives these, and checks by them
                    settings |= {"sensitivity": note["value"], "trials": note["trials"]}
            lasting = (note for note in notes if note["kind"] != "sensitivity")
            settings[NOTES] = with_notes(settings.get(NOTES, ()), lasting)
            db.execute("UPDATE summary SET settings = ?", (json.dumps(settings, sort_keys=True),))
    except sqlite3.Error as error:
        raise OutputError(
            f"{path} cannot be updated ({error}); close it in other programs and save again."
        ) from error


def save(work: WorkingCopy) -> Answer:
    path = work.opened.result
    before = saved_state(path)

    def finish() -> None:
        work.ask_to_finish()
        if saved_state(path) != before:
            raise OutputError(f"{path.name} was saved again during its analysis; save once more.")

    values = {"lines": path, "output": path, "image": work.opened.image}
    run(OPERATIONS["analyse"], values, True, work.job.progress, finish)
    return {}


def teach(work: WorkingCopy) -> Answer:
    draft, saved = work.draft, work.saved
    if not saved.image:
        raise InputError("A model learns from the image, which this result does not have.")
    if any(draft.unsaved.layers.values()):
        raise InputError("A model learns from the saved traces; save your edits first.")
    checked = united(draft.checked & draft.area.outline)
    if checked.is_empty:
        raise InputError("No ground is marked as checked; mark where every fracture is traced.")
    name = hashlib.sha256(os.fsencode(saved.result.path)).hexdigest()[:16]
    path = cache_folder() / "checked" / f"{name}.gpkg"
    with Job(overwrite=True) as job:
        create_layer(
            job.stage(path), "area", Layer({}, polygon_parts(checked), "Polygon", draft.traces.crs)
        )
    return {"values": {"INPUT": saved.image, "LABELS": saved.result.path, "AREA": path}}
