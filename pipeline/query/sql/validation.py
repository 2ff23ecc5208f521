"""Accept a query only if its syntax tree is one SELECT without side effects."""

import json
from typing import Any

import duckdb

from pipeline.errors import InputError

# A WITH clause can also contain a node that writes, such as INSERT.
READ_ONLY_NODE_TYPES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
# Other table functions read files, run SQL from a string, or start writing a log.
ALLOWED_TABLE_FUNCTIONS = (
    *("unnest", "range", "generate_series", "json_each", "json_tree"),
    *("duckdb_columns", "duckdb_views", "duckdb_functions"),
)
READ_ONLY_MESSAGE = "`sql` is read-only: it runs one SELECT, DESCRIBE, SUMMARIZE or SHOW statement."


def validate_query(connection: duckdb.DuckDBPyConnection, query: str) -> None:
    """Raise an `InputError` unless `query` is one statement that only reads. It is parsed, not run."""
    [(serialized_tree,)] = connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    tree = json.loads(serialized_tree, object_hook=_validate_node)
    if tree.get("error_type") == "parser":
        raise InputError(f"The query is invalid: {' '.join(tree['error_message'].split())}.")
    if tree["error"] or len(tree["statements"]) != 1:
        raise InputError(READ_ONLY_MESSAGE)


def _validate_node(node: dict[str, Any]) -> dict[str, Any]:
    node_type = str(node.get("type"))
    if node_type.endswith("_NODE") and node_type not in READ_ONLY_NODE_TYPES:
        raise InputError(READ_ONLY_MESSAGE)
    if node_type == "TABLE_FUNCTION":
        function_name = str(node["function"].get("function_name")).lower()
        if function_name not in ALLOWED_TABLE_FUNCTIONS:
            raise InputError(
                f'`sql` does not run the table function "{function_name}". It reads only its views: '
                "list them with SHOW TABLES, and add a file with --table NAME=FILE."
            )
    return node
