import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.datasets.splitting import assign_buckets, hash_keys


def test_hash_is_the_same_in_every_release():
    # The first bytes of `printf '0\ta' | sha256sum`
    assert int(hash_keys(["a"], 0)[0] * 2**32) == 0x88124601


@given(st.sets(st.text(), min_size=3), st.lists(st.integers(1, 9), min_size=3, max_size=3))
def test_every_bucket_is_filled_and_only_the_reported_hashes_move(keys, proportions):
    hashes = hash_keys(sorted(keys), 0)
    buckets, reassigned_count = assign_buckets(hashes, proportions)
    later_buckets, _ = assign_buckets(np.concatenate([hashes, np.linspace(0, 0.999, 100)]), proportions)
    assert set(buckets) == {0, 1, 2}
    assert (buckets != later_buckets[: len(keys)]).sum() == reassigned_count
