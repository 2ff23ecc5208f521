"""Map each model name to its class, which is imported on first use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from traceback import walk_tb
from typing import TYPE_CHECKING

from models.core.errors import ModelError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from models.core.model import Model

MODEL_REGISTRY = {
    "frequency": "models.baselines.frequency:FrequencyBaseline",
    "transe": "models.embedding.transe:TransE",
    "gru": "models.embedding.gru:GRU",
    "hybrid": "models.embedding.hybrid:Hybrid",
    "ntn": "models.embedding.ntn:NTN",
    "complex": "models.embedding.complex:ComplEx",
    "precedent": "models.precedent.model:Precedent",
}
DEFAULT_MODEL = "precedent"
ENTRY_POINT_GROUP = "dailymed_kg.models"
# The exceptions that this package and torch raise when a plug-in returns a value of the wrong type or shape.
INTERFACE_ERRORS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


def is_model_name(name: str) -> bool:
    """Return whether `name` is a built-in model or an installed plug-in. No model is imported."""
    return name in MODEL_REGISTRY or name in list_model_names()


def list_model_names() -> list[str]:
    """Return the names of the built-in models, and then those of the installed plug-ins."""
    return list(dict.fromkeys([*MODEL_REGISTRY, *sorted(entry.name for entry in _list_entry_points())]))


def find_entry_point(name: str) -> EntryPoint:
    """Return the entry point of the plug-in `name`, which exactly one installed package must declare."""
    entry_points = [entry for entry in _list_entry_points() if entry.name == name]
    if not entry_points:
        raise ModelError(f'No installed package has the model "{name}" in the group {ENTRY_POINT_GROUP}.')
    if len(entry_points) > 1:
        targets = " and ".join(sorted(entry.value for entry in entry_points))
        raise ModelError(f'The model "{name}" is declared twice, as {targets}. Uninstall one package.')
    return entry_points[0]


def load_model_class(name: str) -> type[Model]:
    """Import the model `name`. A plug-in cannot replace a built-in model."""
    if name in MODEL_REGISTRY:
        return resolve_name(MODEL_REGISTRY[name])
    from models.core.interface import check_model_class

    entry_point = find_entry_point(name)
    with report_plugin_errors(name, Exception):
        return check_model_class(entry_point.load())


@contextmanager
def report_plugin_errors(
    name: str, error_types: type[Exception] | tuple[type[Exception], ...] = INTERFACE_ERRORS
) -> Iterator[None]:
    """If `name` is a plug-in, convert `error_types` and any exception from its code to a `ModelError`."""
    try:
        yield
    except Exception as error:
        if name in MODEL_REGISTRY:
            raise
        entry_point = find_entry_point(name)
        package_name = entry_point.module.partition(".")[0]
        locations = [
            f" at {frame.f_code.co_filename}:{line_number}"
            for frame, line_number in walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] == package_name
        ]
        if not (locations or isinstance(error, error_types)):
            raise
        cause = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
        raise ModelError(
            f'The plug-in "{name}" ({entry_point.value}) failed{"".join(locations[-1:])}: '
            + " ".join(cause.split())
        ) from error


def check_plugin_instance(name: str, model: Model) -> None:
    """Check the interface of `model`, if `name` is a plug-in."""
    from models.core.interface import check_model_instance

    if name not in MODEL_REGISTRY:
        with report_plugin_errors(name, Exception):
            check_model_instance(model)


def _list_entry_points() -> list[EntryPoint]:
    # Import lazily: this takes 50 ms, and commands that use a built-in model do not need it.
    from importlib.metadata import entry_points

    return list(entry_points(group=ENTRY_POINT_GROUP))
