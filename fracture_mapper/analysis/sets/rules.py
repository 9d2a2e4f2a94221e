"""A set is a family of near-parallel traces. Set 1 is the longest in all; 0 is the random ones."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fracture_mapper.analysis.sets.bends import Bends
from fracture_mapper.analysis.sets.directions import (
    MOST_SETS,
    SURE,
    FoundSets,
    find_sets,
    may_be_two,
    room_for_sets,
)
from fracture_mapper.core.arrays import Column, Floats, Indices
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.layers import plain
from fracture_mapper.geometry.frame import axial

MOST_OWN_SETS = 50
_RANGE = re.compile(r"(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Sets:
    ids: Indices  # for each trace
    names: dict[int, str] = field(default_factory=dict)  # where the user has named them
    ranges: dict[int, str] = field(default_factory=dict)  # where the user has bounded them
    tested: bool = False  # whether their number was found from the directions, and if so:
    chances: dict[int, float] = field(default_factory=dict)  # that random ones would make each
    possible: tuple[float, ...] = ()  # the directions of further sets that just fell short
    broad: tuple[int, ...] = ()  # the sets that may each be two
    unseen: int = 0  # how many more could be among random traces that are too few to tell
    hidden: tuple[int, ...] = ()  # further sets, which only faces or compass readings show
    repeats: int = 0  # how many of those may be mapped ones that could not be recognised

    @property
    def numbers(self) -> list[int]:
        """Of the sets that have traces. Those that the user has typed may leave gaps."""
        return list(np.unique(self.ids[self.ids > 0]).tolist())

    @property
    def doubtful(self) -> list[int]:
        return [set_id for set_id, chance in self.chances.items() if chance > SURE]

    @property
    def count(self) -> int:
        return len(self.numbers) + len(self.hidden) - self.repeats

    @property
    def fewest(self) -> int:
        return max(self.count - len(self.doubtful), len(self.hidden))

    @property
    def most(self) -> int:
        return self.count + self.repeats + len(self.possible) + len(self.broad) + self.unseen

    def name(self, set_id: int) -> str:
        return self.names.get(set_id, f"J{set_id}" if set_id else "random")


@dataclass(frozen=True)
class SetRule:
    """How directions make sets: in these ranges, or else by clustering, into `count` if given."""

    count: int | None = None
    ranges: tuple[tuple[float, float], ...] = ()  # each clockwise from its first angle

    @classmethod
    def parse(cls, text: str | None) -> SetRule:
        rule = "".join((text or "auto").lower().split())
        if rule == "auto":
            return cls()
        if rule in ("bins30", "bins60"):
            return cls(ranges=tuple(itertools.pairwise(range(0, 181, int(rule[4:])))))
        if rule.isdecimal() and 1 <= int(rule) <= MOST_SETS:
            return cls(count=int(rule))
        found = [_RANGE.fullmatch(part) for part in rule.split(",")]
        ranges = tuple((float(part[1]), float(part[2])) for part in found if part)
        if not all(found) or any(low == high or max(low, high) > 360 for low, high in ranges):
            raise OptionError(
                f"--sets cannot be {text!r}; give auto, a number from 1 to {MOST_SETS}, "
                "ranges of degrees such as 160-20,60-110, bins30 or bins60."
            )
        for first, second in itertools.permutations(ranges, 2):
            if (second[0] - first[0]) % 180 < _width(*first):
                raise OptionError(
                    f"--sets has ranges that overlap, {_text(*first)} and {_text(*second)}; each "
                    "runs clockwise, and directions 180 degrees apart are the same."
                )
        return cls(ranges=ranges)

    def apply(self, angles: Floats, lengths: Floats, bends: Bends | None = None) -> Sets:
        """The sets of traces. One whose direction or length is NaN is in none."""
        known = np.isfinite(angles) & np.isfinite(lengths)
        labels = np.zeros(len(angles), np.intp)
        found = FoundSets(labels)
        if not self.ranges:
            bends = bends and bends.take(known)
            found = find_sets(angles[known], lengths[known], self.count, bends)
            labels[known] = found.labels
        # A direction on the border of two ranges goes to the one that starts there.
        for inside in (np.less_equal, np.less):
            for label, (low, high) in enumerate(self.ranges, 1):
                offset = axial(np.round(angles - low, 6))
                labels[known & inside(offset, _width(low, high))] = label
        ids, order = ranked(labels, lengths)
        ranges = {n: _text(*self.ranges[label - 1]) for n, label in order.items() if self.ranges}
        chances = {n: found.chances[label - 1] for n, label in order.items() if found.chances}
        tested = not (self.ranges or self.count)
        broad = tuple(n for n in chances if may_be_two(angles[ids == n], lengths[ids == n]))
        room = room_for_sets(labels[known], lengths[known]) if tested else 0
        unseen = max(room - len(found.possible), 0)
        return Sets(ids, {}, ranges, tested, chances, found.possible, broad, unseen)


def own_sets(name: str, values: Column, lengths: Floats) -> Sets:
    """A set for each value of the user's field `name`, named by its commonest spelling."""
    texts = set_names(values)
    names = sorted(set(texts) - {""})
    if len(names) > MOST_OWN_SETS:
        raise OptionError(
            f"The field {name} has {len(names)} different values, past the limit of "
            f"{MOST_OWN_SETS} sets; give --set-field a field that names each trace's set."
        )
    numbers = {text: number for number, text in enumerate(names, 1)}
    ids, order = ranked(np.array([numbers.get(text, 0) for text in texts], np.intp), lengths)
    if name == "set_id":  # the user's corrections of our numbers, which may now have changed
        return Sets(ids)
    return Sets(ids, names={number: names[label - 1] for number, label in order.items()})


def set_names(values: Column) -> list[str]:
    """Each trace's set, or "" for none. Case and spacing do not make two sets of one name."""
    typed = (f"{v:.15g}" if isinstance(v, float) else str(v or "") for v in plain(values))
    texts = [" ".join(unicodedata.normalize("NFC", text).split()) for text in typed]
    usual = {"0": ""}
    for text, _ in Counter(texts).most_common():
        usual.setdefault(text.casefold(), text)
    return [usual[text.casefold()] for text in texts]


def ranked(labels: Indices, lengths: Floats) -> tuple[Indices, dict[int, int]]:
    """Labels renumbered from 1 by falling total length, and the label behind each number."""
    totals = np.bincount(labels, np.nan_to_num(lengths), 1)
    totals[0] = 0
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    numbers = np.zeros(len(totals), np.intp)
    numbers[order] = np.arange(1, len(order) + 1)
    return numbers[labels], dict(enumerate(order.tolist(), 1))


def _width(low: float, high: float) -> float:
    return (high - low) % 180 or 180


def _text(low: float, high: float) -> str:
    return f"{low:g}-{high:g}"
