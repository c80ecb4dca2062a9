"""Fills the HTML templates, with all of a user's text escaped."""

from typing import Any

import jinja2


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("fet_jax.analysis", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template(template).render(values)
