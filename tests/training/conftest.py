import numpy as np
import pytest
from PIL import Image

from tests.files import drawn_rock


@pytest.fixture
def labelled_folder(tmp_path):
    """Six small images with masks, in three scenes."""
    folder = tmp_path / "labelled"
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for index in range(6):
        rgb, mask, _ = drawn_rock(128, seed=index)
        Image.fromarray(rgb).save(folder / "images" / f"{index}.png")
        Image.fromarray(mask * np.uint8(255)).save(folder / "masks" / f"{index}.png")
    rows = "".join(f"{index},face {index // 2}\n" for index in range(6))
    (folder / "scenes.csv").write_text("name,scene\n" + rows)
    return folder


@pytest.fixture
def recipe(tmp_path):
    """Writes a recipe that takes a second or two, with any extra settings."""

    def write(**settings):
        quick = {"pretrained": False, "steps": 6, "batch": 2, "crop": 64, "holdout": 0.0}
        path = tmp_path / "quick.toml"
        lines = (f"{key} = {value!r}" for key, value in (quick | settings).items())
        path.write_text("\n".join(lines).replace("False", "false"))
        return str(path)

    return write
