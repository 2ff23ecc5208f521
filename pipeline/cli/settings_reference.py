"""Generate the reference page of settings from the settings classes.

python -m pipeline.cli.settings_reference > docs/settings.md
"""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from models.registry import MODEL_REGISTRY, load_model_class
from pipeline.config.stage_config import format_block
from pipeline.stages.augment import AugmentSettings
from pipeline.stages.evaluate import EvaluateSettings
from pipeline.stages.filter import FilterSettings
from pipeline.stages.mine import MineSettings

STAGE_SETTINGS: dict[str, type[BaseModel]] = {
    "filter": FilterSettings,
    "mine": MineSettings,
    "augment": AugmentSettings,
    "evaluate": EvaluateSettings,
}
INTRODUCTION_MARKDOWN = """# Settings

From lowest to highest precedence, a setting comes from its default, a recipe, the stage's block of
`params.yaml` ([if the command writes that stage's output](dvc.md#commands-by-hand)), `--params FILE`, and
`--set KEY=VALUE`. `FILE` is `params.yaml`, or a YAML file with just the command's settings.
On the command line a list is `a,b,c`.

`python -m pipeline.cli.settings_reference` writes this page."""


def generate_lines() -> Iterator[str]:
    yield INTRODUCTION_MARKDOWN
    for stage, settings_class in STAGE_SETTINGS.items():
        fields = settings_class.model_fields.items()
        yield f"\n## {stage}\n"
        yield from _format_table(
            ["Default"], ([key, field.default, field.description] for key, field in fields)
        )
    model_classes = {name: load_model_class(name) for name in MODEL_REGISTRY}
    descriptions = {
        key: field.description
        for model_class in model_classes.values()
        for key, field in model_class.Settings.model_fields.items()
    }
    model_defaults = [model_class.Settings().model_dump() for model_class in model_classes.values()]
    yield "\n## train\n\nA model has the settings for which it has a default."
    yield "Some defaults [depend on the graph](models.md#defaults-by-graph).\n"
    yield from _format_table(
        list(model_classes),
        (
            [key, *(defaults.get(key, "") for defaults in model_defaults), description]
            for key, description in descriptions.items()
        ),
    )
    yield "\n## Recipes\n"
    for name, model_class in model_classes.items():
        for recipe, values in model_class.recipes.items():
            yield f"- `{name} --recipe {recipe}`: {format_block(values)}"


def _format_table(header: list[str], rows: Iterator[list[Any]]) -> Iterator[str]:
    for row in (["Setting", *header, "Meaning"], ["---"] * (len(header) + 2), *rows):
        yield "| " + " | ".join(map(str, row)) + " |"


if __name__ == "__main__":
    print("\n".join(generate_lines()))
