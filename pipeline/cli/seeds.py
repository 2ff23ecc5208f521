"""The option `--seeds` of `train`, whose setting is a key of the pair and not of its `train` block."""

from pathlib import Path

import click

from pipeline.config.params import convert_to_json_types, load_yaml
from pipeline.config.stage_config import StageConfig, load_stage_config


def _parse_seeds(context: click.Context, option: click.Parameter, text: str | None) -> int | list[int] | None:
    if text is None:
        return None
    try:
        return [int(seed) for seed in text.strip("[],").split(",")] if "," in text else int(text)
    except ValueError:
        raise click.BadParameter(f'"{text}" is not a count such as 3, or a list such as 0,1,2.') from None


seeds_option = click.option(
    "--seeds",
    metavar="N|A,B,C",
    callback=_parse_seeds,
    help="Train N times, or once for each listed seed. `evaluate` then gives the mean and the spread.",
)


def load_seeds_config(
    training_config: StageConfig, params_path: Path | None, seeds: int | list[int] | None
) -> StageConfig:
    """Return the config of the pair of `training_config`. `seeds` overrides the value in `params_path`."""
    keys = training_config.keys[:-1]
    if seeds is None and params_path:
        pairs = convert_to_json_types(load_yaml(params_path)).get("pairs") or {}
        seeds = (pairs.get(keys[-1]) or {}).get("seeds")
    return load_stage_config(training_config.project, keys, {} if seeds is None else {"seeds": seeds})
