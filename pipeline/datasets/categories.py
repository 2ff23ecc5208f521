"""Operate on text columns through their distinct values, so that no step holds a string for each row.

A categorical column from this module has sorted categories, so it sorts as its text would.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.types import union_categoricals


def map_categories(values: pd.Series, function: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Return `function(values)` as a categorical. `function` receives each distinct value, and null, once."""
    indices, distinct_values = pd.factorize(values, use_na_sentinel=False)
    return take_categories(
        function(pd.Series(distinct_values, dtype="str")), pd.Series(indices, values.index)
    )


def take_categories(values: pd.Series, indices: pd.Series) -> pd.Series:
    """Return `values` at the positions `indices` as a categorical."""
    categorical = pd.Categorical(values.astype("str"))
    return pd.Series(categorical.take(indices.to_numpy()), indices.index)


def concat_categories(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the columns of the first of `frames` as categoricals, and number the rows from 1."""
    columns = {
        name: union_categoricals([frame[name].astype("category") for frame in frames], sort_categories=True)
        for name in frames[0]
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, sum(map(len, frames)) + 1))


def index_names(names: pd.Series, vocabulary: pd.Series | pd.Index | Sequence[str]) -> NDArray[np.int32]:
    """Return the first position of each of `names` in `vocabulary`, or -1 if it is absent."""
    value_set = pa.array(pd.Series(vocabulary, dtype="str"))
    return pc.index_in(pa.array(names.astype("str")), value_set).fill_null(-1).to_numpy()
