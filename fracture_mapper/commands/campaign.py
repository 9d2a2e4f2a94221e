"""A campaign maps many images with one set of options, each to its own result in one folder.

It carries on past a bad image. A ledger in the folder records what each result was made from, so
running the campaign again does only what is unfinished or has changed.
"""

from __future__ import annotations

import gc
import glob
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fracture_mapper import __version__
from fracture_mapper.core.errors import InputError, OptionError, OutputError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.core.progress import ProgressListener
from fracture_mapper.io.places import relative_name
from fracture_mapper.io.sources import raster_files
from fracture_mapper.models.file import load_model
from fracture_mapper.operations.schema import INPUT_KINDS, OUTPUT_KINDS, Kind, Operation

LEDGER = "campaign.json"
_NO_EFFECT = ("scheduler", "device")


def run_campaign(
    run: Callable[[Operation, Mapping[str, Any], bool, ProgressListener], Summary],
    operation: Operation,
    values: Mapping[str, Any],
    overwrite: bool,
    listener: ProgressListener | None,
) -> Summary:
    """`run` does the operation for one image."""
    images, folder = list(dict.fromkeys(values["image"])), values["output"]
    if folder.suffix.lower() == ".gpkg" or folder.is_file():
        raise OutputError(
            f"{folder} is one file, but there are several images; name a folder for their "
            "results, or join them in a VRT mosaic to map them as one."
        )
    settings = _settings_digest(operation, values)
    ledger, bar = _read_ledger(folder / LEDGER), Job(listener)
    rows, failed, warnings = [], [], []
    for index, (image, name) in enumerate(zip(images, _names(images), strict=True)):
        outputs = {"output": folder / f"{name}.gpkg"} | {
            option.name: folder / f"{name}_{values[option.name].name}"
            for option in operation.options
            if option.kind in OUTPUT_KINDS and values[option.name]
        }
        try:
            made_from = _digest(settings, raster_files(image))
            entry = ledger.get(name, {})
            finished = entry.get("made_from") == made_from and all(
                path.exists() and path.name in entry.get("files", ()) for path in outputs.values()
            )
            if not finished:
                with bar.part(index / len(images), (index + 1) / len(images)):
                    summary = run(
                        operation, {**values, "image": image, **outputs}, overwrite, bar.progress
                    )
                gc.collect()  # a report's figures are held in cycles
                headlines = {
                    headline.name: summary[headline.name] for headline in operation.headlines
                }
                entry = {
                    "made_from": made_from,
                    "files": [path.name for path in outputs.values()],
                    "numbers": headlines,
                    "warnings": summary["warnings"],
                }
        except (InputError, OptionError, OutputError) as error:
            failed.append(str(error) if image.name in str(error) else f"{image}: {error}")
            entry = {
                "error": _without_folders(str(error), [image, *outputs.values(), *values.values()])
            }
        else:
            warnings += [f"{image.name}: {warning}" for warning in entry["warnings"]]
            state = "already done" if finished else "mapped"
            rows.append({"result": str(outputs["output"]), "state": state, **entry["numbers"]})
        kept = {key: value for key, value in ledger.get(name, {}).items() if key != "error"}
        ledger[name] = {**kept, **entry, "image": relative_name(image, folder)}
        with Job(overwrite=True) as job:
            job.stage(folder / LEDGER).write_text(json.dumps(ledger, indent=2), encoding="utf-8")
    return {"results": rows, "failed": failed, "output": str(folder), "warnings": warnings}


def _without_folders(text: str, values: list[Any]) -> str:
    """The ledger goes wherever the results do."""
    folders = {str(value.parent / "_")[:-1] for value in values if isinstance(value, Path)}
    for folder in sorted(folders - {"/"}, key=len, reverse=True):
        text = text.replace(folder, "")
    return text


def _names(images: list[Path]) -> list[str]:
    """Each image's name, after as many of its folders as it takes to tell it from the others."""
    names = [image.stem for image in images]
    for depth in range(1, max(len(image.parts) for image in images)):
        uses = Counter(name.casefold() for name in names)
        names = [
            "_".join(image.parts[1:][-depth - 1 :]) if uses[name.casefold()] > 1 else name
            for image, name in zip(images, names, strict=True)
        ]
    return names


def _read_ledger(path: Path) -> dict[str, dict[str, Any]]:
    try:
        return {name: dict(entry) for name, entry in json.loads(path.read_bytes()).items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise OutputError(
            f"{path} is not a campaign's ledger; move it or name another folder."
        ) from error


def _settings_digest(operation: Operation, values: Mapping[str, Any]) -> str:
    chosen, files = [__version__, load_model(values["model"]).sha256], []
    for option in operation.options:
        value = values[option.name]
        if value and option.kind is Kind.RASTER:
            files += list(raster_files(value))
        elif value and option.kind in INPUT_KINDS:
            # A Shapefile is several files, and an open GeoPackage keeps its edits in another.
            family = value.parent.glob(f"{glob.escape(value.stem)}.*")
            files += sorted(
                path for path in family if path.is_file() and path.suffix != ".gpkg-shm"
            )
        if option.name not in _NO_EFFECT and option.kind not in OUTPUT_KINDS:
            chosen.append(f"{option.name}={value}")
    return _digest(repr(chosen), iter(files))


def _digest(text: str, files: Iterator[Path]) -> str:
    """By content: copying a file changes its date, and editing it need not."""
    digest = hashlib.sha256(text.encode())
    for path in files:
        try:
            with path.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        except OSError as error:
            raise InputError(f"{path} cannot be read ({error.strerror}); put it back.") from error
    return digest.hexdigest()
