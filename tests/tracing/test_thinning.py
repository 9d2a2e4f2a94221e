import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fracture_mapper.tracing.thinning import thin


def pieces_and_holes(mask):
    return (
        cv2.connectedComponents(mask, connectivity=8)[0],
        cv2.connectedComponents(1 - mask, connectivity=4)[0],
    )


@given(st.integers(0, 10_000))
def test_thinning_keeps_every_connection_and_leaves_nothing_solid(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(80, 80)), (0, 0), 3)
    mask = np.pad(noise > 0, 1).astype(np.uint8)
    skeleton = np.zeros_like(mask)
    skeleton.flat[thin(mask)[0]] = 1
    assert pieces_and_holes(skeleton) == pieces_and_holes(mask)
    assert (skeleton <= mask).all()
    assert not cv2.erode(skeleton, np.ones((3, 3), np.uint8)).any()
