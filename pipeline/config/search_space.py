"""Validate a search space against a model's settings, with one-line errors."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel

from pipeline.config.settings import check_setting_name, resolve_settings
from pipeline.errors import InputError

EXPECTED_DOMAIN = "a list of choices, or a range such as {low: 0.001, high: 0.1, log: true}"


def validate_search_space(
    space: Mapping[str, Any], source: str, settings_class: type[BaseModel], model: str
) -> dict[str, Any]:
    """Return `space` with each choice and bound converted to the JSON type of its field in `settings_class`.

    `source` and `model` name the space and the settings in errors.
    """
    try:
        return {name: _validate_domain(name, domain, settings_class, model) for name, domain in space.items()}
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _validate_domain(
    name: str, domain: object, settings_class: type[BaseModel], model: str
) -> list[Any] | dict[str, Any]:
    def convert_value(value: object) -> Any:
        return resolve_settings(settings_class, model, {name: value}).model_dump(mode="json")[name]

    check_setting_name(settings_class, model, name)
    if name in ("validate_every", "word_vectors"):
        raise InputError(f"{name} cannot be searched. Give it with --set.")
    if isinstance(domain, Collection) and not isinstance(domain, str | Mapping) and len(domain):
        return list(map(convert_value, domain))
    if not (isinstance(domain, Mapping) and domain.keys() - {"log"} == {"low", "high"}):
        raise InputError(f"{name} is {domain!r}, and must be {EXPECTED_DOMAIN}.")
    low, high = convert_value(domain["low"]), convert_value(domain["high"])
    if not {type(low), type(high)} <= {int, float}:
        raise InputError(f"{name} has a range of {low!r} to {high!r}, which are not numbers. List choices.")
    if low > high:
        raise InputError(f"{name} has low={low} above high={high}.")
    if not isinstance(is_logarithmic := domain.get("log", False), bool):
        raise InputError(f"{name} has log={is_logarithmic!r}, which must be true or false.")
    if is_logarithmic and low <= 0:
        raise InputError(f"{name} has low={low}, and a range with log=true must be above 0.")
    return {"low": low, "high": high, "log": is_logarithmic}
