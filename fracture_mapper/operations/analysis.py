"""The declaration of `analyse`."""

from .common import GEOPACKAGE
from .schema import Headline, Kind, Layer, Operation, Parameter

ANALYSE = Operation(
    name="analyse",
    title="Analyse traces",
    group="Stages",
    help="Measures any fracture traces, groups them in sets and describes their network.",
    function="fracture_mapper.analysis.stage:analyse",
    input=Parameter("lines", Kind.LINES, "Traces", "Mapped or digitised lines.", required=True),
    output=GEOPACKAGE,
    options=(
        Parameter("image", Kind.RASTER, "Orthophoto", "The image, for aperture and the area."),
        Parameter(
            "settings_from",
            Kind.RESULT,
            "Earlier result",
            "A result whose area and recorded settings are the defaults, in place of the input's.",
            in_qgis=False,
        ),
    ),
    layers=(Layer("traces", "Traces"), Layer("area", "Mapped area")),
    headlines=(Headline("trace_count", "Number of traces"),),
    in_place=True,
)
