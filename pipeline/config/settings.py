"""Validate settings against their pydantic class, with one-line errors."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from pipeline.errors import InputError, format_suggestion


def _split_list(value: object) -> object:
    if isinstance(value, str):
        return [item.strip(" '\"") for item in value.strip("[]()").split(",") if item.strip()]
    return value


# A list in YAML, or `a,b,c` on the command line.
type CommaSeparatedList[T] = Annotated[list[T], BeforeValidator(_split_list)]


def check_setting_name(settings_class: type[BaseModel], component_name: str, key: str) -> None:
    """Refuse a `key` that is not a field of `settings_class`."""
    if key not in settings_class.model_fields:
        suggestion = format_suggestion(str(key), settings_class.model_fields, 1)
        raise InputError(f'{component_name} has no setting "{key}". {suggestion}')


def resolve_settings[S: BaseModel](
    settings_class: type[S], component_name: str, values: Mapping[str, Any]
) -> S:
    """Return the settings of `component_name`, a stage or a model, with `values` overriding the defaults."""
    for key in values:
        check_setting_name(settings_class, component_name, key)
    try:
        return settings_class.model_validate(dict(values))
    except ValidationError as error:
        first_error = error.errors()[0]
        key = str(first_error["loc"][0])
        cause = first_error["msg"].removeprefix("Value error, ")
        raise InputError(f"{component_name} cannot take {key}={values.get(key)}: {cause}.") from None
