from types import SimpleNamespace

from pipeline.execution import progress


def test_log_line_has_remaining_time_and_is_printed_only_after_interval(monkeypatch, capsys):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    with progress.track_progress("Training", 8) as advance_progress:
        clock.seconds = 5
        advance_progress()
        clock.seconds = 30
        advance_progress(1, "epoch 2")
    assert capsys.readouterr().err == "Training: 25%, 0:01:30 left, epoch 2\n"
