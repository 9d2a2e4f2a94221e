"""RMR (Bieniawski 1989), Q (Barton, Lien and Lunde 1974) and SMR (Romana 1985), input by input.

Each input is measured on the map, given by the user or missing. A total needs them all. A
value on a limit gets the lower rating.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fracture_mapper.analysis.joints.sets import MEASURED_PLANES
from fracture_mapper.analysis.rock_mass.observed import JOINT_PARTS
from fracture_mapper.analysis.rock_mass.smr import worst_adjustment
from fracture_mapper.analysis.sets.ratings import (
    LEAST_Q_RQD,
    has_true_spacing,
    persistence_rating,
    rqd_rating,
    spacing_rating,
)
from fracture_mapper.core.layers import Row
from fracture_mapper.geometry.poles import orientation_text, parse_orientation
from fracture_mapper.operations.field_data import EXCAVATION, RMR_WORDS
from fracture_mapper.results.typed import has_plane, marks_of

MEASURED, GIVEN, MISSING = "measured", "given", "missing"
_BASIC = "Basic RMR"
_COARSE_M = 0.025  # a quarter of the piece that RQD turns on
_STRENGTH_RATINGS = (0, 1, 2, 4, 7, 12, 15)
_UCS_MPA, _POINT_LOAD_MPA = (1, 5, 25, 50, 100, 250), (0, 0, 0, 2, 4, 10)
_SEPARATION_MM, _SEPARATION_RATINGS = (1e-9, 0.1, 1, 5), (6, 5, 4, 1, 0)
_MOST_CENSORED = 0.25
_LEAST_SLOPE_DEG = 10.0  # flatter ground is a pavement, and says nothing of a cut in it
_FIFTHS = (20, 40, 60, 80)
_RMR_CLASSES = ("V, very poor", "IV, poor", "III, fair", "II, good", "I, very good")
_SMR_CLASSES = ("V, very bad", "IV, bad", "III, normal", "II, good", "I, very good")
_Q_LIMITS = (0.01, 0.1, 1, 4, 10, 40, 100, 400)
_Q_CLASSES = (
    *("exceptionally poor", "extremely poor", "very poor", "poor", "fair"),
    *("good", "very good", "extremely good", "exceptionally good"),
)


@dataclass(frozen=True)
class Input:
    name: str
    origin: str
    text: str  # its value or, if it is missing, how to give it
    number: float | None = None  # its rating, or its factor


@dataclass(frozen=True)
class Total:
    inputs: list[Input]
    value: float | None
    grade: str | None


@dataclass(frozen=True)
class RockMass:
    rmr: Total  # the basic one
    adjusted: Total | None  # with the adjustment for orientation, if that was given
    q: Total
    smr: Total
    cautions: list[str]  # why the rock may be worse than the totals say

    @classmethod
    def of(cls, mass: Row, sets: Sequence[Row], observed: Mapping[str, Any]) -> RockMass:
        """From a row of `domains` or its like for a whole site, the rows of its sets, and what
        was observed. The row's `is_coarse` says that the map cannot give RQD."""
        rqd, value = _rqd(mass, observed)
        rated = Input(rqd.name, rqd.origin, rqd.text, None if value is None else rqd_rating(value))
        parts = [_strength(observed), rated, _spacing(mass, sets), *_condition(sets, observed)]
        rmr = _summed([*parts, _word("Groundwater", "water", observed)], _RMR_CLASSES)
        basic = Input(_BASIC, MISSING if rmr.value is None else "", "", rmr.value)
        turned = Input("Orientation", GIVEN, "", observed.get("orientation_rating"))
        return cls(
            rmr,
            None if turned.number is None else _summed([basic, turned], _RMR_CLASSES),
            _q(rqd, mass, observed),
            _summed([basic, *_slope_inputs(mass, sets, observed)], _SMR_CLASSES),
            list(_cautions(mass, sets, observed)),
        )

    def fields(self) -> Row:
        totals = {"rmr": self.rmr, "q": self.q, "smr": self.smr}
        lacking = (i.name for total in totals.values() for i in total.inputs if i.origin == MISSING)
        missing = ", ".join(name for name in dict.fromkeys(lacking) if name != _BASIC)
        return {name: total.value for name, total in totals.items()} | {"missing": missing or None}


