"""Sets corrected from the panel. Each change is a typed value, so it outlasts any analysis.

The panel shows the sets of the draft, whose numbers may no longer be those in the file. What is
typed must use the file's, or it would land on another set.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely

from fracture_mapper.analysis.attributes import numbers
from fracture_mapper.commands.live.draft import Answer, Draft, Edit, no_edit
from fracture_mapper.commands.live.numbers import set_ids_of
from fracture_mapper.commands.live.working_copy import WorkingCopy
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.layers import Row
from fracture_mapper.results.typed import COLOUR, MARK, marks_of

# Of the length of a set in the draft and of one in the file, what they share if they are one set.
# The analysis asks for a little less before it takes them so.
_SAME_SET = 0.8
_MOST_SETS = 99


def describe(work: WorkingCopy, set_id: int, **given: str | None) -> Answer:
    """Give a set a `name` or a `colour`, or with None take it away."""
    values: Row = {name: " ".join((text or "").split()) or None for name, text in given.items()}
    if (colour := values.get("colour")) and not COLOUR.fullmatch(colour):
        raise OptionError(f"{colour!r} is not a colour; give one such as #0072b2.")
    edit = Edit("Rename a set" if "name" in values else "Recolour a set")
    if not (any(values.values()) or values.keys() & work.draft.typed.sets.get(set_id, {}).keys()):
        return edit.answer()
    number = _stored_number(work, set_id, edit)
    if stored := _set_rows(work.draft, [number]):
        fid, row = stored[0]
        edit.write("sets", fid, _typed(row, values))
    else:
        edit.add("sets", None, {"set_id": number, **_typed({}, values)})
    return edit.answer()


def merge(work: WorkingCopy, set_ids: list[int]) -> Answer:
    """The first that has traces takes in the others, with their readings."""
    draft, edit, result = work.draft, Edit("Merge sets"), work.draft.measured(work.job)
    now = set_ids_of(result)
    first, *others = sorted(dict.fromkeys(set_ids), key=lambda n: (not n, n not in now))
    if not others:
        return no_edit("Choose two sets or more to merge.")
    if np.isin(numbers(result.facets, "set_id"), others).any():
        return no_edit("Exposed faces show that set, and would bring it back; delete them first.")
    number = _stored_number(work, first, edit)
    if first not in now and first not in _held(draft):  # in the file, traces may have its number
        number = _new_number(work) if first in numbers(draft.traces, "set_id") else first
    if "readings" in result:
        # Its own too, which might no longer fit its traces.
        for fid in draft.reading_fids[np.isin(numbers(result["readings"], "set_id"), set_ids)]:
            edit.write("readings", fid, {"moved_to": number})
    # A trace that is out of sight for now must not bring its set back later.
    hidden = np.isin(draft.typed.column("set_id", len(now)), others)
    _type_sets(draft, edit, np.flatnonzero(np.isin(now, others) | hidden), number)
    described = [other for other in others if other in draft.typed.sets]
    edit.delete("sets", [fid for fid, _ in _set_rows(draft, described)])
    return edit.answer()


def move(work: WorkingCopy, fids: list[int], set_id: int | str | None) -> Answer:
    draft, edit = work.draft, Edit("Move traces to a set")
    rows = np.flatnonzero(np.isin(draft.fids, fids))
    if not len(rows):
        return no_edit("Select the traces to move first.")
    if set_id is None:
        typed = np.isfinite(draft.typed.column("set_id", len(draft.fids)))
        _type_sets(draft, edit, rows[typed[rows]], None)
    elif set_id == "new":
        _type_sets(draft, edit, rows, _new_number(work))
    else:
        _type_sets(draft, edit, rows, _stored_number(work, int(set_id), edit))
    return edit.answer("The analysis already decides the set of those traces.")


def _stored_number(work: WorkingCopy, set_id: int, edit: Edit) -> int:
    """By which a typed value finds this set. If it has none, the edit ties its traces to one."""
    draft = work.draft
    result, typed = draft.measured(work.job), draft.typed.column("set_id", len(draft.fids))
    held = _held(draft)
    if set_id and set_id not in result["sets"]["set_id"].tolist():
        raise OptionError("That set has gone with the last edit; choose it again.")
    now = set_ids_of(result)
    if set_id in held or draft.site.settings.set_field or not (now == set_id).any():
        return set_id
    stored = np.where(np.isnan(typed) & (now >= 0), numbers(draft.traces, "set_id"), np.nan)
    lengths, own = shapely.length(draft.ground), (now == set_id) & np.isfinite(stored)
    for number in set(stored[own].tolist()) - held:
        shared = lengths[own & (stored == number)].sum()
        if shared > _SAME_SET * max(lengths[own].sum(), lengths[stored == number].sum()):
            return int(number)
    number = _new_number(work)
    _type_sets(draft, edit, np.flatnonzero(now == set_id), number)
    return number


def _held(draft: Draft) -> set[int]:
    """The sets whose numbers are the same in the draft and in the file."""
    typed = (row["set_id"] for row in draft.typed.traces.values() if "set_id" in row)
    return {0, *draft.typed.sets, *typed, *draft.site.sets_of_moved_readings}


def _new_number(work: WorkingCopy) -> int:
    draft = work.draft
    layers = draft.traces, draft.layer("sets")[0], draft.measured(work.job)["sets"]
    taken = np.concatenate([numbers(layer, "set_id") for layer in layers])
    free = np.setdiff1d(np.arange(1, _MOST_SETS + 1), taken)
    if not len(free):
        raise OptionError(f"There can be no more than {_MOST_SETS} sets; merge some first.")
    return int(free[0])


def _set_rows(draft: Draft, set_ids: list[int]) -> list[tuple[int, Row]]:
    layer, fids = draft.layer("sets")
    rows = zip(fids.tolist(), layer.rows(), strict=True)
    return [(fid, row) for fid, row in rows if row["set_id"] in set_ids]


def _type_sets(draft: Draft, edit: Edit, rows: Iterable[Any], number: int | None) -> None:
    marks = draft.traces.columns.get(MARK, np.full(len(draft.fids), None))
    for row in rows:
        edit.write("traces", draft.fids[row], _typed({MARK: marks[row]}, {"set_id": number}))


def _typed(row: Row, values: Row) -> Row:
    """With their mark, without which a value that equals the stored one would not be seen."""
    marks = [name for name in marks_of(row) if name not in values]
    marks += [name for name, value in values.items() if value is not None]
    return values | {MARK: ", ".join(marks) or None}
