"""The declaration of `rectify`."""

from .schema import Headline, Kind, Operation, Parameter


def _metres(name: str, label: str, text: str, advanced: bool = False) -> Parameter:
    return Parameter(
        name, Kind.NUMBER, label, text, minimum=0.00001, metavar="METRES", advanced=advanced
    )


RECTIFY = Operation(
    name="rectify",
    title="Square-on image from one photo",
    group="Prepare",
    help="Turns one oblique photo of a flat face into a square-on image to scale, ready to map. "
    "Give the corners of a level rectangle of known size, or four or more points of known "
    "position, spread widely. Lens distortion and relief are not corrected.",
    function="fracture_mapper.commands.rectify:rectify",
    input=Parameter("photo", Kind.RASTER, "Photo", "A photo of the face.", required=True),
    output=Parameter(
        "output",
        Kind.NEW_RASTER,
        "Square-on image",
        "The image to write.",
        required=True,
        suffixes=(".tif", ".tiff"),
    ),
    options=(
        _metres("width", "Width of the rectangle (m)", "The length of its level sides."),
        _metres("height", "Height of the rectangle (m)", "The length of its other sides."),
        Parameter(
            "points",
            Kind.POINTS,
            "Points of known position",
            "A layer of points drawn on the photo, with the fields x and y in metres right and up "
            "the face, or with surveyed x (east), y (north) and z, which give the face's bearing "
            "too. A CSV table also needs each point's column and row, as a photo viewer shows "
            "them. With a width and height, the points are the rectangle's corners.",
            metavar="FILE",
        ),
        Parameter(
            "corners",
            Kind.TEXT,
            "Corners as pixel numbers",
            "The rectangle's four corners in any order, each as its column and row from the top "
            "left, as a photo viewer shows them: 210,180 1630,95 1655,1190 190,1040.",
            metavar='"COLUMN,ROW ..."',
            advanced=True,
        ),
        _metres(
            "margin",
            "Margin around the points (m)",
            "How much to keep beyond the points. The default is the whole photo, out to twice "
            "the distance of the farthest point.",
            advanced=True,
        ),
        _metres(
            "pixel_size",
            "Pixel size (m)",
            "The default keeps the photo's finest detail between the points.",
            advanced=True,
        ),
        Parameter(
            "crs",
            Kind.TEXT,
            "CRS of the survey",
            "Such as EPSG:32633. Without one, surveyed points are in metres, with y north.",
            advanced=True,
        ),
    ),
    headlines=(
        Headline("pixel_size_m", "Pixel size (m)"),
        Headline("residual_m", "Misfit of the points (m)"),
        Headline("face_dip_deg", "Dip of the face"),
        Headline("face_dip_direction_deg", "Dip direction of the face"),
    ),
)
