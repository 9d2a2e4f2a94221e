"""`train` and `evaluate`.

Modules that need GIS libraries are imported where they are used, so that training on folders with
nothing held out runs on a bare GPU machine, and `evaluate` runs without torch. On such a machine,
leave out the recipe's `checks` too.
"""

from __future__ import annotations

import os
from pathlib import Path
from statistics import stdev
from typing import Any

from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.job import Job, Summary

from .inputs import one_of, read_labelled, read_sets
from .labelled import Labelled
from .metrics import averaged
from .recipe import overridden, read_recipe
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
    images = read_labelled(job, one_of(data, folder), **site)
    scores = _score(job, model, device, images, job.stage(output) if output else None)
    return {"model": Path(model).stem, "images": len(images), **scores}


def train(
    job: Job,
    data: Path | None,
    output: Path,
    *,
    folder: Path | None,
    recipe: str | None,
    architecture: str | None,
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
    from fracture_mapper.models.conversion import add_scores, save_model

    from .checkpoints import remove_when_done
    from .curves import draw_curves
    from .runs import train_once, training_device

    data, curves = one_of(data, folder), output.with_suffix(".curves.png")
    if model and architecture:
        raise OptionError("--model already has its architecture; give it or --architecture.")
    plan = overridden(
        read_recipe(recipe or ("general" if architecture else "fine-tune")),
        architecture=architecture,
        start=model,
        minutes=minutes or (steps and 0.0),
        steps=steps,
        holdout=holdout,
        seed=seed,
    )
    job.stage(curves)
    sets = read_sets(job, plan, data, site)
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
    scores = {"before": averaged(before), "held_out": averaged(after)}
    with job.part(1, 1):
        for check in plan.checks:
            images = read_labelled(
                job, data / check.data, data / check.labels if check.labels else None
            )
            scores[check.data] = _score(job, str(job.stage(output)), device, images)
    run.card["scores"] = {name: values for name, values in scores.items() if values}
    add_scores(job.stage(output), run.card["scores"])
    draw_curves(run.history, job.stage(curves))
    remove_when_done(job, [] if keep_checkpoint else checkpoints)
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


def _score(
    job: Job, model: str, device: str, images: list[Labelled], picture: Path | None = None
) -> dict[str, Any]:
    from .evaluation import score_file

    return score_file(job, model, device, images, picture)
