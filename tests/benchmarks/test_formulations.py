import pandas as pd

from benchmarks.formulations import format_mean_difference


def test_lead_interval_is_paired_and_resamples_whole_families():
    rows = pd.DataFrame({"lookup": [0.1, 0.7] * 50, "family": [0, 1] * 50})
    assert (
        format_mean_difference(rows.assign(precedent=rows["lookup"] + 0.1), "lookup")
        == "0.100 (0.100 to 0.100)"
    )
    assert format_mean_difference(rows.assign(precedent=0.7), "lookup") == "0.300 (0.000 to 0.600)"
