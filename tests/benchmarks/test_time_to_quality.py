from types import SimpleNamespace

import pytest

from benchmarks.convergence import curve
from benchmarks.convergence.curve import ConvergenceCurve
from benchmarks.time_to_quality import compare_curves


def build_curve(*points):
    convergence_curve = ConvergenceCurve(float, timeout=0)
    convergence_curve.points = list(points)
    return convergence_curve


def test_curve_excludes_validation_time_and_stops_at_timeout(monkeypatch):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(curve, "perf_counter", lambda: clock.seconds)

    def compute_mrr(_):
        clock.seconds += 100
        return 0.5

    convergence_curve, stop_flags = ConvergenceCurve(compute_mrr, timeout=5), []
    for _ in range(3):
        clock.seconds += 2
        stop_flags.append(convergence_curve.record_epoch(None))
    assert stop_flags == [False, False, True] and convergence_curve.points == [(2, 0.5), (4, 0.5)]


@pytest.mark.parametrize(
    ("project_mrr", "expected"), [(0.48, ["2.0", "3.0x"]), (0.47, ["inf", "not reached"])]
)
def test_peer_is_credited_with_its_quickest_setting(project_mrr, expected):
    peer_curves = [build_curve((10, 0.5)), build_curve((3, 0.4), (6, 0.48))]
    assert compare_curves([build_curve((2, project_mrr))], peer_curves) == ["0.500", "6.0", *expected]
