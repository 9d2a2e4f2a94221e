"""The declaration of `trace`."""

from .common import GEOPACKAGE
from .schema import Headline, Kind, Layer, Operation, Parameter

TRACE = Operation(
    name="trace",
    title="Trace fractures",
    group="Stages",
    help="Turns a probability raster or a mask into whole fracture traces.",
    function="fracture_mapper.tracing.stage:trace",
    input=Parameter(
        "raster", Kind.RASTER, "Probability or mask", "A probability raster or mask.", required=True
    ),
    output=GEOPACKAGE,
    layers=(Layer("traces", "Traces"), Layer("area", "Mapped area")),
    headlines=(Headline("trace_count", "Number of traces"),),
)
