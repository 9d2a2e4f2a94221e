"""Fills the templates beside this module. Every value is escaped, so users' text stays text."""

from __future__ import annotations

import math
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_NOT_ALLOWED_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TEMPLATES = Environment(
    loader=PackageLoader("fracture_mapper.outputs"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def number(value: float | None, digits: int = 3) -> str:
    """A measurement to a few significant digits, never rounding whole units; a dash for NULL."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if isinstance(value, int) or not value:
        return f"{value:,.0f}"
    rounded = abs(float(f"{value:.{digits}g}"))
    if rounded < 1e-4:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(rounded)), 0)}f}"


def percent(share: float | None) -> str:
    return number(None) if share is None else f"{share:.0%}"


_TEMPLATES.filters.update(number=number, percent=percent)


def render(template: str, **values: Any) -> str:
    return _NOT_ALLOWED_IN_XML.sub(" ", _TEMPLATES.get_template(template).render(values))
