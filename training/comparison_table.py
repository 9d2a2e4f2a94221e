"""A comparison's runs as one row for each network, and the chart of those rows."""

from __future__ import annotations

import csv
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from matplotlib.figure import Figure
from scipy import stats

from .metrics import averaged

Row = dict[str, Any]
_LABELS = ("network", "seed", "fold", "held_out")
_PANELS = (
    ("miou", "Mean IoU (%)", 100),
    ("trace_f1", "Trace F1 (%)", 100),
    ("parameters_m", "Parameters (M)", 1),
    ("multiply_adds_g", "Multiply-adds at 512 px (G)", 1),
    ("cpu_seconds_per_megapixel", "CPU seconds a megapixel", 1),
)


def summarised(runs: list[Row]) -> list[Row]:
    """Means over folds, then over seeds. Several seeds add each mean's 95% half-width."""
    rows = []
    for name in dict.fromkeys(run["network"] for run in runs):
        own = [run for run in runs if run["network"] == name]
        by_seed = [
            averaged([_scores(run) for run in own if run["seed"] == seed])
            for seed in dict.fromkeys(run["seed"] for run in own)
        ]
        row: Row = {"network": name}
        for key in by_seed[0]:
            values = [scores[key] for scores in by_seed if scores[key] is not None]
            row[key] = mean(values) if values else None
            if len(by_seed) > 1:
                row[f"{key}_ci95"] = _half_width(values)
        rows.append(row)
    return rows


def _scores(run: Row) -> Row:
    return {key: value for key, value in run.items() if key not in _LABELS}


def _half_width(values: list[float]) -> float | None:
    """Of Student's interval for the mean."""
    if len(values) < 2:
        return None
    return float(stats.t.ppf(0.975, len(values) - 1) * stdev(values) / len(values) ** 0.5)


def write_table(rows: list[Row], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        for row in rows:
            table.writerow({k: f"{v:.5g}" if isinstance(v, float) else v for k, v in row.items()})


def draw_chart(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(13, 1.4 + 0.4 * len(rows)), layout="constrained")
    names, first = [row["network"] for row in rows], rows[0]
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for axes, (key, title, scale) in zip(panels, _PANELS, strict=True):
        values = [row[key] * scale for row in rows]
        if scale == 1:
            axes.bar_label(axes.barh(names, values, 0.6, color="#999999"), fmt="%.3g", padding=3)
        else:  # scores differ by little, and only points may stand on a cut axis
            errors = [(row.get(f"{key}_ci95") or 0) * scale for row in rows]
            axes.errorbar(values, names, xerr=errors, fmt="o", color="#0072B2")
            for name, value in zip(names, values, strict=True):
                axes.annotate(f"{value:.1f}", (value, name), (5, 4), textcoords="offset points")
        axes.set_xlabel(title)
        axes.margins(x=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylim(len(rows) - 0.5, -0.7)
    seeds = f"95% intervals over {first['seeds']} seeds" if first["seeds"] > 1 else "one seed"
    figure.suptitle(
        f"Held-out scores after {first['steps']:,} steps of {first['batch']} crops of "
        f"{first['crop']} px; {seeds}"
    )
    figure.savefig(path, dpi=120, format="png")
