import cv2
import numpy as np
from rasterio.windows import Window

from fracture_mapper.analysis.aperture.greys import Greys, Level
from fracture_mapper.io.imagery import Imagery


def test_a_window_across_tiles_has_the_images_own_pixels_at_any_level():
    picture = np.random.default_rng(0).integers(0, 256, (700, 1100), np.uint8)
    valid = np.ones(picture.shape, bool)
    valid[501:540, 999:1050] = False
    greys, wanted = Greys(Imagery.of_array(picture, valid)), np.where(valid, picture, np.nan)
    window = Window(300, 450, 800, 250)
    assert np.array_equal(Level(greys, 1).grey(window), wanted[window.toslices()], equal_nan=True)
    means = wanted[:699, :1098].reshape(233, 3, 366, 3).mean(axis=(1, 3))
    window = Window(100, 150, 266, 83)
    found = Level(greys, 3).grey(window)
    assert np.allclose(found, means[window.toslices()], atol=0.51, equal_nan=True)


def test_blocks_are_smoothed_wherever_they_start_and_a_smooth_enlargement_is_kept():
    small = np.random.default_rng(0).integers(80, 180, (40, 50), np.uint8)
    blocky, smooth = (
        cv2.resize(small, None, fx=3, fy=3, interpolation=how)
        for how in (cv2.INTER_NEAREST, cv2.INTER_CUBIC)
    )
    for picture in (blocky, smooth):
        found = Level(Greys(Imagery.of_array(picture)), 1, True).grey(Window(1, 2, 140, 110))
        assert np.abs(found - smooth[2:112, 1:141])[6:-6, 6:-6].mean() < 0.6
