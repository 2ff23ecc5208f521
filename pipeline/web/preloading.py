"""Keep the tables in memory while the server runs, and compute what queries share before they need it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from pathlib import Path
from threading import Event, Thread

from pipeline.errors import InputError
from pipeline.query.database import keep_tables_loaded
from pipeline.query.find.suggestions import list_search_criteria, list_suggestions
from pipeline.query.show.product import get_product
from pipeline.stages.find import find_products
from pipeline.storage.consistency import read_consistently, read_tables_version

# A request screens the products that it needs. For these groups, every product is screened in advance.
PRELOADED_GROUP_NAMES = (
    *("lactose", "gluten", "peg", "dye", "soy", "peanut", "gelatin", "latex", "milk", "egg", "polysorbate"),
    *("sulfite", "paraben", "red 40", "yellow 5", "corn", "alcohol"),
)
POLL_INTERVAL_SECONDS = 1
EXAMPLE_CANDIDATE_COUNT = 100


@contextmanager
def preload_tables(tables: Path, links: Path | None, text_triples: Path | None) -> Iterator[None]:
    """Fill the caches of `tables` on entry, and in a background thread whenever the tables are replaced."""
    search_products = partial(find_products, tables, links=links, limit=1)
    stop_event = Event()

    def run_queries(queries: Iterable[Callable[[], object]]) -> None:
        for query in queries:
            # A missing or damaged output is reported to the request that needs it.
            with suppress(InputError):
                if not stop_event.is_set():
                    read_consistently(tables, query)

    def query_example_product() -> None:
        """Run each kind of query, the most frequent first. Alternatives need an NDC and a strength."""
        rows = find_products(tables, links=links, limit=EXAMPLE_CANDIDATE_COUNT).rows
        for row in sorted(rows, key=lambda row: not (row["ndc"] and row["strength"]))[:1]:
            run_queries(
                [
                    partial(list_search_criteria, tables, "A 1"),
                    partial(search_products, row["name"]),
                    partial(list_suggestions, tables, "product", "a"),
                    partial(get_product, tables, row["product_id"], links=links, text_triples=text_triples),
                    partial(search_products, ndcs=[row["ndc"]], check="lactose"),
                    # A name that is not a group's also indexes the words of every ingredient.
                    partial(search_products, ndcs=[row["ndc"]], check="magnesium stearate"),
                    partial(search_products, alternatives_to=row["ndc"]),
                    partial(search_products, f"{row['name']} {row['form']}", form=row["form"], strength="1"),
                ]
            )

    def watch_tables() -> None:
        loaded_version = None
        while not stop_event.is_set():
            # Whether a product is marketed depends on the date.
            if loaded_version != (version := (read_tables_version(tables), date.today())):
                loaded_version = version
                run_queries([query_example_product, *group_queries])
            stop_event.wait(POLL_INTERVAL_SECONDS)

    group_queries = [partial(search_products, without=name) for name in PRELOADED_GROUP_NAMES]
    with keep_tables_loaded(tables):
        run_queries([query_example_product])
        thread = Thread(target=watch_tables, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()
