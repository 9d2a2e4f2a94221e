"""A held set is one that the user has described, or moved a trace into. It keeps its number.

Each analysis finds the sets afresh, so a held set is known again by its traces. Where those have
been regrouped, a name or a dip would pass to other joints, so the set keeps its earlier traces.
"""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np

from fracture_mapper.analysis.attributes import numbers
from fracture_mapper.analysis.sets.rules import Sets
from fracture_mapper.analysis.site import Site
from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.core.progress import Progress

# Of the length that two sets have in any set. A set's edges come and go by less than the rest.
_SAME_SET = 0.75


def hold_sets(
    progress: Progress, site: Site, found: Sets, lengths: Floats
) -> tuple[Sets, dict[int, int]]:
    """The sets as the user has corrected them, and the number in `found` of each that has one."""
    typed, seen = site.typed.column("set_id", len(lengths)), np.isfinite(lengths)
    moved = seen & np.isfinite(typed)
    given = {*typed[moved].astype(int).tolist(), *site.sets_of_moved_readings}
    held = {*given, *site.typed.sets} - {0}
    if not (held or site.typed.sets or moved.any()):
        return found, {n: n for n in found.numbers}
    earlier = np.where(seen & ~moved, np.nan_to_num(numbers(site.traces, "set_id"), nan=-1), -1)
    # The user's own field says for itself which traces belong together.
    described = set() if site.settings.set_field else set(site.typed.sets)
    origins = _matches(held, described, earlier, found.ids, lengths)
    kept = [] if site.settings.set_field else sorted(held - origins.keys())
    stays, ids = np.isin(earlier, kept), np.zeros(len(lengths), np.intp)
    free = (n for n in itertools.count(1) if n not in held)
    for number in np.unique(found.ids[seen & ~moved & ~stays]).tolist():
        if number and number not in origins.values():
            origins[next(free)] = number
    for set_id, number in origins.items():
        ids[found.ids == number] = set_id
    ids[stays], ids[moved] = earlier[stays], typed[moved]
    names = {n: found.names[old] for n, old in origins.items() if old in found.names}
    sets = replace(
        found,
        ids=np.where(seen, ids, 0),
        names=names | {n: row["name"] for n, row in site.typed.sets.items() if "name" in row},
        ranges={n: found.ranges[old] for n, old in origins.items() if old in found.ranges},
        chances={n: found.chances[old] for n, old in origins.items() if old in found.chances},
        broad=tuple(n for n, old in origins.items() if old in found.broad),
    )
    _warn(progress, sets, np.unique(ids[stays]).tolist())
    return sets, origins


def _matches(
    held: set[int], described: set[int], earlier: Floats, found: Indices, lengths: Floats
) -> dict[int, int]:
    """For each held set, the found one that shares most length with it, if that is enough."""
    pairs = []
    for set_id in held:
        own = earlier == set_id
        shared = np.bincount(found[own], lengths[own], 2)
        number = 1 + int(shared[1:].argmax())
        rivals = shared[1:].sum(), lengths[(found == number) & (earlier > 0)].sum()
        is_same = shared[number] > max(shared.sum() / 2, _SAME_SET * max(rivals))
        if is_same or (shared[number] and set_id not in described):
            pairs.append((set_id not in described, -shared[number], set_id, number))
    matches: dict[int, int] = {}
    for *_, set_id, number in sorted(pairs):
        if number not in matches.values():
            matches[set_id] = number
    return matches


def _warn(progress: Progress, sets: Sets, kept: list[int]) -> None:
    if kept:
        progress.warn(
            f"The analysis would now regroup {', '.join(map(sets.name, kept))}, but the earlier "
            "traces were kept together for the values that you typed; clear those to let it."
        )


def warn_of_lost_sets(progress: Progress, site: Site, sets: Sets, lengths: Floats) -> None:
    """Of described sets that neither traces nor readings now show, and of those with one name."""
    present = {*sets.ids[np.isfinite(lengths)].tolist(), *sets.hidden}
    for set_id in sorted(site.typed.sets.keys() - present):
        values = ", ".join(f"{name} {value}" for name, value in site.typed.sets[set_id].items())
        progress.warn(
            f"Set {set_id} has no traces in the area, so it is left out with what you typed "
            f"({values}); a set that leaves no traces can be given with --readings."
        )
    for name, count in Counter(map(sets.name, sorted(present))).items():
        if count > 1:
            progress.warn(
                f"{count} sets are called {name}; to make them one, give their traces one set_id."
            )
