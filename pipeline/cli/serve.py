"""The `serve` command."""

import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from pipeline.cli import options
from pipeline.errors import InputError
from pipeline.execution.progress import print_message
from pipeline.storage import paths

# A request reacquires the GIL after each SQL statement. While another thread computes, each waits this long.
SWITCH_INTERVAL_SECONDS = 0.0005


@click.command("serve")
@options.tables_option
@options.links_option
@options.text_triples_option
@click.option("--run", type=options.PATH_TYPE, help="The run that predicts.  [default: as in `predict`]")
@click.option("--groups", type=options.PATH_TYPE, help="A TOML file that adds to the groups of substances.")
@click.option(
    "--report",
    type=options.PATH_TYPE,
    default=paths.REPORT_PATH,
    show_default=True,
    help="The output of `report`.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 selects a free port."
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. 0.0.0.0 opens the pages to the network, with no sign-in.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="Another name of this server, for the Host header.",
)
def run_serve(
    port: int, host: str, links_directory: Path | None, text_triples_path: Path | None, **app_options: Any
) -> None:
    """Open the tables in a browser: pages and a JSON API."""
    import uvicorn

    from pipeline.query.find.screening import load_groups
    from pipeline.web.app import create_app
    from pipeline.web.guards import is_loopback

    load_groups(app_options["groups"])  # every form needs them, so an invalid file stops the command
    app = create_app(links=links_directory, text_triples=text_triples_path, host=host, **app_options)
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Pass another --port or --host."
        ) from error
    # Connections inherit this. Without it, a response's body can wait 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # uvicorn raises the interrupt again after it shuts down.
    with listener, suppress(KeyboardInterrupt):
        url_host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if is_ipv6 else host
        click.echo(f"http://{url_host}:{listener.getsockname()[1]}/")
        print_message("Open that address in a browser. Press Ctrl+C to stop.")
        if not is_loopback(host):
            print_message("There is no sign-in: anyone who can reach this address can use it.")
        sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
        # An access log would record the drugs and allergies in each address.
        uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning")).run([listener])


CLI_COMMANDS = [run_serve]
