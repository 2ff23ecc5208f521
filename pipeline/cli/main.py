"""The `pipeline` command."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from models.core.errors import ModelError
from pipeline.errors import InputError

# The modules of `pipeline.cli` that define `CLI_COMMANDS`, in pipeline order.
COMMAND_MODULES = (
    *("project", "fetch", "labels", "link", "datasets", "importing", "models", "evaluate", "tune", "predict"),
    *("find", "show", "survey", "interactions", "diff", "sql", "export", "report", "serve"),
)


class CommandGroup(click.Group):
    """Report expected errors in one line, and list the commands in pipeline order."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently when a reader such as `head` closes the pipe
        except MemoryError as error:
            raise click.ClickException("Out of memory. Use less data, or smaller settings.") from error
        except (InputError, ModelError, OSError) as error:
            message = str(error)
            if isinstance(error, OSError) and error.filename and error.strerror:
                message = f"{error.filename}: {error.strerror}."
            raise click.ClickException(
                "".join(character if character.isprintable() else " " for character in message)
            ) from error

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Importing only the command's module saves `find` 0.2 s of a 0.9 s search by NDC.
        for module_name in sorted(COMMAND_MODULES, key=cmd_name.__ne__):
            if command := _import_commands(module_name).get(cmd_name):
                return command
        self.commands = _import_commands(*COMMAND_MODULES)  # click suggests from `commands`
        return None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_import_commands(*COMMAND_MODULES))


def _import_commands(*module_names: str) -> dict[str, click.Command]:
    modules = (import_module(f"pipeline.cli.{name}") for name in module_names)
    return {command.name: command for module in modules for command in module.CLI_COMMANDS}


cli = CommandGroup(
    help="DailyMed's drug labels as tables and a knowledge graph, and models that complete the graph.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(package_name="dailymed-kg")(cli)


def main() -> None:
    # Idle OpenBLAS threads busy-wait, and compete with torch's threads for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At the default threshold, garbage collection takes 1.1 s of a 10 s search of every product.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # skips the collections at exit, which take longer as more modules are loaded
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # names can be in any script
    cli(prog_name="pipeline")
