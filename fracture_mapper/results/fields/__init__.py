"""Every layer's fields, in order. Tables, QGIS's aliases and the reference are built from these."""

from __future__ import annotations

from collections.abc import Sequence

from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.results.fields.analysis import ANALYSIS_LAYERS
from fracture_mapper.results.fields.facets import FACET_LAYERS
from fracture_mapper.results.fields.field_data import FIELD_LAYERS
from fracture_mapper.results.fields.papers import PAPER_LAYERS
from fracture_mapper.results.fields.sampling import SAMPLING_LAYERS
from fracture_mapper.results.fields.schema import Field, types_of

RESULT_LAYERS = {**ANALYSIS_LAYERS, **FIELD_LAYERS, **FACET_LAYERS}
LAYERS: dict[str, tuple[Field, ...]] = {**RESULT_LAYERS, **SAMPLING_LAYERS, **PAPER_LAYERS}


def table(name: str, rows: Sequence[Row]) -> Layer:
    """Rows as the table of that name. What a row lacks is NULL."""
    return Layer.table(rows, types_of(LAYERS[name]))
