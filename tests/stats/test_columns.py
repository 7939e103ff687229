import numpy as np
import pandas as pd
import pytest

from leaklint.stats.columns import take


@pytest.mark.parametrize("dtype", ["string[pyarrow]", "int64[pyarrow]", object])
@pytest.mark.parametrize("rows", [[0, 39_999, 40_000, 79_999], [50_000, 3], [7], []])
def test_a_column_in_pieces_gives_the_rows_that_pandas_gives(dtype, rows):
    pytest.importorskip("pyarrow")
    pieces = (pd.Series([None, *range(n, n + 39_999)], dtype=object) for n in (0, 10**6))
    column = pd.concat([piece.astype(dtype) for piece in pieces], ignore_index=True)
    rows = np.array(rows, np.intp)
    pd.testing.assert_series_equal(take(column, rows), column.take(rows), check_index_type=False)
