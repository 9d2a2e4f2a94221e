"""Checking the values given to an operation against its declaration, before any work is done."""

from __future__ import annotations

import glob
import math
import operator
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fracture_mapper.core.errors import InputError, OptionError, OutputError
from fracture_mapper.operations.schema import INPUT_KINDS, OUTPUT_KINDS, Kind, Operation, Parameter

_NEVER_VECTORS = (Kind.RASTER, Kind.NEW_RASTER, Kind.FILE, Kind.CLOUD, Kind.FOLDER)


def checked_options(operation: Operation, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every option's value, with defaults for those that were not given."""
    return {option.name: checked(option, given.get(option.name)) for option in operation.options}


def checked(parameter: Parameter, value: Any) -> Any:
    value = parameter.default if value is None else value
    if parameter.several and value is not None:
        each = [value] if isinstance(value, str | os.PathLike) else list(value) or [None]
        return [
            checked(replace(parameter, several=False), path)
            for one in each
            for path in _matches(one)
        ]
    if value is None:
        if parameter.required:
            raise OptionError(f"No {parameter.name} was given; it is required.")
        return None
    if parameter.kind in INPUT_KINDS + OUTPUT_KINDS:
        return Path(os.path.expanduser(value)).absolute()  # noqa: PTH111 (Path's fails on ~name.tif)
    if parameter.kind is Kind.CHOICE and str(value) not in parameter.choices:
        choices = ", ".join(parameter.choices)
        raise OptionError(f"{parameter.flag} cannot be {value!r}; choose one of {choices}.")
    if parameter.kind in (Kind.NUMBER, Kind.INTEGER):
        return _checked_number(parameter, value)
    return bool(value) if parameter.kind is Kind.FLAG else str(value)


def _matches(name: Any) -> list[Any]:
    """The files that a pattern such as *.tif stands for, since Windows's shells do not say."""
    is_pattern = isinstance(name, str) and "*" in name
    return (is_pattern and sorted(glob.glob(name))) or [name]  # noqa: PTH207


def _checked_number(parameter: Parameter, value: Any) -> float:
    whole = parameter.kind is Kind.INTEGER
    low = -math.inf if parameter.minimum is None else parameter.minimum
    high = math.inf if parameter.maximum is None else parameter.maximum
    try:
        number = operator.index(value) if whole else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not (math.isfinite(number) and low <= number <= high):
        limits = [
            f" {word} {limit:g}"
            for word, limit in (("at least", low), ("at most", high))
            if math.isfinite(limit)
        ]
        raise OptionError(
            f"{parameter.flag} cannot be {value}; give a {'whole ' * whole}number"
            f"{' of' * bool(limits)}{' and'.join(limits)}."
        )
    return number


def paths_of(
    operation: Operation, values: Mapping[str, Any], kinds: tuple[Kind, ...]
) -> list[tuple[Parameter, Path]]:
    given = [
        (p, values[p.name]) for p in operation.parameters if p.kind in kinds and values[p.name]
    ]
    return [(p, path) for p, v in given for path in (v if isinstance(v, list) else [v])]


def check_files(inputs: list[tuple[Parameter, Path]], outputs: dict[Parameter, Path]) -> None:
    for parameter, path in (*inputs, *outputs.items()):
        # pyogrio reads a path with no drive letter as an address, and cuts it at these marks.
        is_cut = not path.drive.endswith(":") and ("!" in str(path) or ";" in path.name)
        if is_cut and parameter.kind not in _NEVER_VECTORS:
            raise OptionError(
                f"{path} has a ! in its path or a ; in its name, which the library for vector "
                "files cannot handle; rename it or use another folder."
            )
    for _, path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist; check the name and the folder.")
        if os.name == "nt" and path.is_file():  # elsewhere, closing it would drop SQLite's locks
            _check_not_held(path)
    for parameter, path in outputs.items():
        if parameter.suffixes and path.suffix.lower() not in parameter.suffixes:
            endings = " or ".join(parameter.suffixes)
            raise OutputError(f"{path} has the wrong ending; end its name with {endings}.")


def _check_not_held(path: Path) -> None:
    """Its reader would call it damaged."""
    try:
        path.open("rb").close()
    except PermissionError as error:
        raise InputError(
            f"{path} cannot be read; close it in other programs, or check its permissions."
        ) from error


def also_read(
    operation: Operation, values: Mapping[str, Any], outputs: dict[Parameter, Path]
) -> list[tuple[Parameter, Path]]:
    """The less obvious inputs that an output could replace, such as the tiles of a mosaic."""
    if not any(path.is_file() for path in outputs.values()):
        return []
    read = [(p, Path(name)) for p, name in paths_of(operation, values, (Kind.MODEL,))]
    for parameter, raster in paths_of(operation, values, (Kind.RASTER,)):
        if raster.is_file():
            from fracture_mapper.io.sources import raster_files

            read += [(parameter, path) for path in raster_files(raster)]
    return read


def check_distinct(
    operation: Operation, inputs: list[tuple[Parameter, Path]], outputs: dict[Parameter, Path]
) -> None:
    for parameter, path in outputs.items():
        for other, other_path in (*inputs, *outputs.items()):
            # A result that is edited and analysed again also supplies its own area and settings.
            updates = operation.in_place and parameter is operation.output
            if other is parameter or (updates and other.kind is not Kind.RASTER):
                continue
            same = path.exists() and other_path.exists() and path.samefile(other_path)
            if same or path == other_path:
                raise OutputError(
                    f"{path} is both the {other.name} and the {parameter.name}; "
                    "give the output another name."
                )
