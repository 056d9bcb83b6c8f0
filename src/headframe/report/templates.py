"""The templates, with their style sheet and charts, which Airflow's pages use too."""

from pathlib import Path

import jinja2

from headframe.report import drawing, sections


def environment(*more_folders: Path) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).parent, *more_folders]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": drawing.number, "heading": sections.title, "kind": lambda x: type(x).__name__}
    templates.globals["lay_out"] = drawing.lay_out
    return templates
