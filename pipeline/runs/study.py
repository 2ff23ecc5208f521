"""Sample a trial's settings with Optuna, from the records of the earlier trials."""

from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from pipeline.runs.trials import TrialRecord

RANDOM_TRIAL_COUNT = 5  # finished trials before the sampler fits its model
UNPRUNED_TRIAL_COUNT = 2  # complete trials before any is pruned
STEP_COUNT = 10  # trials are compared at equal fractions of their epochs
FIRST_PRUNING_STEP = 3


def create_trial(
    number: int, space: Mapping[str, Any], records: Sequence[TrialRecord], seed: int
) -> optuna.Trial:
    """Return trial `number` of a new study of `records`. Trial 0 has no parameters, and so the defaults.

    The trial owns its study, so it can be pickled and pruned on another machine. Its parameters depend only
    on the arguments, so a resumed search samples those of an uninterrupted one.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_TRIAL_COUNT, seed=hash((seed, number)) % 2**32
        ),
        pruner=optuna.pruners.MedianPruner(UNPRUNED_TRIAL_COUNT, FIRST_PRUNING_STEP),
    )
    study.add_trials(_convert_record(record, space) for record in records)
    return study.ask({name: _build_distribution(domain) for name, domain in space.items() if number})


def _build_distribution(domain: list[Any] | dict[str, Any]) -> BaseDistribution:
    if isinstance(domain, list):
        return CategoricalDistribution(domain)
    return (IntDistribution if isinstance(domain["low"], int) else FloatDistribution)(**domain)


def _convert_record(record: TrialRecord, space: Mapping[str, Any]) -> FrozenTrial:
    """Return `record` as Optuna's trial, without the defaults that are outside `space`."""
    parameters = {
        name: record.settings[name] for name in space if _is_in_domain(record.settings[name], space[name])
    }
    is_complete = record.state == "complete"
    return optuna.trial.create_trial(
        # The sampler ignores a failed trial, but ranks a pruned one below the complete ones.
        state=TrialState.COMPLETE if is_complete else TrialState.PRUNED,
        value=record.value if is_complete else None,
        params=parameters,
        distributions={name: _build_distribution(space[name]) for name in parameters},
        intermediate_values=dict(zip(record.steps, record.step_values, strict=True)),
    )


def _is_in_domain(value: object, domain: list[Any] | dict[str, Any]) -> bool:
    if isinstance(domain, list):
        return value in domain
    return isinstance(value, int | float) and domain["low"] <= value <= domain["high"]
