"""The colours that the map and the report share, chosen to survive colour blindness."""

from __future__ import annotations

from typing import NamedTuple

# Okabe and Ito's palette, the hues that stand out most on grey rock first.
_SET_COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442")
RANDOM = "#262626"
RANDOM_FILL = "#A6A6A6"
# No plant, soil or shadow has the violet of cover, and no set has the red of broken rock.
COVER, COVER_EDGE, COVER_OPACITY = "#9E9AC8", "#54278F", 0.6
FACE_OPACITY = 0.4
BROKEN = "#C2003D"
# Samples of matplotlib's plasma, whose lightness falls steadily, so it also prints in grey.
_RAMP = ("#FDC328", "#F89540", "#E66C5C", "#CC4778", "#AA2395", "#7E03A8", "#4C02A1", "#0D0887")
# ColorBrewer's YlOrBr.
INTENSITY = ("#FFFFD4", "#FEE391", "#FEC44F", "#FE9929", "#EC7014", "#CC4C02", "#8C2D04")
NODES = {"I": "#009E73", "Y": "#D55E00", "X": "#0072B2", "E": "#999999"}


class Pen(NamedTuple):
    colour: str
    weight: float  # the line's width, relative to the dominant set's
    dashed: bool  # once the colours run out


def set_colour(set_id: int) -> str:
    return _SET_COLOURS[(set_id - 1) % len(_SET_COLOURS)] if set_id else RANDOM


def set_pen(set_id: int, alone: bool = False) -> Pen:
    """How a set's traces are drawn. Random traces recede, unless there are no others."""
    rank = 1 if alone else set_id
    return Pen(set_colour(rank), {0: 0.5, 1: 1.0}.get(rank, 0.7), rank > len(_SET_COLOURS))


def ramp(steps: int, colours: tuple[str, ...] = _RAMP) -> list[str]:
    """Evenly spread colours for two or more ordered classes, light to dark."""
    return [colours[round(step * (len(colours) - 1) / (steps - 1))] for step in range(steps)]
