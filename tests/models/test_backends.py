import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
import torch

from fracture_mapper import api
from fracture_mapper.core.errors import DeviceError
from fracture_mapper.models import backends, gpu
from fracture_mapper.models.conversion import load_network
from fracture_mapper.models.cpu import CpuBackend, _core
from fracture_mapper.models.file import load_model
from fracture_mapper.models.gpu import TorchBackend
from fracture_mapper.models.quantisation import RANGES_KEY, input_ranges, rounded
from fracture_mapper.models.rewrites import fold_halving, resize_maps_as_planes, tanh_by_sigmoid
from tests.files import drawn_rock, write_raster
from training.calibration import activation_ranges

BLANK = np.zeros((4, 4, 3), np.uint8)


@pytest.mark.parametrize("name", ["msem", "msem-light"])
def test_the_8_bit_form_marks_the_same_pixels(name):
    model = load_model(name)
    crops = np.stack([drawn_rock(128, seed, count=3)[0] for seed in (1, 2, 3)])
    ranges = activation_ranges(load_network(model), [torch.from_numpy(crops).permute(0, 3, 1, 2)])
    model = replace(model, card=model.card | {RANGES_KEY: ranges})
    if not input_ranges(model):
        pytest.skip("needs a processor with AVX2")
    eight_bit, floating = (
        CpuBackend(each, (256, 256)) for each in (model, replace(model, card={}))
    )
    rgb = drawn_rock(256, count=5)[0]
    found, expected = (backend.predict([rgb])[0] for backend in (eight_bit, floating))
    assert "int8" in eight_bit.description
    assert "int8" not in floating.description
    assert ((found > 0.5) != (expected > 0.5)).sum() < 0.05 * (expected > 0.5).sum()
    # The crops held neither black nor white.
    assert ranges["network.encoder.conv_stem.weight"] == pytest.approx([-2.118, 2.64], abs=1e-3)


def test_other_processors_keep_to_floating_point(monkeypatch):
    monkeypatch.setattr(cv2, "checkHardwareSupport", lambda _: False)
    assert load_model("msem").card[RANGES_KEY]
    assert not input_ranges(load_model("msem"))


def test_rounding_errors_cancel_and_no_pair_of_products_overflows():
    kernel = np.random.default_rng(0).normal(size=(50, 40, 3, 3)).astype(np.float32)
    kernel[0] = 0
    levels, steps = rounded(kernel)
    errors = levels - kernel / steps
    assert np.abs(errors).max() < 0.6
    assert np.abs(errors.sum(axis=(1, 2, 3))).max() <= 0.501
    assert 2 * 255 * int(np.abs(levels).max()) < 2**15


def test_a_rewritten_graph_gives_the_same_maps():
    content, answers, kinds = load_model("msem-light").proto.SerializeToString(), [], []
    image = drawn_rock(96, count=3)[0][:64].transpose(2, 0, 1)[None] / np.float32(255)
    for rewrites in ([], [fold_halving, tanh_by_sigmoid, resize_maps_as_planes]):
        graph = _core().read_model(content)
        graph.reshape(list(image.shape))
        for rewrite in rewrites:
            rewrite(graph)
        kinds.append(Counter(node.get_type_name() for node in graph.get_ordered_ops()))
        run = _core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        answers.append(np.array(run(image).to_tuple()))
    assert np.abs(answers[0] - answers[1]).max() < 1e-4
    assert (kinds[0] - kinds[1]).keys() >= {"AvgPool", "Tanh"}


def test_running_out_of_memory_halves_the_batch():
    class Cramped(torch.nn.Module):
        def forward(self, rgb):
            if len(rgb) > 2:
                raise torch.OutOfMemoryError("CUDA out of memory")
            return ((rgb[:, :1] - 4.0).sigmoid(),)

    backend = TorchBackend(Cramped(), "cpu", (4, 4))
    backend.batch = 8
    maps = backend.predict([BLANK + level for level in range(11)])
    assert [m[0, 0, 0] for m in maps] == pytest.approx(
        1 / (1 + np.exp(4 - np.arange(11))), abs=1e-3
    )
    assert backend.batch == 2


def test_one_thread_feeds_the_device():
    feeders = set()

    class Watched(torch.nn.Module):
        def forward(self, rgb):
            feeders.add(threading.get_ident())
            return (rgb[:, :1] / 255,)

    backend, together = TorchBackend(Watched(), "cpu", (4, 4)), threading.Barrier(4)

    def ask(level):
        together.wait()
        return round(backend.predict([BLANK + level])[0][0, 0, 0] * 255)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, range(4))) == [0, 1, 2, 3]
    assert len(feeders) == 1


class Overflowing(torch.nn.Module):
    def forward(self, rgb):
        spoilt = float("nan") if torch.is_autocast_enabled("cpu") else 1
        return (rgb[:, :1] / 255 * spoilt,) * 2


class Unsupported(torch.nn.Module):
    def forward(self, rgb):
        raise RuntimeError("CUDA error: no kernel image is available")


@pytest.fixture
def detect_on(tmp_path, monkeypatch):
    """Detection on a faulty GPU, for which torch's CPU device stands."""

    def detect(network, device):
        monkeypatch.setattr(backends, "choose_device", lambda _: "cuda")
        monkeypatch.setattr(
            gpu,
            "TorchBackend",
            lambda _, __, shape, **how: TorchBackend(network, "cpu", shape, **how),
        )
        image = write_raster(tmp_path / "rock.tif", drawn_rock(300)[0])
        return api.detect(image, tmp_path / "p.tif", device=device, tile_size=128)

    return detect


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_half_precision_gives_way_to_single(detect_on, device):
    summary = detect_on(Overflowing(), device)
    assert summary["device"].endswith("torch, f32)")
    [warning] = summary["warnings"]
    assert "not numbers" in warning


def test_auto_ends_on_the_cpu_and_says_why(detect_on):
    summary = detect_on(Unsupported(), "auto")
    assert "no kernel image" in summary["warnings"][-1]
    with rasterio.open(summary["output"]) as raster:
        assert "OpenVINO" in raster.tags(ns="FRACTURE_MAPPER")["device"]
        assert (raster.read(1)[drawn_rock(300)[1]] > 127).mean() > 0.8


def test_a_gpu_that_was_asked_for_and_fails_is_an_error(detect_on):
    with pytest.raises(DeviceError, match="no kernel image"):
        detect_on(Unsupported(), "cuda")


@pytest.mark.parametrize("fault", [RuntimeError("device is busy"), OSError("no c10.dll")])
def test_auto_does_without_a_gpu_that_cannot_be_opened(fault, tmp_path, monkeypatch):
    def fail(_):
        raise fault

    monkeypatch.setattr(backends, "choose_device", fail)
    image = write_raster(tmp_path / "rock.tif", drawn_rock(200)[0])
    summary = api.detect(image, tmp_path / "p.tif")
    assert "OpenVINO" in summary["device"]
    assert str(fault) in summary["warnings"][0]
