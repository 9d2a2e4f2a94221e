"""Fracture Mapper from Python. Each command is the function of the same name.

    from fracture_mapper import api
    summary = api.map("slope.tif", "slope.gpkg", report="slope.html")

Each also takes `overwrite`, and `progress`, which is called with a fraction and a label and may
raise to cancel. It returns the summary that `--json` prints, or raises a `FractureMapperError`.

`map_array`, `trace_array` and `analyse_lines` take arrays and Shapely lines in place of files, and
return a `Result`, which `save` writes.
"""

# Written by `make reference` from operations/ and scripts/api.py. Edit those, not this.

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from fracture_mapper.commands.runner import run
from fracture_mapper.core.errors import FractureMapperError as FractureMapperError
from fracture_mapper.core.job import Summary
from fracture_mapper.core.progress import ProgressListener
from fracture_mapper.operations import OPERATIONS

StrPath = str | PathLike[str]

if TYPE_CHECKING:
    from fracture_mapper.commands.in_memory import analyse_lines as analyse_lines
    from fracture_mapper.commands.in_memory import map_array as map_array
    from fracture_mapper.commands.in_memory import save as save
    from fracture_mapper.commands.in_memory import trace_array as trace_array
    from fracture_mapper.results.result import Result as Result
else:

    def __getattr__(name: str) -> Any:
        """These load every stage, which a command that needs only one should not wait for."""
        if name not in ("Result", "analyse_lines", "map_array", "save", "trace_array"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from fracture_mapper.commands import in_memory

        return getattr(in_memory, name)


def map(
    image: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    model: StrPath = "msem-light",
    cover: Literal["auto", "none"] = "auto",
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    tile_size: int | None = None,
    scheduler: str | None = None,
    sensitivity: float = 0.5,
    min_length: float = 10,
    min_length_m: float | None = None,
    area: StrPath | None = None,
    pixel_size: float | None = None,
    dsm: StrPath | None = None,
    dsm_unit: Literal["m", "cm", "mm", "ft"] | None = None,
    dsm_noise: float | None = None,
    facets: Literal["auto", "afresh", "none"] | None = None,
    readings: StrPath | None = None,
    declination: float | None = None,
    convention: Literal["dip-direction", "right-hand", "left-hand"] | None = None,
    domains: StrPath | None = None,
    sets: str | None = None,
    snap: float | None = None,
    scale_line: StrPath | None = None,
    scale_length: float | None = None,
    surface: Literal["plan", "face"] | None = None,
    face: str | None = None,
    ucs: float | None = None,
    point_load: float | None = None,
    separation: float | None = None,
    roughness: Literal["very-rough", "rough", "slight", "smooth", "slickensided"] | None = None,
    infill: Literal["none", "hard-thin", "hard-thick", "soft-thin", "soft-thick"] | None = None,
    weathering: Literal["none", "slight", "moderate", "high", "decomposed"] | None = None,
    joint_condition: float | None = None,
    water: Literal["dry", "damp", "wet", "dripping", "flowing"] | None = None,
    orientation_rating: float | None = None,
    rqd: float | None = None,
    jn: float | None = None,
    jr: float | None = None,
    ja: float | None = None,
    jw: float | None = None,
    srf: float | None = None,
    excavation: Literal["natural", "presplit", "smooth", "normal", "poor"] | None = None,
    slope: str | None = None,
    probability: StrPath | None = None,
    report: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Goes from an orthophoto to measured fracture traces, with their sets, persistence, aperture
    and network, in one GeoPackage. It chains detect, trace and analyse.

    Args:
        image: An orthophoto or plain photo of rock.
        output: The GeoPackage to write or, for several images, a folder.
        model: A shipped model's name, or an ONNX file of a one-class segmenter.
        cover: auto finds the vegetation, soil, sky and deep shadow that hide the rock, so that they
            are left out of the mapped area. none takes the whole image as rock.
        device: Where the network runs. auto takes a GPU if the engine has GPU support and finds
            one.
        tile_size: The longest side of the tiles that the network sees. The model sets the default.
        scheduler: Run the network on the workers of a Dask cluster, such as tcp://host:8786. They
            must see the image at the same path.
        sensitivity: From 0 to 1. Higher keeps fainter fractures, and more false ones; 0.5 is the
            model's own operating point. A mask has no faint pixels, so it is not affected.
        min_length: Traces shorter than this many pixels are left out. It applies to whole traces,
            after their pieces have been joined.
        min_length_m: Traces shorter than this on the image are left out. It takes the place of the
            minimum in pixels, and needs a scale.
        area: The ground to measure. It cuts the image's valid pixels, and cover is still left out
            of it. Layers called cover and broken_zones beside one called area are used too. Lines
            with no image use their file's area layer, or else their convex hull.
        pixel_size: The scale of an image with no map CRS. For lines with no image, the metres in
            one unit.
        dsm: Heights in plan, or depth toward the viewer on a face, on any grid. It gives dip and
            dip direction, and lengths and areas along the surface.
        dsm_unit: The default is the unit that the DSM declares, or else the unit of its CRS, or
            metres.
        dsm_noise: The standard deviation of the DSM's errors. A plane needs relief well above it.
            It is measured from the DSM unless given.
        facets: auto, the default, uses the joint faces that the DSM shows together with the traces,
            less any that you have deleted. afresh brings those back, and none uses traces alone.
        readings: A table or a point layer, with dip and either dip direction or strike. They join
            the sets, give them planes, and add those that the face hides.
        declination: Added to the readings' directions, so east is positive. Without it they are
            taken as from true north.
        convention: For a file that does not say: dip directions, or strikes with the dip to the
            right or to the left.
        domains: Parts of the site, such as benches or chainages. Each gets its own sets, intensity
            and ratings.
        sets: auto finds the sets and their number, and is the default. Or give their number, ranges
            of degrees such as 160-20,60-110, or bins30 or bins60 for fixed bins.
        snap: An end this near to another trace abuts it. In map units if there is no scale. The
            default, or 0, is a tolerance that suits the data.
        scale_line: One line drawn along a tape or staff in a plain photo, in place of a pixel size.
        scale_length: The true length of the scale line.
        surface: plan gives azimuths and face gives rakes. The default is plan with a map CRS, and
            face with a local CRS or none.
        face: The plane that a facade image is projected on, such as 80/135; a dip over 90
            overhangs. With a DSM it gives true orientations.
        ucs: For RMR: uniaxial compressive strength.
        point_load: For RMR: Is(50), in place of UCS.
        separation: For RMR: the opening at depth.
        roughness: For RMR.
        infill: For RMR. Thick is over 5 mm.
        weathering: For RMR.
        joint_condition: For RMR: in place of persistence, separation, roughness, infill and
            weathering.
        water: For RMR.
        orientation_rating: Added to the basic RMR. In a tunnel: 0 very favourable, -2 favourable,
            -5 fair, -10 unfavourable, -12 very unfavourable.
        rqd: From core or a tape, in place of the map's.
        jn: For Q: in place of the map's, as at a portal or an intersection.
        jr: For Q: the joint roughness number.
        ja: For Q: the joint alteration number.
        jw: For Q: the joint water factor.
        srf: For Q: the stress reduction factor.
        excavation: For SMR: a natural slope, or the kind of blasting. Mechanical digging is normal.
        slope: For SMR, such as 60/180. The default is the screened slope, the DSM's or the face's.
        probability: Also keep the probability raster.
        report: Also write the HTML report.
    """
    return run(OPERATIONS["map"], locals(), overwrite, progress)


def facets(
    cloud: StrPath,
    output: StrPath,
    *,
    sets: int | None = None,
    crs: str | None = None,
    up: Literal["z", "y"] | None = None,
    unit: Literal["m", "cm", "mm", "ft"] | None = None,
    face: str | None = None,
    dsm_unit: Literal["m", "cm", "mm", "ft"] | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Finds the exposed faces of joints, each with its outline in 3D, its plane and its size. It
    groups them in sets, with true spacing and persistence. The result can be screened, reported and
    exported; delete any false face, and run analyse on it.

    Args:
        cloud: A point cloud or a mesh, with or without colour, or a DSM.
        output: The GeoPackage to write.
        sets: The default is as many as stand out from the random faces.
        crs: Such as EPSG:32633, for a cloud that records none. Without a CRS, y is taken as north.
        up: Surveys have z up, which is the default. Blender and phone apps often write y up.
        unit: For a cloud or mesh with no CRS. The default is metres.
        face: The plane that a wall's DSM is projected on, unless face-ortho has recorded it.
        dsm_unit: The default is the unit that the DSM declares, or else the unit of its CRS, or
            metres.
    """
    return run(OPERATIONS["facets"], locals(), overwrite, progress)


def detect(
    image: StrPath,
    output: StrPath,
    *,
    model: StrPath = "msem-light",
    cover: Literal["auto", "none"] = "auto",
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    tile_size: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Runs the network over an image and writes, on the image's own grid, the probability that each
    pixel lies on a fracture's centreline, and that the rock there is hidden.

    Args:
        image: An orthophoto or plain photo of rock.
        output: The probability GeoTIFF to write.
        model: A shipped model's name, or an ONNX file of a one-class segmenter.
        cover: auto finds the vegetation, soil, sky and deep shadow that hide the rock, so that they
            are left out of the mapped area. none takes the whole image as rock.
        device: Where the network runs. auto takes a GPU if the engine has GPU support and finds
            one.
        tile_size: The longest side of the tiles that the network sees. The model sets the default.
        scheduler: Run the network on the workers of a Dask cluster, such as tcp://host:8786. They
            must see the image at the same path.
    """
    return run(OPERATIONS["detect"], locals(), overwrite, progress)


def trace(
    raster: StrPath,
    output: StrPath,
    *,
    sensitivity: float = 0.5,
    min_length: float = 10,
    min_length_m: float | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Turns a probability raster or a mask into whole fracture traces.

    Args:
        raster: A probability raster or mask.
        output: The GeoPackage to write.
        sensitivity: From 0 to 1. Higher keeps fainter fractures, and more false ones; 0.5 is the
            model's own operating point. A mask has no faint pixels, so it is not affected.
        min_length: Traces shorter than this many pixels are left out. It applies to whole traces,
            after their pieces have been joined.
        min_length_m: Traces shorter than this on the image are left out. It takes the place of the
            minimum in pixels, and needs a scale.
    """
    return run(OPERATIONS["trace"], locals(), overwrite, progress)


def follow(
    lines: StrPath,
    output: StrPath,
    *,
    image: StrPath,
    reach: float | None = None,
    model: StrPath = "msem-light",
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    layer: str | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Moves rough lines onto the fractures beside them. Two end points are enough for most
    fractures. The lines keep their order and their fields.

    Args:
        lines: Lines of two vertices or more.
        output: The GeoPackage to write.
        image: The image that the lines were drawn on.
        reach: How far from its fracture a vertex may have been put. The default is 12 pixels, or
            more in an enlarged image.
        model: A shipped model's name, or an ONNX file of a one-class segmenter.
        device: Where the network runs. auto takes a GPU if the engine has GPU support and finds
            one.
        layer: The layer of lines, if the file has several and none is called traces.
    """
    return run(OPERATIONS["follow"], locals(), overwrite, progress)


def analyse(
    lines: StrPath,
    output: StrPath,
    *,
    image: StrPath | None = None,
    area: StrPath | None = None,
    pixel_size: float | None = None,
    dsm: StrPath | None = None,
    dsm_unit: Literal["m", "cm", "mm", "ft"] | None = None,
    dsm_noise: float | None = None,
    facets: Literal["auto", "afresh", "none"] | None = None,
    readings: StrPath | None = None,
    declination: float | None = None,
    convention: Literal["dip-direction", "right-hand", "left-hand"] | None = None,
    domains: StrPath | None = None,
    sets: str | None = None,
    set_field: str | None = None,
    snap: float | None = None,
    scale_line: StrPath | None = None,
    scale_length: float | None = None,
    surface: Literal["plan", "face"] | None = None,
    face: str | None = None,
    ucs: float | None = None,
    point_load: float | None = None,
    separation: float | None = None,
    roughness: Literal["very-rough", "rough", "slight", "smooth", "slickensided"] | None = None,
    infill: Literal["none", "hard-thin", "hard-thick", "soft-thin", "soft-thick"] | None = None,
    weathering: Literal["none", "slight", "moderate", "high", "decomposed"] | None = None,
    joint_condition: float | None = None,
    water: Literal["dry", "damp", "wet", "dripping", "flowing"] | None = None,
    orientation_rating: float | None = None,
    rqd: float | None = None,
    jn: float | None = None,
    jr: float | None = None,
    ja: float | None = None,
    jw: float | None = None,
    srf: float | None = None,
    excavation: Literal["natural", "presplit", "smooth", "normal", "poor"] | None = None,
    slope: str | None = None,
    layer: str | None = None,
    settings_from: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Measures any fracture traces, groups them in sets and describes their network. Run it again
    after editing a result: your lines and fields are kept, every derived value is made afresh, and
    the settings recorded in the result are the defaults.

    Args:
        lines: Mapped or digitised lines.
        output: The GeoPackage to write.
        image: The image, for aperture and the area.
        area: The ground to measure. It cuts the image's valid pixels, and cover is still left out
            of it. Layers called cover and broken_zones beside one called area are used too. Lines
            with no image use their file's area layer, or else their convex hull.
        pixel_size: The scale of an image with no map CRS. For lines with no image, the metres in
            one unit.
        dsm: Heights in plan, or depth toward the viewer on a face, on any grid. It gives dip and
            dip direction, and lengths and areas along the surface.
        dsm_unit: The default is the unit that the DSM declares, or else the unit of its CRS, or
            metres.
        dsm_noise: The standard deviation of the DSM's errors. A plane needs relief well above it.
            It is measured from the DSM unless given.
        facets: auto, the default, uses the joint faces that the DSM shows together with the traces,
            less any that you have deleted. afresh brings those back, and none uses traces alone.
        readings: A table or a point layer, with dip and either dip direction or strike. They join
            the sets, give them planes, and add those that the face hides.
        declination: Added to the readings' directions, so east is positive. Without it they are
            taken as from true north.
        convention: For a file that does not say: dip directions, or strikes with the dip to the
            right or to the left.
        domains: Parts of the site, such as benches or chainages. Each gets its own sets, intensity
            and ratings.
        sets: auto finds the sets and their number, and is the default. Or give their number, ranges
            of degrees such as 160-20,60-110, or bins30 or bins60 for fixed bins.
        set_field: Each value of this field is a set. Traces where it is empty or 0 are random.
        snap: An end this near to another trace abuts it. In map units if there is no scale. The
            default, or 0, is a tolerance that suits the data.
        scale_line: One line drawn along a tape or staff in a plain photo, in place of a pixel size.
        scale_length: The true length of the scale line.
        surface: plan gives azimuths and face gives rakes. The default is plan with a map CRS, and
            face with a local CRS or none.
        face: The plane that a facade image is projected on, such as 80/135; a dip over 90
            overhangs. With a DSM it gives true orientations.
        ucs: For RMR: uniaxial compressive strength.
        point_load: For RMR: Is(50), in place of UCS.
        separation: For RMR: the opening at depth.
        roughness: For RMR.
        infill: For RMR. Thick is over 5 mm.
        weathering: For RMR.
        joint_condition: For RMR: in place of persistence, separation, roughness, infill and
            weathering.
        water: For RMR.
        orientation_rating: Added to the basic RMR. In a tunnel: 0 very favourable, -2 favourable,
            -5 fair, -10 unfavourable, -12 very unfavourable.
        rqd: From core or a tape, in place of the map's.
        jn: For Q: in place of the map's, as at a portal or an intersection.
        jr: For Q: the joint roughness number.
        ja: For Q: the joint alteration number.
        jw: For Q: the joint water factor.
        srf: For Q: the stress reduction factor.
        excavation: For SMR: a natural slope, or the kind of blasting. Mechanical digging is normal.
        slope: For SMR, such as 60/180. The default is the screened slope, the DSM's or the face's.
        layer: The layer of lines, if the file has several and none is called traces.
        settings_from: A result whose area and recorded settings are the defaults, in place of the
            input's.
    """
    return run(OPERATIONS["analyse"], locals(), overwrite, progress)


def intensity(
    result: StrPath,
    output: StrPath,
    *,
    cell_size: float | None = None,
    area: StrPath | None = None,
    pixel_size: float | None = None,
    layer: str | None = None,
    settings_from: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Maps P21 and P20 on a grid, in all and by set. Each cell divides by its mapped area only, and
    is NULL outside the area. Edited results and plain lines are measured afresh first.

    Args:
        result: A result of map or analyse, or any digitised lines.
        output: The GeoPackage to write, or the result to add the grid to.
        cell_size: The side of a cell on the ground. The default gives a cell a few traces.
        area: The ground to measure. It cuts the image's valid pixels, and cover is still left out
            of it. Layers called cover and broken_zones beside one called area are used too. Lines
            with no image use their file's area layer, or else their convex hull.
        pixel_size: The scale of an image with no map CRS. For lines with no image, the metres in
            one unit.
        layer: The layer of lines, if the file has several and none is called traces.
        settings_from: A result whose area and recorded settings are the defaults, in place of the
            input's.
    """
    return run(OPERATIONS["intensity"], locals(), overwrite, progress)


def scanline(
    result: StrPath,
    output: StrPath,
    *,
    lines: StrPath | None = None,
    radius: float | None = None,
    windows: StrPath | None = None,
    directions: int = 12,
    line_spacing: float | None = None,
    area: StrPath | None = None,
    pixel_size: float | None = None,
    layer: str | None = None,
    settings_from: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Logs scanlines that you draw, or an automatic fan: intersections, frequency, Terzaghi-
    corrected spacing by set, and RQD both direct and from frequency. Circular windows give
    Mauldon's intensity, density and mean length. Edited results and plain lines are measured afresh
    first.

    Args:
        result: A result of map or analyse, or any digitised lines.
        output: The GeoPackage to write, or the result to add it to.
        lines: Lines that you drew, in any CRS; they may bend. The default is a fan over the area.
        radius: Circles of this radius are packed into the area. The default holds up to 30 ends.
        windows: In place of packed ones. A polygon stands for the circle of its centre and area.
        directions: The number of directions, spread evenly from 0 degrees.
        line_spacing: The default gives each direction about ten lines.
        area: The ground to measure. It cuts the image's valid pixels, and cover is still left out
            of it. Layers called cover and broken_zones beside one called area are used too. Lines
            with no image use their file's area layer, or else their convex hull.
        pixel_size: The scale of an image with no map CRS. For lines with no image, the metres in
            one unit.
        layer: The layer of lines, if the file has several and none is called traces.
        settings_from: A result whose area and recorded settings are the defaults, in place of the
            input's.
    """
    return run(OPERATIONS["scanline"], locals(), overwrite, progress)


def kinematics(
    result: StrPath,
    output: StrPath,
    *,
    slope: str | None = None,
    friction: float = 30.0,
    joints: str | None = None,
    scatter: float | None = None,
    lateral_limit: float = 20.0,
    slope_window: float | None = None,
    report: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Screens a result's joint sets and traces for planar and wedge sliding and for flexural and
    direct toppling. It maps where each is possible, finds the steepest cut that allows none, and
    writes the result with these added. It tells which failures the geometry allows; it is not a
    factor of safety.

    Args:
        result: A GeoPackage written by map, analyse or facets.
        output: The GeoPackage to write.
        slope: The slope to screen, such as 60/180. The default is the one given to analyse, or else
            the DSM's local slope.
        friction: The friction angle of the joints.
        joints: Sets measured another way, such as 45/185,75/005. Joints parallel to the face leave
            few traces on it.
        scatter: The cone that holds 95% of a set's poles, for sets that have no measured scatter.
            Without it, further sets are screened on their mean plane alone, and typed planes and
            those from under five readings get 20.
        lateral_limit: How far a joint's strike may be from the slope's, for planar sliding and
            toppling.
        slope_window: The DSM's slope is averaged over this width, about that of the blocks of
            concern. The default is 2 m, or less on a small face.
        report: Also write the HTML report.
    """
    return run(OPERATIONS["kinematics"], locals(), overwrite, progress)


def report(
    result: StrPath,
    output: StrPath,
    *,
    title: str | None = None,
    subtitle: str | None = None,
    image: StrPath | None = None,
    figures: StrPath | None = None,
    figure_format: Literal["svg", "png"] = "svg",
    ucs: float | None = None,
    point_load: float | None = None,
    separation: float | None = None,
    roughness: Literal["very-rough", "rough", "slight", "smooth", "slickensided"] | None = None,
    infill: Literal["none", "hard-thin", "hard-thick", "soft-thin", "soft-thick"] | None = None,
    weathering: Literal["none", "slight", "moderate", "high", "decomposed"] | None = None,
    joint_condition: float | None = None,
    water: Literal["dry", "damp", "wet", "dripping", "flowing"] | None = None,
    orientation_rating: float | None = None,
    rqd: float | None = None,
    jn: float | None = None,
    jr: float | None = None,
    ja: float | None = None,
    jw: float | None = None,
    srf: float | None = None,
    excavation: Literal["natural", "presplit", "smooth", "normal", "poor"] | None = None,
    slope: str | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Writes one self-contained, printable HTML file: the map, sets, distributions, network,
    intensity, the domains, RMR, Q and SMR as far as their inputs are known, and a method sheet.
    Observations that were given to analyse are the defaults. Edited results and plain lines are
    measured afresh first.

    Args:
        result: A GeoPackage written by map, analyse or facets.
        output: The HTML file to write.
        title: The default is the result's name.
        subtitle: A line under the title, such as the project, client and author.
        image: The picture under the traces. The default is the image that was mapped.
        figures: Also save each figure as a file in this folder.
        figure_format: The format of the saved figures.
        ucs: For RMR: uniaxial compressive strength.
        point_load: For RMR: Is(50), in place of UCS.
        separation: For RMR: the opening at depth.
        roughness: For RMR.
        infill: For RMR. Thick is over 5 mm.
        weathering: For RMR.
        joint_condition: For RMR: in place of persistence, separation, roughness, infill and
            weathering.
        water: For RMR.
        orientation_rating: Added to the basic RMR. In a tunnel: 0 very favourable, -2 favourable,
            -5 fair, -10 unfavourable, -12 very unfavourable.
        rqd: From core or a tape, in place of the map's.
        jn: For Q: in place of the map's, as at a portal or an intersection.
        jr: For Q: the joint roughness number.
        ja: For Q: the joint alteration number.
        jw: For Q: the joint water factor.
        srf: For Q: the stress reduction factor.
        excavation: For SMR: a natural slope, or the kind of blasting. Mechanical digging is normal.
        slope: For SMR, such as 60/180. The default is the screened slope, the DSM's or the face's.
    """
    return run(OPERATIONS["report"], locals(), overwrite, progress)


def export(
    result: StrPath,
    output: StrPath,
    *,
    format: Literal["auto", "csv", "dxf", "fracpaq", "dips", "dfn"] = "auto",
    layer: str | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Writes a layer as CSV, the traces and faces as DXF with layers for each set, the traces as
    FracPaQ nodes, every plane with its X, Y and Z as a CSV for Dips, or each set's inputs to a
    fracture network model (dfn). Edited results and plain lines are measured afresh first.

    Args:
        result: A GeoPackage written by map, analyse or facets.
        output: The file to write: .csv, .dxf, or .txt for FracPaQ.
        format: auto goes by the output's ending.
        layer: Such as sets, facets, readings, domains or intensity. The default is traces: for DXF
            in 3D and with the faces, if there are any, and for Dips with faces and readings.
    """
    return run(OPERATIONS["export"], locals(), overwrite, progress)


def reconstruct(
    folder: StrPath,
    output: StrPath,
    *,
    cameras: StrPath | None = None,
    gcp: StrPath | None = None,
    crs: str | None = None,
    surface: Literal["plan", "face"] | None = None,
    face: str | None = None,
    pixel_size: float | None = None,
    ortho: StrPath | None = None,
    dsm: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Turns overlapping photos into a coloured point cloud, and on request an orthophoto and DSM,
    in plan or square to the face. Scale and north come from the photos' GPS or RTK tags, from
    camera positions or from control points. Without those there are no metres and no dips. If it is
    stopped, running it again carries on from there.

    Args:
        folder: From 3 to 300 overlapping JPEG, PNG or TIFF photos.
        output: The cloud to write.
        cameras: A table with the headings image, x, y and z, used in place of the photos' GPS tags.
        gcp: A file in the form of OpenDroneMap's gcp_list.txt, used in place of the photos' GPS
            tags.
        crs: Such as EPSG:32633. Without it they are taken as metres, with y to true north.
        surface: In plan, or square to the face. The default is plan unless the rock is steep.
        face: The plane to project on. The default is fitted to the rock.
        pixel_size: Of the orthophoto. The default is that of the photos on the rock.
        ortho: An orthophoto to write as well.
        dsm: Heights in plan, or depth on a face. With an orthophoto, the default is its name with
            _depth added.
    """
    return run(OPERATIONS["reconstruct"], locals(), overwrite, progress)


def face_ortho(
    cloud: StrPath,
    output: StrPath,
    *,
    face: str | None = None,
    pixel_size: float | None = None,
    along: StrPath | None = None,
    wall: Literal["left", "right", "tunnel"] | None = None,
    chainage: float | None = None,
    shade: Literal["auto", "colour", "intensity", "relief"] = "auto",
    up: Literal["z", "y"] | None = None,
    unit: Literal["m", "cm", "mm", "ft"] | None = None,
    crs: str | None = None,
    fill: int | None = None,
    depth: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Projects a point cloud or a mesh onto a rock face, or unrolls a curved cut or a tunnel along
    a line, giving a face-on orthophoto and a depth raster. Both record their frame, so mapping the
    orthophoto gives true orientations and 3D traces with no further settings.

    Args:
        cloud: A LAS, LAZ, E57, PLY or text cloud, or an OBJ or PLY mesh.
        output: The orthophoto to write.
        face: The plane to project on, seen from the side that it dips toward; a dip over 90
            overhangs. The default is fitted to the cloud's steep parts.
        pixel_size: The default suits the spacing of the points, or a mesh's texture.
        along: One line in plan, along a curved cut or down a tunnel. The image's x is then the
            chainage, negative for a wall on the right hand.
        wall: The hand that the rock is on as you walk its foot the way that the line runs, or
            tunnel for both walls and the crown. The default is what the cloud shows.
        chainage: The default is 0.
        shade: auto takes the first that the cloud has. Only colour gives apertures.
        up: Surveys have z up, which is the default. Blender and phone apps often write y up.
        unit: For a cloud or mesh with no CRS. The default is metres.
        crs: Such as EPSG:32633, for a cloud that records none. Without a CRS, y is taken as north.
        fill: Wider holes are left unmapped. The default is about six point spacings.
        depth: The depth raster to write. The default is the orthophoto's name with _depth added.
    """
    return run(OPERATIONS["face-ortho"], locals(), overwrite, progress)


faceortho = face_ortho


def rectify(
    photo: StrPath,
    output: StrPath,
    *,
    width: float | None = None,
    height: float | None = None,
    points: StrPath | None = None,
    corners: str | None = None,
    margin: float | None = None,
    pixel_size: float | None = None,
    crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Turns one oblique photo of a flat face into a square-on image to scale, ready to map. Give
    the corners of a level rectangle of known size, or four or more points of known position, spread
    widely. Lens distortion and relief are not corrected.

    Args:
        photo: A photo of the face.
        output: The image to write.
        width: The length of its level sides.
        height: The length of its other sides.
        points: A layer of points drawn on the photo, with the fields x and y in metres right and up
            the face, or with surveyed x (east), y (north) and z, which give the face's bearing too.
            A CSV table also needs each point's column and row, as a photo viewer shows them. With a
            width and height, the points are the rectangle's corners.
        corners: The rectangle's four corners in any order, each as its column and row from the top
            left, as a photo viewer shows them: 210,180 1630,95 1655,1190 190,1040.
        margin: How much to keep beyond the points. The default is the whole photo, out to twice the
            distance of the farthest point.
        pixel_size: The default keeps the photo's finest detail between the points.
        crs: Such as EPSG:32633. Without one, surveyed points are in metres, with y north.
    """
    return run(OPERATIONS["rectify"], locals(), overwrite, progress)


def train(
    data: StrPath | None = None,
    output: StrPath | None = None,
    *,
    labels: StrPath | None = None,
    area: StrPath | None = None,
    label_polygons: StrPath | None = None,
    folder: StrPath | None = None,
    minutes: float | None = None,
    model: StrPath | None = None,
    recipe: str | None = None,
    architecture: str | None = None,
    steps: int | None = None,
    holdout: float | None = None,
    folds: int | None = None,
    seed: int | None = None,
    keep_checkpoint: bool = False,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Fine-tunes a model on traces that you have corrected, scores it before and after on blocks
    that it held out, and writes a model file for map and detect. With another recipe it trains a
    model from the start. An interrupted run resumes when it is started again.

    Args:
        data: An orthophoto that has labels. Outside QGIS it may also be a labelled folder.
        output: The model file to write. Its learning curves go beside it, as NAME.curves.png.
        labels: Every fracture in the labelled area of the orthophoto, as lines.
        area: Where the labels are complete; the rest of the orthophoto is ignored. A corrected
            result needs it. For other labels it is their file's area layer, or else their convex
            hull.
        label_polygons: Fractures outlined at their full width, with or in place of lines.
        folder: In place of an orthophoto: a folder with images/ and masks/, or with LabelMe JSON
            files.
        minutes: Training is paced to end within this time. The recipe sets the default: 4 for fine-
            tune, or none if a number of steps is given.
        model: The model to fine-tune. The recipe sets the default: msem-light for fine-tune.
        recipe: fine-tune, general, one of the papers' (paper, mf-deeplabv3plus, crack-tips, smg-
            net) or a TOML file. The default is fine-tune, or general if an architecture is given.
        architecture: Train a new network in place of the recipe's. The networks are msem, msem-
            light, deeplabv3plus, mf-deeplabv3plus, smg-net, unet, unetplusplus, fcn, pspnet,
            lraspp, deeplabv3-resnet50, deeplabv3plus-mobilenetv2, deeplabv3plus-resnet50,
            deeplabv3plus-xception, hrnet, segformer and convnext-teacher. Modules are switched as
            in deeplabv3plus+magf or smg-net+no-sacp.
        steps: The number of batches, in place of the recipe's.
        holdout: The share of scenes or blocks kept for scoring, in place of the recipe's.
        folds: Score by training once for each fold, then train the model on everything.
        seed: Decides the split and every random choice, in place of the recipe's.
        keep_checkpoint: Leave NAME.checkpoint beside the model when the run has finished.
        device: Where the network runs. auto takes a GPU if the engine has GPU support and finds
            one.
    """
    return run(OPERATIONS["train"], locals(), overwrite, progress)


def evaluate(
    data: StrPath | None = None,
    output: StrPath | None = None,
    *,
    labels: StrPath | None = None,
    area: StrPath | None = None,
    label_polygons: StrPath | None = None,
    folder: StrPath | None = None,
    model: StrPath = "msem-light",
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Scores a model against labels: trace F1, the share of traces that come back whole, and the
    usual pixel metrics.

    Args:
        data: An orthophoto that has labels. Outside QGIS it may also be a labelled folder.
        output: A picture of hits (green), misses (blue) and false alarms (orange).
        labels: Every fracture in the labelled area of the orthophoto, as lines.
        area: Where the labels are complete; the rest of the orthophoto is ignored. A corrected
            result needs it. For other labels it is their file's area layer, or else their convex
            hull.
        label_polygons: Fractures outlined at their full width, with or in place of lines.
        folder: In place of an orthophoto: a folder with images/ and masks/, or with LabelMe JSON
            files.
        model: A shipped model's name, or an ONNX file of a one-class segmenter.
        device: Where the network runs. auto takes a GPU if the engine has GPU support and finds
            one.
    """
    return run(OPERATIONS["evaluate"], locals(), overwrite, progress)


def compare(
    data: StrPath | None = None,
    output: StrPath | None = None,
    *,
    labels: StrPath | None = None,
    area: StrPath | None = None,
    label_polygons: StrPath | None = None,
    folder: StrPath | None = None,
    networks: str = "deeplabv3plus,msem,mf-deeplabv3plus,smg-net,unet",
    steps: int | None = None,
    seeds: int = 1,
    recipe: str = "general",
    holdout: float | None = None,
    folds: int | None = None,
    seed: int | None = None,
    models: StrPath | None = None,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Trains several networks on the same images for the same number of steps, scores them on the
    same held-out scenes, and writes a table and a chart of accuracy, size and speed. An interrupted
    comparison resumes when it is started again.

    Args:
        data: An orthophoto that has labels. Outside QGIS it may also be a labelled folder.
        output: The table to write, with a row for each network. The chart goes beside it as
            NAME.png, and each run's scores as NAME.runs.csv.
        labels: Every fracture in the labelled area of the orthophoto, as lines.
        area: Where the labels are complete; the rest of the orthophoto is ignored. A corrected
            result needs it. For other labels it is their file's area layer, or else their convex
            hull.
        label_polygons: Fractures outlined at their full width, with or in place of lines.
        folder: In place of an orthophoto: a folder with images/ and masks/, or with LabelMe JSON
            files.
        networks: Their names, with commas between. The networks are msem, msem-light,
            deeplabv3plus, mf-deeplabv3plus, smg-net, unet, unetplusplus, fcn, pspnet, lraspp,
            deeplabv3-resnet50, deeplabv3plus-mobilenetv2, deeplabv3plus-resnet50, deeplabv3plus-
            xception, hrnet, segformer and convnext-teacher. Modules are switched as in
            deeplabv3plus+magf or smg-net+no-sacp.
        steps: The number of batches, in place of the recipe's.
        seeds: Each has its own seed and the same split. Two or more give confidence intervals.
        recipe: The recipe that every network follows, by name or as a TOML file. Its network,
            starting model, teacher and time limit are not used.
        holdout: The share of scenes or blocks kept for scoring, in place of the recipe's.
        folds: Train once for each fold, and give the folds' means.
        seed: Decides the split, and is the first run's seed.
        models: Keep every trained model file here.
        device: Where the network runs. auto takes a GPU if the engine has GPU support and finds
            one.
    """
    return run(OPERATIONS["compare"], locals(), overwrite, progress)


def enhance(
    image: StrPath,
    output: StrPath,
    *,
    method: Literal["clahe", "ahe", "he", "none"] = "clahe",
    grey: bool = False,
    denoise: bool = False,
    region: int = 64,
    clip_limit: float = 2.0,
    strength: float = 10.0,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Turns an image grey, denoises it and equalises its contrast, in that order and each if asked,
    on the image's own grid. A model applies its own preprocessing, so give detect and map the
    original image.

    Args:
        image: An orthophoto or plain photo of rock.
        output: The 8-bit GeoTIFF to write.
        method: he uses one histogram for the whole image, ahe one for each region, and clahe also
            limits the contrast, so that noise grows less.
        grey: Write one band of weighted grey.
        denoise: Apply non-local means, which is slow and can erase faint cracks.
        region: The side of a region of ahe and clahe.
        clip_limit: The most that clahe lets a grey level count, as a multiple of the mean count.
        strength: About the noise to remove, in grey levels.
    """
    return run(OPERATIONS["enhance"], locals(), overwrite, progress)


def segments(
    raster: StrPath,
    output: StrPath,
    *,
    bins: Literal["30", "60"] = "30",
    min_length: float = 15,
    length_threshold: float | None = None,
    pixel_size: float | None = None,
    surface: Literal["plan", "face"] | None = None,
    tolerance: float = 2.0,
    threshold: float | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Describes a mask or probability raster by straight segments, grouped by direction, and by
    connected components with a fitted length and a width. Curved fractures come out in pieces: for
    persistence, use trace and analyse.

    Args:
        raster: A probability raster or mask.
        output: The GeoPackage to write.
        bins: The width of the groups of directions, which start at 0.
        min_length: Shorter segments and components are left out.
        length_threshold: Components with a shorter fitted length are left out. It needs a scale.
        pixel_size: The scale of an image with no map CRS.
        surface: plan gives azimuths and face gives rakes. The default is plan with a map CRS, and
            face with a local CRS or none.
        tolerance: How far a fracture's middle may stray from its segment. More gives fewer, longer
            segments.
        threshold: The probability from which a pixel is a fracture. The default is the model's own,
            or 0.5.
    """
    return run(OPERATIONS["segments"], locals(), overwrite, progress)


def tips(
    rasters: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    frame_rate: float | None = None,
    pixel_size: float | None = None,
    surface: Literal["plan", "face"] | None = None,
    min_length: float = 10,
    threshold: float | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Marks each free crack end and the way it points. Given the frames of a test, it also follows
    each tip along its crack and measures its speed.

    Args:
        rasters: One probability raster or mask, or the frames of a sequence in order.
        output: The GeoPackage to write.
        frame_rate: Of the sequence as given. Without it there are no times or speeds.
        pixel_size: The scale of an image with no map CRS.
        surface: plan gives azimuths and face gives rakes. The default is plan with a map CRS, and
            face with a local CRS or none.
        min_length: Shorter cracks and side branches have no tips.
        threshold: The probability from which a pixel is a fracture. The default is the model's own,
            or 0.5.
    """
    return run(OPERATIONS["tips"], locals(), overwrite, progress)


def demo(
    output: StrPath = "demo",
    *,
    image: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Maps a bundled synthetic rock pavement, or an image of your own, and writes the GeoPackage,
    the probability raster and the report to one folder.

    Args:
        output: The folder for the results.
        image: An image to map in place of the sample.
    """
    return run(OPERATIONS["demo"], locals(), overwrite, progress)


def doctor(
    *,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    overwrite: bool = False,
    progress: ProgressListener | None = None,
) -> Summary:
    """Reports library versions and the device, and maps a small sample as a self-test.

    Args:
        device: Where the network runs. auto takes a GPU if the engine has GPU support and finds
            one.
    """
    return run(OPERATIONS["doctor"], locals(), overwrite, progress)