def is_coarse(summary: Row) -> bool:
    return any((summary[name] or 0) > _COARSE_M for name in ("pixel_size_m", "snap_m"))


def _summed(inputs: list[Input], classes: Sequence[str]) -> Total:
    if any(each.origin == MISSING for each in inputs):
        return Total(inputs, None, None)
    value = min(max(round(sum(each.number or 0 for each in inputs), 1), 0), 100)
    return Total(inputs, value, classes[bisect_left(_FIFTHS, round(value))])


def _missing(name: str, *options: str) -> Input:
    return Input(name, MISSING, f"give {' or '.join('--' + o.replace('_', '-') for o in options)}")


def _word(name: str, option: str, observed: Mapping[str, Any]) -> Input:
    if option not in observed:
        return _missing(name, option)
    ratings = RMR_WORDS.get(option, EXCAVATION)
    return Input(name, GIVEN, observed[option].replace("-", " "), ratings[observed[option]])


def _strength(observed: Mapping[str, Any]) -> Input:
    for option, test, limits in (
        ("ucs", "UCS", _UCS_MPA),
        ("point_load", "Is(50)", _POINT_LOAD_MPA),
    ):
        if option in observed:
            rating = _STRENGTH_RATINGS[bisect_left(limits, observed[option])]
            return Input("Strength", GIVEN, f"{test} {observed[option]:g} MPa", rating)
    return _missing("Strength", "ucs", "point_load")


def _rqd(mass: Row, observed: Mapping[str, Any]) -> tuple[Input, float | None]:
    """As Q takes it, and its plain value. A map with no traces is no proof of sound rock."""
    if "rqd" in observed:
        origin, value, text = GIVEN, observed["rqd"], f"{observed['rqd']:g}%"
    elif (
        mass["rqd"] is None
        or mass["is_coarse"]
        or not (mass["trace_count"] or mass["broken_share"])
    ):
        return _missing("RQD", "rqd"), None
    else:
        origin, value, text = MEASURED, mass["rqd"], f"{mass['rqd']:.1f}%, in the worst direction"
    return Input("RQD", origin, text, max(value, LEAST_Q_RQD)), value


def _spacing(mass: Row, sets: Sequence[Row]) -> Input:
    """Of the closest set; or of all the traces, if the random ones outweigh every set."""
    choices = []
    for row in (row for row in sets if row["spacing_m"] is not None):
        kind = "" if has_true_spacing(row) else ", apparent"
        choices.append((row["spacing_m"], _origin(row, "spacing_m"), f"in {row['name']}{kind}"))
    longest = max(sets, key=lambda row: row["length_share"] or 0, default=None)
    if mass["frequency_per_m"] and (not choices or (longest and longest["set_id"] == 0)):
        choices.append((1 / mass["frequency_per_m"], MEASURED, "between traces of any direction"))
    if not choices:
        return Input("Spacing", MISSING, "the map gives none; type a set's spacing_m")
    spacing, origin, whose = min(choices)
    return Input("Spacing", origin, f"{spacing:.3g} m {whose}", spacing_rating(spacing))


def _condition(sets: Sequence[Row], observed: Mapping[str, Any]) -> Iterator[Input]:
    if "joint_condition" in observed:
        yield Input("Joint condition", GIVEN, "rated as a whole", observed["joint_condition"])
        return
    if rows := [row for row in sets if row["persistence_m"] is not None]:
        row = max(rows, key=lambda row: row["persistence_m"])
        text, rating = f"{row['persistence_m']:.3g} m in {row['name']}", persistence_rating(row)
        yield Input("Persistence", _origin(row, "persistence_m"), text, rating)
    else:
        yield _missing("Persistence", "joint_condition")
    if "separation" in observed:
        rating = _SEPARATION_RATINGS[bisect_right(_SEPARATION_MM, observed["separation"])]
        yield Input("Separation", GIVEN, f"{observed['separation']:g} mm", rating)
    else:
        yield _missing("Separation", "separation")
    yield from (_word(option.capitalize(), option, observed) for option in JOINT_PARTS[1:])


