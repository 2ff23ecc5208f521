"""Render the sections as one HTML page with inline styles and scripts."""

from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from models.evaluation.caveats import MIN_HEAD_COUNT

GENERATOR_TAG = b'<meta name="generator" content="dailymed-kg report">'
MAX_NOTICE_COUNT = 60

type Section = dict[str, Any]


@dataclass
class PageContents:
    """The template's variables. For an empty section, the page shows the command that generates it."""

    tables: Section | None = None
    text_triples: Section | None = None
    datasets: list[Section] = field(default_factory=list)
    comparisons: list[Section] = field(default_factory=list)
    unevaluated_runs: list[str] = field(default_factory=list)
    examples: list[Section] = field(default_factory=list)
    projections: list[Section] = field(default_factory=list)
    unprojected_runs: list[str] = field(default_factory=list)
    curves: list[Section] = field(default_factory=list)
    network: Section | None = None
    notices: list[str] = field(default_factory=list)
    omitted_paths: dict[str, list[str]] = field(default_factory=dict)  # keyed by omission reason
    provenance: Section = field(default_factory=dict)

    @property
    def origins(self) -> set[str]:
        """Return the origins of the data on the page: "invented", "real" or both."""
        sections = [
            self.tables,
            self.text_triples,
            *self.datasets,
            *self.comparisons,
            *self.examples,
            *self.curves,
        ]
        return {"invented" if section["invented"] else "real" for section in sections if section}


def render_page(contents: PageContents) -> bytes:
    has_charts = contents.comparisons or contents.projections or contents.curves
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8") if has_charts else ""
    page = _load_template().render(
        vars(contents), origins=contents.origins, generator_tag=GENERATOR_TAG.decode(), plotly=plotly
    )
    return page.encode(errors="replace")  # a directory name can contain surrogates


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("pipeline.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["number"] = "{:,}".format
    environment.globals.update(max_notice_count=MAX_NOTICE_COUNT, min_head_count=MIN_HEAD_COUNT)
    return environment.get_template("page.html")
