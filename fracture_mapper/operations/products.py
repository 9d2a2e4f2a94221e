"""The declarations of the engineer's products."""

from dataclasses import replace

from .analysis import AREA, LAYER, PIXEL_SIZE, SETTINGS_FROM
from .common import GEOPACKAGE, RESULT
from .field_data import OBSERVED
from .schema import Headline, Kind, Operation, OutputLayer, Parameter

_TRACES = Parameter(
    "result",
    Kind.LINES,
    "Traces",
    "A result of map or analyse, or any digitised lines.",
    required=True,
)
_FOR_PLAIN_LINES = (
    replace(AREA, advanced=True),
    replace(PIXEL_SIZE, advanced=True),
    LAYER,
    SETTINGS_FROM,
)
_FRESH = " Edited results and plain lines are measured afresh first."

INTENSITY = Operation(
    name="intensity",
    title="Intensity grid",
    group="Products",
    help="Maps P21 and P20 on a grid, in all and by set. Each cell divides by its mapped area "
    "only, and is NULL outside the area." + _FRESH,
    function="fracture_mapper.commands.intensity:intensity",
    input=_TRACES,
    output=replace(
        GEOPACKAGE, label="Grid", help="The GeoPackage to write, or the result to add the grid to."
    ),
    options=(
        Parameter(
            "cell_size",
            Kind.NUMBER,
            "Cell size (m)",
            "The side of a cell on the ground. The default gives a cell a few traces.",
            minimum=1e-6,
            metavar="METRES",
        ),
        *_FOR_PLAIN_LINES,
    ),
    layers=(OutputLayer("intensity", "Intensity"),),
    headlines=(
        Headline("cell_size_m", "Cell size (m)"),
        Headline("p21", "P21 of the whole area (m/m²)"),
        Headline("p21_max", "P21 of the most fractured cell (m/m²)"),
    ),
    in_place=True,
)

SCANLINE = Operation(
    name="scanline",
    title="Scanlines and circles",
    group="Products",
    help="Logs scanlines that you draw, or an automatic fan: intersections, frequency, "
    "Terzaghi-corrected spacing by set, and RQD both direct and from frequency. Circular windows "
    "give Mauldon's intensity, density and mean length." + _FRESH,
    function="fracture_mapper.commands.scanline:scanline",
    input=_TRACES,
    output=replace(
        GEOPACKAGE, label="Survey", help="The GeoPackage to write, or the result to add it to."
    ),
    options=(
        Parameter(
            "lines",
            Kind.LINES,
            "Scanlines",
            "Lines that you drew, in any CRS; they may bend. The default is a fan over the area.",
            metavar="LINES",
        ),
        Parameter(
            "radius",
            Kind.NUMBER,
            "Radius of the circles (m)",
            "Circles of this radius are packed into the area. The default holds up to 30 ends.",
            minimum=1e-6,
            metavar="METRES",
        ),
        Parameter(
            "windows",
            Kind.POLYGONS,
            "Circles that you drew",
            "In place of packed ones. A polygon stands for the circle of its centre and area.",
            metavar="POLYGONS",
            advanced=True,
        ),
        Parameter(
            "directions",
            Kind.INTEGER,
            "Directions in the fan",
            "The number of directions, spread evenly from 0 degrees.",
            default=12,
            minimum=1,
            maximum=180,
            metavar="N",
            advanced=True,
        ),
        Parameter(
            "line_spacing",
            Kind.NUMBER,
            "Distance between the fan's lines (m)",
            "The default gives each direction about ten lines.",
            minimum=1e-6,
            metavar="METRES",
            advanced=True,
        ),
        *_FOR_PLAIN_LINES,
    ),
    layers=(
        OutputLayer("intersections", "Intersections", load=False),
        OutputLayer("scanline_log", "Scanlines"),
        OutputLayer("circle_counts", "Circular windows"),
        OutputLayer("scanline_spacing", "Spacing by set"),
        OutputLayer("scanline_sets", "Spacing by scanline and set", load=False),
        OutputLayer("scanline_directions", "RQD by direction", load=False),
    ),
    headlines=(
        Headline("intersection_count", "Number of intersections"),
        Headline("frequency_per_m", "Frequency (1/m)"),
        Headline("rqd", "RQD (%)"),
        Headline("rqd_from_frequency", "RQD from frequency (%)"),
        Headline("rqd_min", "RQD of the worst direction or drawn line (%)"),
        Headline("circle_cover", "Share of the area inside the circles"),
        Headline("circle_p21", "Mauldon's intensity (m/m²)"),
        Headline("circle_p20", "Mauldon's density (1/m²)"),
        Headline("circle_mean_length_m", "Mauldon's mean length (m)"),
    ),
    in_place=True,
)

REPORT = Operation(
    name="report",
    title="Report",
    group="Products",
    help="Writes one self-contained, printable HTML file: the map, sets, distributions, network, "
    "intensity, the domains, RMR, Q and SMR as far as their inputs are known, and a method sheet. "
    "Observations that were given to analyse are the defaults." + _FRESH,
    function="fracture_mapper.commands.report:report",
    input=RESULT,
    output=Parameter(
        "output",
        Kind.NEW_FILE,
        "Report",
        "The HTML file to write.",
        required=True,
        suffixes=(".html", ".htm"),
    ),
    options=(
        Parameter("title", Kind.TEXT, "Title", "The default is the result's name.", metavar="TEXT"),
        Parameter(
            "subtitle",
            Kind.TEXT,
            "Subtitle",
            "A line under the title, such as the project, client and author.",
            metavar="TEXT",
        ),
        Parameter(
            "image",
            Kind.RASTER,
            "Orthophoto",
            "The picture under the traces. The default is the image that was mapped.",
            advanced=True,
        ),
        Parameter(
            "figures",
            Kind.NEW_FOLDER,
            "Folder for the figures",
            "Also save each figure as a file in this folder.",
            metavar="FOLDER",
            advanced=True,
        ),
        Parameter(
            "figure_format",
            Kind.CHOICE,
            "Format of the figures",
            "The format of the saved figures.",
            default="svg",
            choices=("svg", "png"),
            advanced=True,
        ),
        *OBSERVED,
    ),
    headlines=(Headline("rmr", "Basic RMR (1989)"), Headline("q", "Q"), Headline("smr", "SMR")),
)

EXPORT = Operation(
    name="export",
    title="Export",
    group="Products",
    help="Writes a layer as CSV, the traces and faces as DXF with layers for each set, the traces "
    "as FracPaQ nodes, every plane with its X, Y and Z as a CSV for Dips, or each set's inputs "
    "to a fracture network model (dfn)." + _FRESH,
    function="fracture_mapper.commands.export:export",
    input=RESULT,
    output=Parameter(
        "output",
        Kind.NEW_FILE,
        "Exported file",
        "The file to write: .csv, .dxf, or .txt for FracPaQ.",
        required=True,
        suffixes=(".csv", ".dxf", ".txt"),
    ),
    options=(
        Parameter(
            "format",
            Kind.CHOICE,
            "Format",
            "auto goes by the output's ending.",
            default="auto",
            choices=("auto", "csv", "dxf", "fracpaq", "dips", "dfn"),
        ),
        Parameter(
            "layer",
            Kind.TEXT,
            "Layer",
            "Such as sets, facets, readings, domains or intensity. The default is traces: for DXF "
            "in 3D and with the faces, if there are any, and for Dips with faces and readings.",
            metavar="NAME",
            advanced=True,
        ),
    ),
    headlines=(Headline("row_count", "Number of rows or lines written"),),
)
