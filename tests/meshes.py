"""Meshes of a synthetic slope, written as the usual programs write them."""

import cv2
import numpy as np

from tests.slopes import SITE


def sheet(slope, across=21, up=16, part=(0.0, 1.0)):
    """The vertices, their uv and the quadrangles of an upright strip of a slope."""
    u, v = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, across), np.linspace(0, 1, up)))
    first = np.arange(across * up).reshape(up, across)[:-1, :-1].ravel()
    x = (part[0] + u * (part[1] - part[0])) * slope.width
    quads = first[:, None] + [0, 1, across + 1, across]
    return SITE + slope.space(x, v * slope.height), np.column_stack([u, v]), quads


def write_texture(path, rgb):
    path.write_bytes(cv2.imencode(path.suffix, rgb[..., ::-1])[1].tobytes())
    return path


def write_obj(path, sheets, textures, corner="{0}/{0}", relative=False, heading="# a test"):
    """Each sheet has a material of its own, with the texture of this name."""
    lines, done = [heading, f"mtllib {path.stem}.mtl"], 0
    for n, (vertices, uv, faces) in enumerate(sheets):
        lines += ["v {:.6f} {:.6f} {:.6f}".format(*vertex) for vertex in vertices]
        lines += ["vt {:.6f} {:.6f}".format(*place) for place in uv]
        lines += ["vn 0 0 1", f"g part{n}", f"usemtl material {n}"]
        start = -len(vertices) if relative else done + 1
        lines += ["f " + " ".join(map(corner.format, face + start)) for face in faces]
        done += len(vertices)
    path.write_text("\n".join(lines), encoding="utf-8")
    materials = (f"newmtl material {n}\nKd 1 1 1\nmap_Kd {t}\n" for n, t in enumerate(textures))
    path.with_suffix(".mtl").write_text("".join(materials), encoding="utf-8")
    return path


def write_ply_mesh(path, sheets, textures, encoding="binary_little_endian"):
    """As Metashape does, with uv on the faces. Every third quadrangle is cut in two."""
    faces, done = [], 0
    for n, (vertices, uv, quads) in enumerate(sheets):
        for k, quad in enumerate(quads):
            parts = [quad] if k % 3 else [quad[[0, 1, 2]], quad[[0, 2, 3]]]
            faces += [(part + done, uv[part].ravel(), n) for part in parts]
        done += len(vertices)
    header = ["ply", f"format {encoding} 1.0", *(f"comment TextureFile {t}" for t in textures)]
    header += [f"element vertex {done}", *(f"property double {axis}" for axis in "xyz")]
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    header += ["property list uchar float texcoord", "property int texnumber", "end_header", ""]
    rows = [[(vertex, "f8")] for vertices, *_ in sheets for vertex in vertices]
    for face, uv, n in faces:
        rows.append([([len(face)], "u1"), (face, "i4"), ([len(uv)], "u1"), (uv, "f4"), ([n], "i4")])
    order = ">" if "big" in encoding else "<"
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        for row in rows:
            if encoding == "ascii":
                file.write(" ".join(str(v) for values, _ in row for v in values).encode() + b"\n")
            else:
                file.write(b"".join(np.asarray(v, order + kind).tobytes() for v, kind in row))
    return path
