"""A result of an earlier format, read as one of today's. The file itself is left as it is.

| Format | Added |
|---|---|
| 2 | `cover`, `broken_zones`, their shares, `hidden_length_m`, `warnings`, `area_record`, and |
|   | `footprint` wherever the valid pixels are known |
| 3 | `readings`, `domains`, `domain_sets`, a set's `colour`, `reading_count`, `block_volume_m3` |
| 4 | `facets`, `facets_3d`, `facet_record`, the fields that count faces, a set's `spacing_source` |
|   | and `persistence_source`, a trace's `chainage_m`, and a reading's `moved_to` |

Each format has a result in tests/results/formats/ that the release wrote.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.results.area import PIXELS
from fracture_mapper.results.fields import LAYERS
from fracture_mapper.results.fields.facets import FACET_LAYERS
from fracture_mapper.results.fields.field_data import FIELD_LAYERS
from fracture_mapper.results.fields.schema import types_of
from fracture_mapper.results.geopackage import edited_layers

FORMAT_VERSION = 4
Readers = dict[str, Callable[[], Layer]]  # for each layer, what reads it when it is asked for


def migrated(path: Path, summary: Row, readers: Readers) -> tuple[Row, Readers]:
    for step in _STEPS[max(int(summary["format_version"]), 1) - 1 :]:
        summary, readers = step(path, summary, readers)
    return summary, readers


def _from_1(path: Path, summary: Row, readers: Readers) -> tuple[Row, Readers]:
    """All the area counted as rock, and it stood for the valid pixels unless they were cut."""
    share = 0.0 if "area" in readers and len(readers["area"]()) else None
    was_pixels = summary.get("area_source") == PIXELS and "area" in readers
    if was_pixels and "area" not in edited_layers(path, ["area"]):
        readers = readers | {"footprint": lambda: replace(readers["area"](), columns={})}
    return summary | {"cover_share": share, "broken_share": share, "warnings": None}, readers


def _from_2(path: Path, summary: Row, readers: Readers) -> tuple[Row, Readers]:
    """Layers that have the new names are the user's own, and not yet in our form."""
    return summary, {name: read for name, read in readers.items() if name not in FIELD_LAYERS}


def _from_3(path: Path, summary: Row, readers: Readers) -> tuple[Row, Readers]:
    """No faces were sought, so their fields are NULL, as is any other that a format lacked."""
    readers = {name: read for name, read in readers.items() if name not in FACET_LAYERS}
    for name in readers.keys() & {"sets", "domains", "domain_sets"}:
        readers[name] = partial(_with_new_fields, name, readers[name])
    return dict.fromkeys(types_of(LAYERS["summary"])) | summary, readers


def _with_new_fields(name: str, read: Callable[[], Layer]) -> Layer:
    layer = read()
    return replace(
        layer, columns=Layer.nulls(len(layer), types_of(LAYERS[name])).columns | layer.columns
    )


_STEPS = (_from_1, _from_2, _from_3)
