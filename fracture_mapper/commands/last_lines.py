"""The few plain lines that a run ends with, in a shell and in QGIS's log."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fracture_mapper.core.job import Summary
from fracture_mapper.operations.schema import INPUT_KINDS, Kind, Operation
from fracture_mapper.reports.templating import number, percent

_MOST_SETS = 6
# A change of trace F1 or recall that is worth a word. It is a judgement, not a test.
_CLEAR_CHANGE = 0.02


def last_lines(operation: Operation, summary: Summary) -> list[str]:
    """What was found, then where the files are. The warnings are given apart."""
    if operation.campaign and "results" in summary:
        found = _campaign(summary)
    elif "set_count" in summary and _has_traces(summary):
        found = _rock(summary)
    elif "facet_count" in summary:
        found = _faces(summary)
    elif "f1_after" in summary:
        found = _verdict(summary)
    elif operation.output is None:  # its whole point is what it says
        return list(_fields(summary))
    else:
        found = _headlines(operation, summary)
    return [*found, *_files(operation, summary)]


def _has_traces(summary: Summary) -> bool:
    """Whether they were sought, as they are not in a result of `facets`."""
    return "area_m2" in summary and bool(summary["area_m2"] or not summary.get("facet_count"))


def _faces(summary: Summary) -> Iterator[str]:
    faces, sets = _counted(summary["facet_count"], "face"), _counted(summary["set_count"], "set")
    yield f"{faces} and {sets}."
    yield from _sets(summary)
    if summary["facet_count"]:
        yield (
            f"The faces cover {number(summary['facet_area_m2'])} m², which is "
            f"{percent(summary['facet_share'])} of the surface."
        )
    if summary["jv"]:
        yield "Joints that expose no face are not counted, so map the traces too."


def _sets(summary: Summary) -> Iterator[str]:
    from fracture_mapper.analysis.sets.ratings import has_true_spacing
    from fracture_mapper.results.styles import set_label

    rows = [row for row in summary["sets"] if row["set_id"]]
    for row in rows[:_MOST_SETS]:
        faces = [_counted(row["facet_count"], "face")] if row.get("facet_count") else []
        sizes = (
            "apparent " * (name == "spacing" and not has_true_spacing(row))
            + f"{name} {number(row[f'{name}_m'], 2)} m"
            + bound * (row.get(f"{name}_source") == "facets")
            for name, bound in (("spacing", " or closer"), ("persistence", " or more"))
            if row.get(f"{name}_m") is not None
        )
        yield "  " + ", ".join([set_label(row), *faces, *sizes])
    if rows[_MOST_SETS:]:
        yield f"  and {_counted(len(rows) - _MOST_SETS, 'other set')}"


def _rock(summary: Summary) -> Iterator[str]:
    area = f", on {number(summary['area_m2'])} m² of rock" if summary["area_m2"] else ""
    sets = _counted(summary["set_count"], "set")
    faces = f", {_counted(count, 'exposed face')}" if (count := summary.get("facet_count")) else ""
    yield f"{_counted(summary['trace_count'], 'trace')}{faces} and {sets}{area}."
    yield from _sets(summary)
    if summary["p21"]:
        yield f"Intensity P21 is {number(summary['p21'])} m/m²."
    for name in ("reading", "domain"):
        if summary.get(f"{name}_count"):
            yield f"The result has {_counted(summary[f'{name}_count'], name)}."
    if summary["cover_share"]:
        yield f"Cover hides {percent(summary['cover_share'])} of the ground, which is left out."


def _campaign(summary: Summary) -> Iterator[str]:
    for row in summary["results"]:
        found = f"{_counted(row['trace_count'], 'trace')} and {_counted(row['set_count'], 'set')}"
        yield f"{Path(row['result']).name} ({row['state']}): {found}"


def _verdict(summary: Summary) -> Iterator[str]:
    """Whether a taught model should be used."""
    before, after = summary["f1_before"], summary["f1_after"]
    if after is None:
        yield "No held-out ground was scored, so it is not known how good the new model is."
        yield "Score it on other labelled ground before you use it."
        return
    if before is None:
        yield f"On held-out ground the new model's trace F1 is {after:.2f}, where 1 is perfect."
        yield "It had no earlier model to beat; score the one that you use now before you change."
        return
    scores = f"on held-out ground: trace F1 went from {before:.2f} to {after:.2f}"
    old, new = (summary["scores"][name]["trace_recall"] or 0 for name in ("before", "held_out"))
    if after - before < _CLEAR_CHANGE:
        word = "worse" if before - after >= _CLEAR_CHANGE else "not clearly better"
        yield f"The new model is {word} {scores}."
        yield "Keep the old model."
    elif old - new >= _CLEAR_CHANGE:
        yield f"The new model is better {scores}."
        yield (
            f"But it finds less of your traces ({new:.0%}, down from {old:.0%}), which makes the "
            "rock look better. Use it only if you check its maps for missed fractures."
        )
    else:
        yield f"The new model is better {scores}."
        yield "Use it for this site, and for rock and imagery like it."


def _headlines(operation: Operation, summary: Summary) -> Iterator[str]:
    if "best" in summary:
        yield f"Best network: {summary['best']}"
    for headline in operation.headlines:
        if (value := summary.get(headline.name)) is not None:
            yield f"{headline.label}: {number(value)}"


def _files(operation: Operation, summary: Summary) -> Iterator[str]:
    """The files that were written: those that were named, and those that went beside them."""
    declared = {parameter.name: parameter for parameter in operation.parameters}
    for name in sorted(summary, key=lambda name: name not in ("output", "result")):
        value, parameter = summary[name], declared.get(name)
        is_read = parameter and parameter.kind in (*INPUT_KINDS, Kind.MODEL, Kind.TEXT)
        if isinstance(value, str) and Path(value).is_absolute() and not is_read:
            yield f"{parameter.label if parameter else name.capitalize()}: {value}"


def _fields(values: dict[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield f"{indent}{name}:"
            yield from _fields(value, indent + "  ")
        elif name != "warnings":
            yield f"{indent}{name}: {value}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
