# The stages. Their settings are in params.yaml, and docs/dvc.md says how to use them.
# Outputs persist, so that a stage that fails leaves the previous output intact.
vars:
  - comparisons: {}  # merged with the optional block of params.yaml
stages:
  # Validates params.yaml, and digests the code and the inputs that DVC cannot track.
  fingerprint:
    cmd: ${command} fingerprint
    always_changed: true
    outs:
      - data/fingerprints: &uncached {persist: true, cache: false}

  sample:
    cmd: ${command} sample
    deps:
      - data/fingerprints/sample.json
      - ${code}/extract/sample
      - ${code}/pipeline/storage
      - ${code}/pipeline/stages/sample.py
    outs:
      - data/sample: *uncached

  extract:
    cmd: ${command} extract --params params.yaml
    params: [extract]
    deps:
      - ${extract.xml_dir}
      - data/fingerprints/extract.json
      - ${code}/extract/spl
      - ${code}/pipeline/storage
      - ${code}/pipeline/execution
      - ${code}/pipeline/stages/extract.py
    outs:
      - data/tables: *uncached

  # The fingerprint covers the reference files and their path, since their directory may be absent.
  link:
    cmd: ${command} link
    deps:
      - data/tables
      - data/fingerprints/link.json
      - ${code}/extract/spl
      - ${code}/extract/reference
      - ${code}/extract/substances/label_types.py
      - ${code}/extract/substances/orange_book_matching.py
      - ${code}/extract/substances/strengths.py
      - ${code}/pipeline/query/database.py
      - ${code}/pipeline/storage
      - ${code}/pipeline/execution/progress.py
      - ${code}/pipeline/stages/link.py
    outs:
      - data/links: *uncached

  filter:
    cmd: ${command} filter --params params.yaml --keep-going
    params: [filter]
    deps:
      - data/tables
      - data/links
      - data/fingerprints/filter.json
      - ${code}/extract/spl/ndc.py
      - ${code}/extract/spl/passage_index.py
      - ${code}/extract/spl/text_index.py
      - ${code}/extract/reference
      - ${code}/extract/substances/excipients.py
      - ${code}/extract/substances/excipients.toml
      - ${code}/extract/substances/label_types.py
      - ${code}/extract/substances/strength_names.py
      - ${code}/extract/substances/strengths.py
      - ${code}/models/core
      - ${code}/pipeline/storage
      - ${code}/pipeline/config
      - ${code}/pipeline/execution/progress.py
      - ${code}/pipeline/readers
      - ${code}/pipeline/datasets
      - ${code}/pipeline/stages/filter.py
    outs:
      - data/datasets/pruniq: *uncached
      - data/datasets/prfreq: *uncached
      - data/datasets/formulations: *uncached

  mine:
    cmd: ${command} mine --params params.yaml
    params: [mine]
    deps:
      - data/tables
      - data/fingerprints/mine.json
      - ${code}/extract/mining
      - ${code}/extract/spl/topics.py
      - ${code}/pipeline/storage
      - ${code}/pipeline/execution
      - ${code}/pipeline/readers
      - ${code}/pipeline/stages/label_batches.py
      - ${code}/pipeline/stages/mine.py
    outs:
      - data/text-triples.parquet: *uncached

  augment:
    cmd: ${command} augment --params params.yaml --keep-going
    params: [augment]
    deps:
      - data/datasets/prfreq
      - data/text-triples.parquet
      - data/fingerprints/augment.json
      - ${code}/extract/spl/passage_index.py
      - ${code}/extract/spl/text_index.py
      - ${code}/extract/reference
      - ${code}/extract/mining/interactions/__init__.py
      - ${code}/models/core
      - ${code}/pipeline/storage
      - ${code}/pipeline/execution/progress.py
      - ${code}/pipeline/readers
      - ${code}/pipeline/datasets
      - ${code}/pipeline/stages/augment.py
    outs:
      - data/datasets/prfreq-plus: *uncached

  # A pair's fingerprint covers the source files of its model, and its optional `seeds`.
  # A run is cached with its scores, so that `dvc checkout` restores both.
  train:
    foreach: ${pairs}
    do:
      cmd: ${command} train --params params.yaml --out 'data/runs/${key}' --keep-going
      params:
        - pairs.${key}.train
      deps:
        - ${item.train.dataset}
        - data/fingerprints/train-${key}.json
        - ${code}/models/core
        - ${code}/models/evaluation
        - ${code}/models/training
        - ${code}/models/registry.py
        - ${code}/pipeline/storage
        - ${code}/pipeline/config
        - ${code}/pipeline/execution
        - ${code}/pipeline/readers
        - ${code}/pipeline/datasets
        - ${code}/pipeline/runs
        - ${code}/pipeline/stages/train.py
        - ${code}/pipeline/stages/seeds.py
      outs:
        - data/runs/${key}: &cached {persist: true}

  # The runs that `predict` uses by default: the pairs' models, trained again on every split.
  # The fingerprint has the pair's settings, so this stage also works if params.yaml lacks the pair.
  final:
    foreach: [prfreq, formulations]
    do:
      cmd: ${command} train --final --out data/runs/${item}-precedent-final --keep-going
      deps:
        - data/datasets/${item}
        - data/fingerprints/final-${item}.json
        - ${code}/models/core
        - ${code}/models/evaluation
        - ${code}/models/training
        - ${code}/models/registry.py
        - ${code}/pipeline/storage
        - ${code}/pipeline/config
        - ${code}/pipeline/execution
        - ${code}/pipeline/readers
        - ${code}/pipeline/datasets
        - ${code}/pipeline/runs
        - ${code}/pipeline/stages/train.py
      outs:
        - data/runs/${item}-precedent-final: *cached

  evaluate:
    foreach: ${pairs}
    do:
      cmd: ${command} evaluate --params params.yaml --run 'data/runs/${key}' --keep-going
      params:
        - pairs.${key}.evaluate
      deps:
        - ${item.train.dataset}
        - data/runs/${key}
        - data/fingerprints/evaluate-${key}.json
        - ${code}/models/core
        - ${code}/models/evaluation
        - ${code}/models/training
        - ${code}/models/registry.py
        - ${code}/pipeline/storage
        - ${code}/pipeline/execution
        - ${code}/pipeline/datasets
        - ${code}/pipeline/runs
        - ${code}/pipeline/evaluations
        - ${code}/pipeline/stages/evaluate.py
      outs:
        - data/metrics/${key}/evaluation.json: *cached
        - data/metrics/${key}/metrics.json: *cached
        - data/metrics/${key}/ranks.parquet: *cached
      metrics:
        - data/metrics/${key}/summary.json: *cached
      plots:
        - data/metrics/${key}/curve.csv: {persist: true, x: epoch, y: validation}
        - data/metrics/${key}/hits.csv: {persist: true, x: k, y: hits}

  compare:
    foreach: ${comparisons}
    do:
      cmd: >-
        ${command} compare 'data/metrics/${item[0]}' 'data/metrics/${item[1]}'
        --out 'data/comparisons/${key}' --keep-going
      deps:
        - data/metrics/${item[0]}/evaluation.json
        - data/metrics/${item[1]}/evaluation.json
        - data/fingerprints/compare.json
        - ${code}/models/core
        - ${code}/models/evaluation
        - ${code}/models/training
        - ${code}/models/registry.py
        - ${code}/pipeline/storage
        - ${code}/pipeline/execution
        - ${code}/pipeline/datasets
        - ${code}/pipeline/runs
        - ${code}/pipeline/evaluations
        - ${code}/pipeline/stages/evaluate.py
        - ${code}/pipeline/stages/compare.py
      outs:
        - data/comparisons/${key}/comparison.json: *cached
        - data/comparisons/${key}/differences.json: *cached
      metrics:
        - data/comparisons/${key}/summary.json: *cached

  report:
    cmd: ${command} report
    deps:
      - data/tables
      - data/text-triples.parquet
      - data/datasets
      - data/runs
      - data/metrics
      - data/fingerprints/report.json
      - ${code}/models
      - ${code}/pipeline/storage
      - ${code}/pipeline/execution
      - ${code}/pipeline/datasets
      - ${code}/pipeline/runs
      - ${code}/pipeline/evaluations
      - ${code}/pipeline/report
      - ${code}/pipeline/stages/report.py
    outs:
      - data/report.html: *uncached
