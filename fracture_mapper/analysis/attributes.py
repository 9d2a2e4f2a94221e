"""What the traces bring with them: their numbers, and the fields that belong to the user."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from dataclasses import replace

import msgspec
import numpy as np

from fracture_mapper.analysis.site import Site
from fracture_mapper.core.arrays import Column, Floats
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.layers import Layer
from fracture_mapper.core.progress import Progress
from fracture_mapper.io.vectors import RESERVED
from fracture_mapper.results.exported import has_our_fields
from fracture_mapper.results.fields import LAYERS
from fracture_mapper.results.fields.analysis import SPATIAL_TRACES, TRACES
from fracture_mapper.results.fields.schema import types_of
from fracture_mapper.results.result import checksums
from fracture_mapper.results.settings import Settings
from fracture_mapper.results.typed import OF_TRACES, stamped


def with_own_fields(
    progress: Progress, site: Site, measured: Mapping[str, Column]
) -> tuple[Layer, Settings]:
    """The traces as given, with our fields made afresh and then the user's own; and the settings,
    which say which fields are whose."""
    given, names = site.traces, _own_names(site.traces, site.earlier)
    if renamed := [f"{old} as {new}" for old, new in names.items() if old != new]:
        progress.warn(f"Fields whose names the result needs were kept: {', '.join(renamed)}.")
    ours = Layer.nulls(len(given), types_of(TRACES)).columns | {
        **site.typed.over(measured),
        "trace_id": trace_ids(given),
        "confidence": np.where(unedited(given), numbers(given, "confidence"), np.nan),
        "checksum": checksums(given.geometry),
    }
    # A trace that is not measured this time still keeps the set that was typed for it.
    ours["set_id"], typed = np.ma.array(ours["set_id"], copy=True), site.typed.traces
    for row in (row for row, values in typed.items() if "set_id" in values):
        ours["set_id"][row] = typed[row]["set_id"]
    ours = stamped(Layer(ours), OF_TRACES, typed).columns
    field = set_field(site)
    settings = msgspec.structs.replace(
        site.settings,
        set_field=field and names.get(field, field),
        spatial_fields=tuple(sorted(ours.keys() & types_of(SPATIAL_TRACES).keys())),
    )
    return replace(given, columns=ours | {new: given[old] for old, new in names.items()}), settings


def set_field(site: Site) -> str | None:
    """The field that holds the user's own sets, as the traces spell it."""
    wanted, names = site.settings.set_field, {name.lower(): name for name in site.traces.columns}
    if wanted and wanted.lower() not in names:
        raise OptionError(
            f"{site.path} has no field {wanted!r} to take the sets from; give --set-field one of "
            f"its fields ({', '.join(names.values()) or 'it has none'}), or give --sets auto."
        )
    return names[wanted.lower()] if wanted else None


def _own_names(traces: Layer, earlier: Settings | None) -> dict[str, str]:
    """The user's fields, each with its name in the result.

    In a result, a field with one of our names is ours, typed or not. In any other file it is
    the user's own measurement, and is kept as `<name>_input`.
    """
    ours = types_of(LAYERS["traces"]).keys()
    exported = earlier or has_our_fields(traces)
    derived = {*ours, "fid"} if exported else set()
    if earlier:  # a trend_deg that we did not write is the user's compass reading
        derived -= types_of(SPATIAL_TRACES).keys() - set(earlier.spatial_fields)
    taken = {*ours, *RESERVED}
    names: dict[str, str] = {}
    for name, values in traces.columns.items():
        serves_as_ours = name == "trace_id" and np.array_equal(values, trace_ids(traces))
        if not (serves_as_ours or name in derived):
            names[name] = free_name(name, taken, {other.lower() for other in traces.columns})
            taken.add(names[name].lower())
    return names


def trace_ids(traces: Layer) -> Column:
    """The traces' own numbers where they have them; a new or copied trace gets a new one."""
    given = numbers(traces, "trace_id")
    usable = np.flatnonzero((given == np.round(given)) & (np.abs(given) < 2**53))
    keepers = usable[np.unique(given[usable], return_index=True)[1]]
    ids = np.zeros(len(traces), np.int64)
    ids[keepers] = given[keepers]
    others = np.delete(np.arange(len(traces)), keepers)
    ids[others] = ids.max(initial=0) + 1 + np.arange(len(others))
    return ids


def unedited(traces: Layer) -> Column:
    """Which traces still have the vertices that they had when their fields were measured."""
    return np.asarray(numbers(traces, "checksum") == checksums(traces.geometry))


def numbers(traces: Layer, name: str) -> Floats:
    """A numeric field as floats; all NaN if there is no such field."""
    values = traces.columns.get(name)
    if values is None or values.dtype.kind not in "iuf":
        return np.full(len(traces), np.nan)
    return np.asarray(np.ma.filled(values.astype(float), np.nan))


def free_name(name: str, taken: Collection[str], present: Collection[str]) -> str:
    """A user's field keeps its name, or becomes `<name>_input` if we need that."""
    if name.lower() not in taken:
        return name
    tries = (f"{name}_input{number if number > 1 else ''}" for number in itertools.count(1))
    return next(new for new in tries if new.lower() not in {*taken, *present})
