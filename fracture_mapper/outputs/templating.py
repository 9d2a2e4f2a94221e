"""Fills the templates beside this module. Every value is escaped, so users' text stays text."""

from __future__ import annotations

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


def render(template: str, **values: Any) -> str:
    return _NOT_ALLOWED_IN_XML.sub(" ", _TEMPLATES.get_template(template).render(values))
