"""`train` and `evaluate`.

Modules that need GIS libraries are imported where they are used, so that training on folders with
nothing held out runs on a bare GPU machine, and `evaluate` runs without torch.
"""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory
from typing import Any

from fracture_mapper.errors import InputError, OptionError
from fracture_mapper.job import Job, Summary
from fracture_mapper.models.file import load_model

from .folders import read_folder
from .labelled import Labelled
from .recipe import Recipe, Source, read_recipe
from .splits import held_out_scenes, separable


def evaluate(
    job: Job,
    data: Path | None,
    output: Path | None,
    *,
    folder: Path | None,
    model: str,
    device: str,
    **site: Path | None,
) -> Summary:
    images = _read(job, _one_of(data, folder), **site)
    scores = _score(job, model, device, images, job.stage(output) if output else None)
    return {"model": Path(model).stem, "images": len(images), **scores}


def train(
    job: Job,
    data: Path | None,
    output: Path,
    *,
    folder: Path | None,
    recipe: str,
    model: str | None,
    minutes: float | None,
    steps: int | None,
    holdout: float | None,
    folds: int | None,
    seed: int | None,
    keep_checkpoint: bool,
    device: str,
    **site: Path | None,
) -> Summary:
    from fracture_mapper.models.conversion import save_model

    from .curves import draw_curves
    from .runs import train_once, training_device

    data, curves = _one_of(data, folder), output.with_suffix(".curves.png")
    given = {
        "start": model,
        "minutes": minutes or (steps and 0.0),
        "steps": steps,
        "holdout": holdout,
        "seed": seed,
    }
    plan = replace(read_recipe(recipe), **{k: v for k, v in given.items() if v is not None})  # type: ignore[arg-type]
    job.stage(curves)
    sets = _sets(job, plan, data, site)
    splits: list[set[str]] = [set()]
    if folds or plan.holdout:
        sets = [(source, separable(job, images)) for source, images in sets]
        everything = [image for _, images in sets for image in images]
        splits = held_out_scenes(everything, plan.holdout, folds or 0, plan.seed)
        splits += [set()] if folds else []
    checkpoints = [output.with_suffix(f".fold{n}.checkpoint") for n in range(1, len(splits))]
    checkpoints.append(output.with_suffix(".checkpoint"))
    leads = os.environ.get("RANK", "0") == "0"  # under torchrun, only one process writes
    before, after = [], []
    with training_device(device) as chosen:
        for index, (held_out, checkpoint) in enumerate(zip(splits, checkpoints, strict=True)):
            with job.part(index / len(splits), (index + 1) / len(splits)):
                with job.part(0, 0.94):
                    run = train_once(job, plan, sets, held_out, data, chosen, checkpoint)
                if not leads:
                    continue
                save_model(run.network, run.card, job.stage(output))
                tests = [image for _, images in sets for image in images if image.scene in held_out]
                with job.part(0.94, 0.97):
                    before += (
                        [_score(job, plan.start, device, tests)] if tests and plan.start else []
                    )
                with job.part(0.97, 1):
                    after += [_score(job, str(job.stage(output)), device, tests)] if tests else []
    if not leads:
        return {}
    scores = {"before": _averaged(before), "held_out": _averaged(after)}
    with job.part(1, 1):
        for check in plan.checks:
            images = _read(job, data / check.data, data / check.labels if check.labels else None)
            scores[check.data] = _score(job, str(job.stage(output)), device, images)
    run.card["scores"] = {name: values for name, values in scores.items() if values}
    save_model(run.network, run.card, job.stage(output))
    draw_curves(run.history, job.stage(curves))
    for checkpoint in [] if keep_checkpoint else checkpoints:
        checkpoint.unlink(missing_ok=True)
    f1_before, f1_after = (scores[name].get("trace_f1") for name in ("before", "held_out"))
    if f1_before and f1_after is not None and f1_after <= f1_before:
        job.warn(
            f"Training did not raise the held-out trace F1 ({f1_before:.2f} before, {f1_after:.2f} "
            "after); keep the old model, or label more and check that no fracture was left out."
        )
    return {
        "f1_before": f1_before,
        "f1_after": f1_after,
        "f1_spread": stdev(fold["trace_f1"] for fold in after) if folds else None,
        "steps": run.history.step,
        "minutes": run.history.seconds / 60,
        "scores": run.card["scores"],
        "curves": str(curves),
    }


def _one_of(data: Path | None, folder: Path | None) -> Path:
    chosen = data or folder
    if not chosen or (data and folder):
        raise OptionError("Give either an orthophoto with its labels or a labelled folder.")
    return chosen


def _read(
    job: Job,
    data: Path,
    labels: Path | None = None,
    label_polygons: Path | None = None,
    area: Path | None = None,
) -> list[Labelled]:
    if data.is_dir():
        if labels or label_polygons or area:
            raise OptionError(f"{data} is a folder, which holds its own labels; give no others.")
        return read_folder(data)
    from .sites import read_site

    return read_site(job, data, labels, label_polygons, area)


def _sets(
    job: Job, recipe: Recipe, data: Path, site: dict[str, Path | None]
) -> list[tuple[Source, list[Labelled]]]:
    sets = []
    for source in recipe.sources or [Source()]:
        if not (data / source.folder).exists():
            raise InputError(f"{data} has no {source.folder}, which the recipe trains on; add it.")
        images = _read(job, data / source.folder, **site)
        sets.append((source, [replace(i, scene=f"{source.folder}/{i.scene}") for i in images]))
    return sets


def _score(
    job: Job, model: str, device: str, images: list[Labelled], picture: Path | None = None
) -> dict[str, Any]:
    from .evaluation import score

    with TemporaryDirectory() as scratch:
        return score(job, load_model(model), device, images, Path(scratch), picture)


def _averaged(folds: list[dict[str, Any]]) -> dict[str, Any]:
    known = {
        key: [fold[key] for fold in folds if fold[key] is not None] for f in folds for key in f
    }
    return {key: mean(values) if values else None for key, values in known.items()}
