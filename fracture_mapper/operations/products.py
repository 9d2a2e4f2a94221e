"""The declarations of the engineer's products."""

from .common import GEOPACKAGE, RESULT
from .schema import Operation

INTENSITY = Operation(
    name="intensity",
    title="intensity",
    group="Products",
    help="intensity.",
    function="fracture_mapper.analysis.intensity:intensity",
    input=RESULT,
    output=GEOPACKAGE,
)

SCANLINE = Operation(
    name="scanline",
    title="scanline",
    group="Products",
    help="scanline.",
    function="fracture_mapper.analysis.scanline:scanline",
    input=RESULT,
    output=GEOPACKAGE,
)

REPORT = Operation(
    name="report",
    title="report",
    group="Products",
    help="report.",
    function="fracture_mapper.outputs.report:report",
    input=RESULT,
    output=GEOPACKAGE,
)

EXPORT = Operation(
    name="export",
    title="export",
    group="Products",
    help="export.",
    function="fracture_mapper.outputs.export:export",
    input=RESULT,
    output=GEOPACKAGE,
)
