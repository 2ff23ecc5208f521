"""Measure the latency, concurrency, upload time and memory of `pipeline serve`. Pass it any ARGUMENTS."""

import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import click
import httpx
import numpy as np
import psutil

from benchmarks.markdown import print_table
from benchmarks.timing import PIPELINE_EXECUTABLE, measure_peak_rss
from pipeline.query.database import open_database
from pipeline.storage import paths
from pipeline.web.pages import format_url

USER_COUNT = 20
PRODUCT_COUNT = 5000
# The row and column counts of a usual upload, and of one at the limits.
UPLOAD_SHAPES = ((5000, 2), (100_000, 29))
SUBSTANCES = ("lactose", "gluten", "peg", "dye", "soy", "gelatin")
UNPRELOADED_SUBSTANCES = ("talc", "mannitol", "sucrose", "povidone", "sesame", "aspartame")
IDLE_CPU_PERCENT = 5
PRODUCTS_SQL = """
    SELECT product_id, ndc, split_part(name, ' ', 1), imprint FROM products
    WHERE kit_id IS NULL AND ndc IS NOT NULL AND name IS NOT NULL ORDER BY hash(product_id) LIMIT $limit
"""
PACKAGE_NDCS_SQL = "SELECT ndc FROM packages WHERE ndc IS NOT NULL ORDER BY hash(ndc)"


def build_urls(products: list[Any], request_count: int, seed: int = 0) -> dict[str, list[str]]:
    """Return `request_count` addresses for each kind of request, each about another of `products`."""
    generator = random.Random(seed)

    def sample_products() -> list[Any]:
        rows = generator.choices(products, k=request_count)
        return [(*row[:3], generator.choice(SUBSTANCES)) for row in rows]

    imprints = generator.choices([row[3] for row in products if row[3]] or ["IP 465"], k=request_count)
    return {
        "Search by name": [format_url("/", q=name) for _, _, name, _ in sample_products()],
        "Search by name, avoiding a substance": [
            format_url("/", q=name, without=substance) for _, _, name, substance in sample_products()
        ],
        "Search by NDC": [format_url("/", q=ndc) for _, ndc, _, _ in sample_products()],
        "Search by imprint": [format_url("/", q=imprint) for imprint in imprints],
        "Suggestions": [format_url("/api/suggest", q=name[:3]) for _, _, name, _ in sample_products()],
        "Product": [format_url("/product", id=key) for key, *_ in sample_products()],
        "Product, with a substance": [
            format_url("/product", id=key, check=substance) for key, _, _, substance in sample_products()
        ],
        "Product, with a substance that is not preloaded": [
            format_url("/product", id=key, check=generator.choice(UNPRELOADED_SUBSTANCES))
            for key, *_ in sample_products()
        ],
        "Substitutes": [format_url("/product/substitutes", id=key) for key, *_ in sample_products()],
    }


def interleave_urls(urls_by_kind: dict[str, list[str]]) -> list[str]:
    return [url for urls in zip(*urls_by_kind.values(), strict=True) for url in urls]


def measure_requests(client: httpx.Client, urls: list[str], user_count: int) -> list[object]:
    """Request `urls` from `user_count` threads. Return two percentiles of latency, and the error count."""

    def time_request(url: str) -> tuple[float, bool]:
        start_time = time.perf_counter()
        is_error = client.get(url).is_error
        return 1000 * (time.perf_counter() - start_time), is_error

    with ThreadPoolExecutor(user_count) as executor:
        milliseconds, errors = zip(*executor.map(time_request, urls), strict=True)
    return [*(f"{value:,.0f} ms" for value in np.percentile(milliseconds, [50, 95])), sum(errors)]


def measure_upload(
    client: httpx.Client, ndcs: list[str], row_count: int, column_count: int
) -> list[tuple[str, str]]:
    """Return the time to upload `row_count` of `ndcs` and see the results, and to download them."""
    content = "NDC" + ",Item" * (column_count - 1)
    content += "".join(
        f"\n{ndc}" + f",{index % 10_000}" * (column_count - 1)
        for index, ndc in enumerate(islice(cycle(ndcs), row_count))
    )
    start_time = time.perf_counter()
    page = client.post(
        "/formulary", data={"check": ["lactose", "peg"]}, files={"file": ("stock.csv", content)}
    )
    upload_time = time.perf_counter()
    client.get(
        "/api/formulary", params=page.raise_for_status().url.params.set("format", "xlsx")
    ).raise_for_status()
    return [
        (
            f"Upload {row_count:,} rows of {column_count} columns, and check two substances",
            f"{upload_time - start_time:.2f} s",
        ),
        ("Download them as a workbook", f"{time.perf_counter() - upload_time:.2f} s"),
    ]


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.option("--tables", type=click.Path(path_type=Path), default=paths.TABLES_DIRECTORY, show_default=True)
@click.option("--requests", "request_count", type=click.IntRange(min=1), default=100, show_default=True)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run_benchmark(tables: Path, request_count: int, arguments: tuple[str, ...]) -> None:
    with open_database(tables) as database:
        products = database.fetch_rows(PRODUCTS_SQL, limit=PRODUCT_COUNT)
        ndcs = database.fetch_column(PACKAGE_NDCS_SQL) or [row[1] for row in products]
    urls_by_kind, start_time = build_urls(products, request_count), time.perf_counter()
    command = [PIPELINE_EXECUTABLE, "serve", "--tables", tables, "--port", "0", *arguments]
    with (
        ThreadPoolExecutor(1) as executor,
        psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server,
    ):
        peak_rss = executor.submit(measure_peak_rss, server)
        try:
            base_url = server.stdout.readline().strip()
            with httpx.Client(
                base_url=base_url, timeout=None, follow_redirects=True, trust_env=False
            ) as client:
                client.get("/").raise_for_status()
                totals = [("Start, until the first page", f"{time.perf_counter() - start_time:.1f} s")]
                early_urls = interleave_urls(build_urls(products, request_count, seed=1))[: 2 * request_count]
                early_row = ["All of these, while the caches fill", *measure_requests(client, early_urls, 1)]
                while server.cpu_percent(1) > IDLE_CPU_PERCENT:
                    pass
                totals.append(
                    ("Start, until the caches are full", f"{time.perf_counter() - start_time:.1f} s")
                )
                rows = [[kind, *measure_requests(client, urls, 1)] for kind, urls in urls_by_kind.items()]
                mixed_results = measure_requests(client, interleave_urls(urls_by_kind), USER_COUNT)
                rows += [early_row, [f"All of these, from {USER_COUNT} users", *mixed_results]]
                for shape in UPLOAD_SHAPES:
                    totals += measure_upload(client, ndcs, *shape)
        finally:
            server.terminate()
    print_table("Requests", ["Request", "Median", "95th percentile", "Errors"], rows)
    print_table(
        "Totals", ["Measure", "Value"], [*totals, ("Peak memory", f"{peak_rss.result() / 1e6:,.0f} MB")]
    )


if __name__ == "__main__":
    run_benchmark()
