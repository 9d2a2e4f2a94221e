"""Runs a declared operation: fills in defaults, checks the values and calls its function."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fracture_mapper.commands.checks import (
    also_read,
    check_distinct,
    check_files,
    checked,
    paths_of,
)
from fracture_mapper.core.errors import DeviceError, InputError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.core.progress import ProgressListener
from fracture_mapper.operations.schema import INPUT_KINDS, OUTPUT_KINDS, Kind, Operation

_TORCH_EXTRA = ("torch", "torchvision", "timm", "safetensors", "segmentation_models_pytorch")
# What to do about each library that a working engine may lack.
_REMEDIES = {
    **dict.fromkeys(
        _TORCH_EXTRA,
        "install the engine again with GPU and training support (pip: the torch extra)",
    ),
    "pycolmap": "install the engine again with support for photos (pip: the photos extra)",
    "pye57": "install the engine again (pip: add pye57), or export the scan as LAZ",
}


def run(
    operation: Operation,
    given: Mapping[str, Any],
    overwrite: bool = False,
    on_progress: ProgressListener | None = None,
    before_publish: Callable[[], None] | None = None,
    only_named: bool = False,
) -> Summary:
    """Do a whole operation. Its outputs appear together when it succeeds, or not at all.

    `only_named` keeps `overwrite` to the outputs in `given`, and from files that go beside them.
    """
    try:
        return _run(operation, given, overwrite, on_progress, before_publish, only_named)
    except MemoryError as error:
        raise InputError(
            f"{operation.name} ran out of memory; close other programs, or work on a smaller part."
        ) from error
    except OSError as error:
        if not error.filename:
            raise
        raise InputError(
            f"{error.filename} cannot be used ({error.strerror}); check its name and permissions."
        ) from error


def _run(
    operation: Operation,
    given: Mapping[str, Any],
    overwrite: bool,
    on_progress: ProgressListener | None,
    before_publish: Callable[[], None] | None,
    only_named: bool,
) -> Summary:
    values = {p.name: checked(p, given.get(p.name)) for p in operation.parameters}
    if operation.campaign and operation.input:
        if len(values[operation.input.name]) > 1:
            from fracture_mapper.commands.campaign import run_campaign

            return run_campaign(run, operation, values, overwrite, on_progress)
        (values[operation.input.name],) = values[operation.input.name]
    outputs = dict(paths_of(operation, values, OUTPUT_KINDS))
    inputs = paths_of(operation, values, INPUT_KINDS)
    check_files(inputs, outputs)
    check_distinct(operation, inputs + also_read(operation, values, outputs), outputs)
    with Job(on_progress, overwrite, outputs.values() if only_named else None) as job:
        for parameter, path in outputs.items():
            if parameter.kind is not Kind.NEW_FOLDER:
                job.reserve(path)
        if operation.input and operation.input.kind in (Kind.LINES, Kind.RESULT):
            from fracture_mapper.commands.handwork import handwork

            if any(parameter.kind is Kind.NEW_GEOPACKAGE for parameter in outputs):
                job.handwork = handwork(values[operation.input.name], values)
        summary = call(operation, job, values)
        if before_publish:
            before_publish()
    # An operation gives None for an output that it had to leave unwritten.
    written = {p.name: str(path) for p, path in outputs.items() if summary.get(p.name, path)}
    return {**summary, **written, "warnings": job.warnings}


def call(operation: Operation, job: Job, values: Mapping[str, Any]) -> Summary:
    """Do an operation inside a job that has already begun, with defaults for absent values."""
    module, name = operation.function.split(":")
    if module.startswith("training.") and (Path(__file__).parents[1] / "training").is_dir():
        module = f"fracture_mapper.{module}"  # where the wheel and the plugin zip carry it
    main = [values[p.name] for p in (operation.input, operation.output) if p]
    options = {p.name: values.get(p.name, p.default) for p in operation.options}
    try:
        summary: Summary = getattr(importlib.import_module(module), name)(job, *main, **options)
    except ModuleNotFoundError as error:
        if error.name not in _REMEDIES:
            raise
        remedy = _REMEDIES[error.name]
        raise DeviceError(
            f"{operation.name} needs {error.name}, which this engine lacks; {remedy}."
        ) from error
    return summary
