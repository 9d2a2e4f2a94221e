"""`compare`: several networks, trained on one split with one budget and scored as model files.

For one seed, all see the same crops in the same order. Each is scored at its last step, through
detect's own tiling, at a threshold of 0.5.
"""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import Any

from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.models.conversion import add_scores, save_model
from fracture_mapper.models.file import load_model
from fracture_mapper.models.networks import parse_variant

from .checkpoints import remove_when_done
from .comparison_costs import size_of, speed_of
from .comparison_table import draw_chart, summarised, write_table
from .evaluation import score_file
from .inputs import one_of, read_sets
from .recipe import Recipe, overridden, read_recipe
from .runs import train_once, training_device
from .splits import held_out_scenes, separable


def compare(
    job: Job,
    data: Path | None,
    output: Path,
    *,
    folder: Path | None,
    networks: str,
    recipe: str,
    steps: int | None,
    seeds: int,
    seed: int | None,
    holdout: float | None,
    folds: int | None,
    models: Path | None,
    device: str,
    **site: Path | None,
) -> Summary:
    names = _names(networks)
    data = one_of(data, folder)
    plan = overridden(read_recipe(recipe), steps=steps, seed=seed, holdout=holdout)
    if not (folds or plan.holdout):
        raise OptionError("A comparison needs images to score; give --holdout above 0 or --folds.")
    chart, each_run = output.with_suffix(".png"), output.with_suffix(".runs.csv")
    for path in (chart, each_run):
        job.stage(path)
    sets = [(source, separable(job, images)) for source, images in read_sets(job, plan, data, site)]
    everything = [image for _, images in sets for image in images]
    splits = held_out_scenes(everything, plan.holdout, folds or 0, plan.seed)
    trials = list(product(names, range(plan.seed, plan.seed + seeds), range(1, len(splits) + 1)))
    stems = [f"{name}.seed{seed}" + f".fold{fold}" * bool(folds) for name, seed, fold in trials]
    files = [job.stage((models or job.scratch(output)) / f"{stem}.onnx") for stem in stems]
    checkpoints = output.with_suffix(".checkpoints")
    runs: list[dict[str, Any]] = []
    costs: dict[str, dict[str, float]] = {}
    with training_device(device) as chosen:
        for index, (name, run_seed, fold) in enumerate(trials):
            held_out, path = splits[fold - 1], files[index]
            tests = [image for image in everything if image.scene in held_out]
            checkpoints.mkdir(exist_ok=True)
            checkpoint = checkpoints / f"{stems[index]}.checkpoint"
            with job.part(index / len(trials), (index + 1) / len(trials)):
                with job.part(0, 0.95):
                    entry = _entry(plan, name, run_seed)
                    run = train_once(job, entry, sets, held_out, data, chosen, checkpoint)
                save_model(run.network, run.card, path)
                with job.part(0.95, 1):
                    scores = score_file(job, str(path), device, tests)
            if name not in costs:
                costs[name] = size_of(run.network) | speed_of(load_model(str(path)), device)
            if models:
                add_scores(path, {"held_out": scores})
            else:
                path.unlink()
            scenes = " ".join(sorted(scene.removeprefix("./") for scene in held_out))
            runs.append(
                {"network": name, "seed": run_seed, "fold": fold, **scores, "held_out": scenes}
            )
    budget = {"steps": plan.steps, "batch": plan.batch, "crop": plan.crop}
    budget |= {"seeds": seeds, "folds": len(splits)}
    rows = [row | costs[row["network"]] | budget for row in summarised(runs)]
    write_table(rows, job.stage(output))
    write_table(runs, job.stage(each_run))
    draw_chart(rows, job.stage(chart))
    remove_when_done(job, [checkpoints])
    best = max(rows, key=lambda row: row["miou"])
    return {
        "best": best["network"],
        "best_miou": best["miou"],
        **budget,
        "images": len(everything),
        "held_out_images": sum(image.scene in split for split in splits for image in everything),
        "networks": [{key: row.get(key) for key in _SHOWN} for row in rows],
        "chart": str(chart),
        "runs": str(each_run),
    }


_SHOWN = ("network", "miou", "miou_ci95", "f1", "trace_f1", "parameters_m", "multiply_adds_g")


def _names(listed: str) -> list[str]:
    """Each network once, checked before any is trained."""
    names = list(dict.fromkeys(listed.lower().replace(",", " ").split()))
    if not names:
        raise OptionError("--networks is empty; name some, such as msem,unet.")
    for name in names:
        parse_variant(name)
    return names


def _entry(plan: Recipe, name: str, seed: int) -> Recipe:
    """The shared recipe for one network. A time limit would give fast networks more steps."""
    return overridden(plan, architecture=name, seed=seed, minutes=0.0)
