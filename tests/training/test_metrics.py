import numpy as np
import pytest

from training.metrics import Matches, Tally


def test_pixel_metrics_of_a_worked_confusion_matrix():
    counts = [30, 10, 20, 940]  # hits, misses, false alarms, true rock
    truth = np.repeat([True, True, False, False], counts)
    tally = Tally()
    tally.add_pixels(np.repeat([254, 0, 200, 0], counts), truth, np.ones_like(truth))
    scores = tally.scores(0.5)
    expected = {
        "iou_fracture": 0.5,
        "miou": (0.5 + 940 / 970) / 2,
        "mpa": (0.75 + 940 / 960) / 2,
        "precision": (0.6 + 940 / 950) / 2,
        "specificity": 940 / 960,
        "kappa": (0.97 - 0.914) / (1 - 0.914),
        "pixel_ap": 0.75 * 1 + 0.25 * 0.04,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_a_trace_counts_within_five_pixels():
    truth, mapped = np.zeros((2, 60, 100), bool)
    truth[10] = truth[40] = True
    mapped[15] = mapped[46] = mapped[55] = True
    tally = Tally()
    tally.add_traces(Matches.between(mapped, truth, np.ones_like(truth)))
    scores = tally.scores(0.5)
    assert (scores["trace_precision"], scores["trace_recall"]) == pytest.approx((1 / 3, 1 / 2))
