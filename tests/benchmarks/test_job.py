import sys

import click
import pytest

from benchmarks.job import StageUsage, measure_stages, summarize_stages

STAGES_SCRIPT = """
import time
print("Running stage 'extract':", flush=True)
time.sleep(0.3)
print("Running stage 'train@a':", flush=True)
time.sleep(0.2)
buffer = b"x" * 200_000_000
time.sleep(0.3)
"""


def test_memory_is_attributed_to_announced_stage():
    usages = measure_stages([sys.executable, "-c", STAGES_SCRIPT])
    assert list(usages) == ["fingerprint", "extract", "train@a"]
    assert usages["extract"].megabytes < 200 < usages["train@a"].megabytes


def test_failed_job_raises():
    with pytest.raises(click.ClickException, match="The stage mine failed"):
        measure_stages([sys.executable, "-c", "print(\"Running stage 'mine':\"); raise SystemExit(1)"])


def test_summary_has_training_mrr_and_ratio_to_extract(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data/metrics/a").mkdir(parents=True)
    (tmp_path / "data/metrics/a/metrics.json").write_text('{"filtered": {"mrr": 0.5}}')
    *_, training_row, job_row = summarize_stages(
        {"extract": StageUsage(2, 900), "train@a": StageUsage(5, 100)}
    )
    assert training_row == ["`train@a`", "5.0", "100", "0.500"]
    assert job_row == ["The job: 3.5 times `extract`", "7.0", "900", ""]
