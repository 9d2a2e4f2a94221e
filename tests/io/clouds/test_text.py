import numpy as np
import pytest

from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.io.clouds import open_cloud
from tests.slopes import Slope

XYZ, RGB = Slope(face=(60, 200)).cloud(300)
XYZ = XYZ.round(3)
INTENSITY = np.random.default_rng(0).integers(-2000, 2000, len(XYZ))
# All positive, and so in the range of colours.
NORMALS = np.abs(np.random.default_rng(1).normal(1, 0.2, XYZ.shape))
NORMALS /= np.linalg.norm(NORMALS, axis=1, keepdims=True)


def lines(form):
    rows = zip(XYZ, RGB, RGB / 255, INTENSITY, NORMALS, strict=True)
    return [
        form.format(*xyz, *rgb, f=shares, i=i, n=normal, id=number)
        for number, (xyz, rgb, shares, i, normal) in enumerate(rows, 1)
    ]


def read(path, text):
    path.write_bytes(text.encode())
    (points,) = open_cloud(path).chunks(Progress(), "")
    return points


N = "{n[0]:.5f} {n[1]:.5f} {n[2]:.5f}"


@pytest.mark.parametrize(
    ("name", "top", "form", "white", "has_intensity"),
    [
        ("bare.xyz", "", "{0} {1} {2}", None, False),
        ("normals.xyz", "", "{0} {1} {2} " + N, None, False),
        ("intensity.xyz", "", "  {0}\t{1}\t{2}\t{i}", None, True),
        ("classes.xyz", "", "{0} {1} {2} {i} 1 2", None, True),
        ("metashape.txt", "", "{0} {1} {2} {3} {4} {5} " + N, 255, False),
        ("normals first.txt", "", "{0} {1} {2} " + N + " {3} {4} {5} 255", 255, False),
        ("shares.txt", "", "{0} {1} {2} {f[0]} {f[1]} {f[2]}", 1, False),
        ("cyclone.pts", "300\n", "{0} {1} {2} {i} {3} {4} {5}", 255, True),
        ("compare.asc", "", "{0} {1} {2} {3} {4} {5} {i}.000000", 255, True),
        ("headed.asc", "//X,Y,Z,R,G,B,Intensity\n300\n", "{0},{1},{2},{3},{4},{5},{i}", 255, True),
        (
            "order.csv",
            "\ufeffCut 3\n\nid;Northing (m);Easting (m);RL\n",
            "P{id};{1};{0};{2};",
            None,
            False,
        ),
        ("quoted.csv", "x,y,z,blue,green,red\n", '"{0:,}","{1:,}",{2},{5},{4},{3}', 255, False),
    ],
)
def test_each_layout_gives_the_same_points(tmp_path, name, top, form, white, has_intensity):
    points = read(tmp_path / name, top + "\r\n".join(lines(form)))
    np.testing.assert_array_equal(points.xyz, XYZ)
    assert points.rgb is None if white is None else points.rgb * 255 / white == pytest.approx(RGB)
    assert (
        np.array_equal(points.intensity, INTENSITY) if has_intensity else points.intensity is None
    )


@pytest.mark.parametrize(
    "form", ["{0} {1} {2}", "{0};{1};{2}", '"{0}"|"{1}"|{2}', "{0:_}\t{1:_}\t{2}"]
)
def test_decimal_commas(tmp_path, form):
    text = "\n".join(lines(form)).replace(".", ",").replace("_", ".")
    np.testing.assert_array_equal(read(tmp_path / "a.csv", text).xyz, XYZ)


def test_a_pts_of_several_scans_is_one_cloud(tmp_path):
    rows = lines("{0} {1} {2} {i}")
    text = "\n".join(["100", *rows[:100], "", "// scan 2 3", "200", *rows[100:]])
    np.testing.assert_array_equal(read(tmp_path / "a.pts", text).xyz, XYZ)


def test_headings_give_the_units(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "\n".join(["X (ft),Y (ft),Z (m)", *lines("{0},{1},{2}")])
    )
    cloud = open_cloud(path)
    (points,) = cloud.chunks(Progress(), "")
    assert points.xyz @ cloud.to_metres(XYZ[0]) == pytest.approx(XYZ * (0.3048, 0.3048, 1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n".join(lines("{id},{1},{0},{2}")), "easting or northing may come next"),
        ("\n".join(lines("{3} {4} {0} {1} {2}")), "begins its lines with"),  # row and column
        ("\n".join(["E,N,Elevation (ft)", *lines("{0},{1},{2}")]), "what x and y are in"),
        ("\n".join(lines("{0},{1},{2}")).replace(".", ","), "commas both between"),
        ("\n".join(["400", *lines("{0} {1} {2}")]), "after 300 of its 400"),
        ("\n".join([*lines("{0} {1} {2}"), "500001.2 5000"]), "on line 301"),
        ("\n".join([*lines("{0} {1} {2}"), "1.5 (2.5) (3.5)"]), "on line 301"),
        ("ncols 3\nnrows 2\n1.5 2.5 3.5\n1.5 2.5 3.5", "not a LAS"),
        ("\n".join(lines("{0} {1} {2}")).encode("utf-16-le").decode(), "UTF-8"),
    ],
    ids=range(9),
)
def test_what_is_doubtful_or_damaged_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.txt", text)
