"""The layout of a run with several seeds: it is the first seed's run, and contains the other seeds' runs."""

from pathlib import Path

from pipeline.runs.store import Run, open_run


def locate_seed_run(run_directory: Path, seed: int) -> Path:
    return run_directory / "seeds" / str(seed)


def open_seed_runs(run: Run) -> list[Run]:
    """Return `run`, followed by the run of each of its other seeds."""
    other_seeds = run.manifest.get("seeds", [])[1:]
    return [run, *(open_run(locate_seed_run(run.directory, seed)) for seed in other_seeds)]