def _origin(row: Row, field: str) -> str:
    return GIVEN if field in marks_of(row) else MEASURED


def _q(rqd: Input, mass: Row, observed: Mapping[str, Any]) -> Total:
    inputs = [rqd]
    for name in ("Jn", "Jr", "Ja", "Jw", "SRF"):
        if (option := name.lower()) in observed:
            inputs.append(Input(name, GIVEN, "", observed[option]))
        elif option == "jn" and mass["jn"]:
            count = mass["set_count"]
            inputs.append(Input(name, MEASURED, f"{count} set{'s' * (count > 1)}", mass["jn"]))
        else:
            inputs.append(_missing(name, option))
    factors = [each.number for each in inputs if each.number is not None]
    if len(factors) < len(inputs):
        return Total(inputs, None, None)
    value = math.prod(factors[::2]) / math.prod(factors[1::2])
    return Total(inputs, value, _Q_CLASSES[bisect_left(_Q_LIMITS, round(value, 9))])


def _slope_inputs(mass: Row, sets: Sequence[Row], observed: Mapping[str, Any]) -> Iterator[Input]:
    slope = None
    if "slope" in observed:
        slope = parse_orientation(observed["slope"], "--slope")
    elif (mass["slope_dip_deg"] or 0) >= _LEAST_SLOPE_DEG:
        slope = mass["slope_dip_deg"], mass["slope_dip_direction_deg"]
    origin = MEASURED if mass["has_dsm"] and "slope" not in observed else GIVEN
    yield Input("Slope", origin, orientation_text(*slope)) if slope else _missing("Slope", "slope")
    joints = [row for row in sets if row["set_id"] != 0]
    if (unknown := [row["name"] for row in joints if not has_plane(row)]) or not joints:
        whose = f"no plane is known for {', '.join(unknown)}" if unknown else "there is no set"
        yield Input("Joint planes", MISSING, f"{whose}; give --readings or --dsm")
    elif slope:
        worst = worst_adjustment(joints, slope)
        text = f"{worst.mode} on {worst.name}: F1 {worst.f1:g}, F2 {worst.f2:g}, F3 {worst.f3}"
        sources = {r.get("plane_source") for r in joints if r["name"] in worst.name.split(" + ")}
        origin = MEASURED if sources <= MEASURED_PLANES else GIVEN
        yield Input("Joint planes", origin, text, worst.value)
    yield _word("Excavation", "excavation", observed)


def _cautions(mass: Row, sets: Sequence[Row], observed: Mapping[str, Any]) -> Iterator[str]:
    joints = [row for row in sets if row["set_id"] != 0]
    if names := [r["name"] for r in joints if r["spacing_m"] and not has_true_spacing(r)]:
        yield f"The spacing of {', '.join(names)} is apparent, and the true one may be closer."
    if names := [row["name"] for row in joints if row["spacing_m"] is None]:
        yield f"No spacing is known for {', '.join(names)}; measure it, and type it into sets."
    if "rqd" not in observed and (names := [row["name"] for row in joints if not row["count"]]):
        yield f"RQD is measured on the face, so it leaves out {', '.join(names)}."
    if (mass["censored_share"] or 0) > _MOST_CENSORED and "joint_condition" not in observed:
        yield "Many traces leave the mapped rock, so their persistence may be higher."
    if mass["has_dsm"] and "excavation" in observed and "slope" not in observed:
        yield "SMR is for the DSM's mean slope; give --slope for a steeper bench or face."
    if mass["broken_share"]:
        yield "Only RQD takes in the broken zones."
    if observed.get("infill", "none") != "none":
        yield "Infill outweighs roughness, so Bieniawski rates a filled joint as a whole."
