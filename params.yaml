# Settings for `dvc repro`. A block holds only what differs from the defaults, which docs/settings.md lists.
# A `pipeline` command that writes to a stage's output path starts from these settings, and records its own.

# The directory that holds the packages extract, models and pipeline.
code: .
# How a stage starts the pipeline.
command: pipeline

# Your labels: a file, a directory, a zip or a zip of zips. The sample's labels are invented.
extract:
  xml_dir: data/sample

# For example: {reference: ~/fda-files}. The default, data/reference, is where `pipeline fetch reference` writes.
link: {}

# For example: {min_tail_count: 3, label_types: [prescription], split: [0.9, 0.05, 0.05], fold: 1}
filter: {}

# For example: {vocabulary: my-terms.txt}
mine: {}

# For example: {min_score: 0.95}
augment: {}

# Each pair is trained into data/runs/NAME and evaluated into data/metrics/NAME.
# prfreq-precedent and formulations-precedent are also trained on every split, into data/runs/NAME-final.
# `train` also takes a recipe and any setting of the model: {..., recipe: bordes, dim: 100, epochs: 200}
# `evaluate` takes, for example: {split: valid, protocol: zhang, classify: true}
# `seeds: 3` or `seeds: [0, 1, 2]`, beside `train`, gives a mean and a standard deviation over that many trainings.
pairs:
  prfreq-frequency:
    train: {dataset: data/datasets/prfreq, model: frequency}
    evaluate: {}
  prfreq-transe:
    train: {dataset: data/datasets/prfreq, model: transe}
    evaluate: {}
  prfreq-gru:
    train: {dataset: data/datasets/prfreq, model: gru}
    evaluate: {}
  prfreq-hybrid:
    train: {dataset: data/datasets/prfreq, model: hybrid}
    evaluate: {}
  prfreq-ntn:
    train: {dataset: data/datasets/prfreq, model: ntn}
    evaluate: {}
  prfreq-complex:
    train: {dataset: data/datasets/prfreq, model: complex}
    evaluate: {}
  prfreq-precedent:
    train: {dataset: data/datasets/prfreq, model: precedent}
    evaluate: {}
  prfreq-plus-transe:
    train: {dataset: data/datasets/prfreq-plus, model: transe}
    evaluate: {}
  pruniq-precedent:
    train: {dataset: data/datasets/pruniq, model: precedent}
    evaluate: {}
  formulations-precedent:
    train: {dataset: data/datasets/formulations, model: precedent}
    evaluate: {}

# Differences between two pairs, for `dvc metrics show`. For example: {hybrid-gain: [prfreq-hybrid, prfreq-transe]}
comparisons: {}
