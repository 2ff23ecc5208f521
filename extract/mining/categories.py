"""Build and transform categorical columns, which store each distinct text once."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd


def build_categorical(texts: Iterable[str | None]) -> pd.Categorical:
    """Return `texts` with sorted categories of Python strings, which pandas hashes faster than Arrow's."""
    codes, categories = pd.factorize(np.fromiter(texts, object), sort=True)
    return pd.Categorical.from_codes(codes, pd.Index(categories, dtype="object"))


def build_frame(rows: Sequence[Sequence[object]], dtypes: Mapping[str, str]) -> pd.DataFrame:
    """Return `rows` as the columns of `dtypes`."""
    columns = list(zip(*rows, strict=True)) or [()] * len(dtypes)
    return pd.DataFrame(
        {
            name: build_categorical(values) if dtype == "category" else np.array(values, dtype)
            for (name, dtype), values in zip(dtypes.items(), columns, strict=True)
        }
    )


def map_distinct_texts(column: pd.Series, transform_text: Callable[[str], str | None]) -> pd.Series:
    """Return `transform_text` of each value of `column`, as a categorical column.

    `Series.map` expands the result to one string per row unless `transform_text` is injective.
    """
    texts = column.astype("category").cat
    results = build_categorical(map(transform_text, texts.categories.tolist()))
    return pd.Series(results.take(texts.codes.to_numpy(), allow_fill=True), column.index)
