"""PLY files."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fracture_mapper.core.errors import InputError
from fracture_mapper.io.clouds.points import CHUNK, RGB, Cloud, Points

_PLY_HEADER_LINES = 1000
_PLY_BYTE_ORDERS: dict[str, Any] = {
    "ascii": "=",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}
_PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4"}
_PLY_TYPES |= {"uint": "u4", "float": "f4", "double": "f8"}  # numpy knows the other names
_PLY_COLOURS = (RGB, ("r", "g", "b"), tuple(f"diffuse_{name}" for name in RGB))


def open_ply(path: Path) -> Cloud:
    with path.open("rb") as file:
        return _ply(path, file)


def _ply(path: Path, file: BinaryIO) -> Cloud:
    header = iter(lambda: file.readline(4096).decode("latin-1").lower().split(), ["end_header"])
    lines = [words for words in itertools.islice(header, _PLY_HEADER_LINES) if words]
    encoding = {words[0]: words for words in lines}["format"][1]
    first, *others = [i for i, words in enumerate(lines) if words[0] == "element"]
    properties = [w[1:] for w in lines[first : min(others, default=None)] if w[0] == "property"]
    if lines[first][1] != "vertex" or any(words[0] == "list" for words in properties):
        raise InputError(f"{path} does not begin with plain vertices; export it as a point cloud.")
    order = _PLY_BYTE_ORDERS[encoding]
    record = np.dtype(
        [(n, np.dtype(_PLY_TYPES.get(kind, kind)).newbyteorder(order)) for kind, n in properties]
    )
    colours = next((names for names in _PLY_COLOURS if set(names) <= set(record.names or ())), None)
    count, start = int(lines[first][2]), file.tell()
    # Text often holds map coordinates to more digits than the single precision it declares.
    text_record = np.dtype([(name, float) for _, name in properties])

    def read() -> Iterator[tuple[Points, bool]]:
        with path.open("rb") as body:
            body.seek(start)
            for done in range(0, count, CHUNK):
                wanted = min(CHUNK, count - done)
                if encoding == "ascii":
                    with warnings.catch_warnings(action="ignore"):  # about an early end
                        rows = np.loadtxt(itertools.islice(body, wanted), text_record, ndmin=1)
                else:
                    rows = np.fromfile(body, record, wanted)
                yield Points.of(rows, "xyz", colours, None), True
                if len(rows) < wanted:
                    return

    return Cloud(path, count, None, read)
