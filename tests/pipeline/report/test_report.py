import json
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pipeline.cli.main import cli
from pipeline.datasets import SPLIT_NAMES, Dataset, list_entities, open_dataset, write_dataset
from pipeline.errors import InputError
from pipeline.report import layout, network, vectors
from pipeline.report.corpus import describe_tables
from pipeline.stages.compare import compare_runs
from pipeline.stages.extract import extract_labels
from pipeline.stages.filter import FilterSettings, filter_triples
from pipeline.stages.mine import mine_triples
from pipeline.stages.report import write_report
from pipeline.stages.scores import evaluate_scores
from pipeline.stages.seeds import train_seeds
from pipeline.stages.train import train_run
from pipeline.storage.outputs import write_placeholder
from pipeline.storage.tables import open_tables
from tests.extract.spl.builders import write_files
from tests.pipeline.outputs import (
    SPECIAL_NAMES,
    ReportPage,
    add_evaluation,
    add_ring_graph,
    add_run,
    build_labels,
)


@pytest.fixture
def build_page(tmp_path, monkeypatch):
    """Write a report without t-SNE, which dominates the runtime."""
    for module in (layout, vectors):
        monkeypatch.setattr(
            module, "project_vectors", lambda rows: np.random.default_rng(0).random((len(rows), 2))
        )
    return lambda directory: ReportPage(write_report(directory, tmp_path / "report.html").out)


def list_comparisons(page):
    return [
        (comparison["dataset"], comparison["state"], {row["name"] for row in comparison["rows"]})
        for comparison in page.contents["comparisons"]
    ]


def list_drawn_facts(page):
    graph = page.contents["network"]
    return {
        (graph["names"][head], graph["relations"][relation], graph["names"][tail])
        for head, pairs in enumerate(graph["facts"])
        for relation, tail in zip(pairs[::2], pairs[1::2], strict=True)
    }


def test_page_displays_parsed_and_skipped_label_counts(page, data_directory):
    assert "Of 42 files, 41 gave a label and 1 did not" in page.get_text("data")
    assert "<b>broken.xml" in page.get_text("data")
    counts = open_dataset(data_directory / "datasets/prfreq").compute_counts()
    columns = ("entities", "heads", "relations", "tails", "triples", *SPLIT_NAMES)
    assert page.find_texts("//*[@id='datasets']//tr[2]/td")[1:] == [str(counts[column]) for column in columns]
    assert not page.get_text("notices")
    assert not page.find_texts("//*[@class='badge invented' or @id='invented-banner']")


def test_models_are_compared_with_frequency_baseline_using_stored_metrics(page, data_directory):
    assert list_comparisons(page) == [
        ("prfreq", "current", {"transe", "precedent", "frequency"}),
        ("formulations", "current", {"precedent", "frequency"}),
    ]
    comparison = page.contents["comparisons"][0]
    rows = {row["name"]: row for row in comparison["rows"]}
    metrics = json.loads((data_directory / "metrics/prfreq-transe/metrics.json").read_text())
    for row, summary in ((rows["transe"], metrics), (rows["frequency"], metrics["baseline"])):
        expected_values = [summary["filtered"]["mrr"], *summary["interval"]["filtered"]["mrr"]]
        assert row["overall"]["mrr"] == expected_values
        assert len(row["by_rarity"]) == len(comparison["groups"]["by_rarity"])
    for (relation, _), summary in zip(
        comparison["groups"]["by_relation"], rows["transe"]["by_relation"], strict=True
    ):
        for metric, (value, *_) in summary.items():
            assert value == pytest.approx(metrics["by_relation"][relation]["filtered"][metric])
    assert "Average precision" in page.get_text("models")


def test_graph_contains_stated_facts_and_scales_nodes_by_degree(page, data_directory):
    facts = open_dataset(data_directory / "datasets/pruniq").concat_triples(*SPLIT_NAMES)
    assert list_drawn_facts(page) == set(facts.itertuples(index=False, name=None))
    graph = page.contents["network"]
    degree = pd.concat([facts["head"], facts["tail"]]).value_counts()[graph["names"]]
    assert np.square(graph["radius"]) / degree.to_numpy() == pytest.approx(
        graph["radius"][0] ** 2 / degree.iloc[0], rel=0.02
    )


def test_mined_triples_are_not_drawn_as_facts(data_directory, tmp_path, build_page):
    shutil.copytree(data_directory / "datasets/prfreq-plus", tmp_path / "data/datasets/prfreq-plus")
    assert "nausea" not in build_page(tmp_path / "data").contents["network"]["names"]


def test_prediction_is_marked_confirmed_only_if_in_held_out_triples(page, data_directory):
    dataset = open_dataset(data_directory / "datasets/prfreq")
    stated_triples, held_out_triples = (
        set(dataset.concat_triples(*splits).itertuples(index=False, name=None))
        for splits in (["train"], SPLIT_NAMES[1:])
    )
    rows = page.root.xpath("//*[@id='predictions']/div[contains(h3, 'prfreq')]//tr[td]")
    assert len(rows) == 16
    for row in rows:
        for prediction in row[1]:
            symbol, tail = prediction.text.split(" ", 1)
            triple = (row[0][0].text, row[0][1].text, tail)
            assert triple not in stated_triples
            assert symbol == ("✓" if triple in held_out_triples else "?")


def test_only_translational_models_are_projected(page):
    assert [projection["run"] for projection in page.contents["projections"]] == ["prfreq-transe"]
    assert len(page.contents["curves"]) == 3


def test_report_bytes_are_independent_of_data_directory_path(page, data_copy, tmp_path):
    assert write_report(data_copy, tmp_path / "again.html").out.read_bytes() == page.path.read_bytes()


def test_empty_directory_report_lists_commands_for_missing_outputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(cli, ["report"]).exit_code == 0
    hint_text = " ".join(ReportPage(tmp_path / "data/report.html").find_texts("//*[@class='missing']"))
    assert all(
        f"pipeline {stage}" in hint_text for stage in ("extract", "mine", "filter", "train", "evaluate")
    )


@pytest.mark.parametrize(
    ("output_name", "section", "expected_text"),
    [
        ("tables", "data", "41 gave a label"),
        ("datasets", "graph", "facts of pruniq"),
        ("runs", "models", "Not evaluated: prfreq-precedent"),
        ("metrics", "models", "dataset is not here to check"),
    ],
)
def test_report_renders_from_single_output_kind(
    data_directory, tmp_path, build_page, output_name, section, expected_text
):
    shutil.copytree(data_directory / output_name, tmp_path / "data" / output_name)
    assert expected_text in build_page(tmp_path / "data").get_text(section)


def test_every_sample_section_is_marked_as_invented(sample_directory, build_page):
    page = build_page(sample_directory)
    assert "Invented sample" in page.get_text("invented-banner")
    headings = page.find_texts("//h3[../table or ../div[@data-chart] or ../@class='card comparison current']")
    assert len(headings) >= 6
    assert all("invented" in heading for heading in [*headings, *page.find_texts("//*[@id='graph']/h2")])


def test_sample_runs_are_flagged_and_separated_from_real_data(data_copy, sample_directory, build_page):
    for name in ("runs", "metrics"):
        shutil.rmtree(data_copy / name / "prfreq-transe")
        shutil.copytree(sample_directory / name / "prfreq-transe", data_copy / name / "prfreq-transe")
    shutil.copytree(sample_directory / "datasets/pruniq", data_copy / "datasets/old")
    page = build_page(data_copy)
    assert "mixed" in page.get_text("invented-banner")
    assert list_comparisons(page)[0] == ("prfreq", "current", {"precedent", "frequency"})
    assert list_comparisons(page)[-1] == ("prfreq", "outdated", {"transe", "frequency"})
    assert "invented" in page.find_texts("//*[@id='models']//h3")[-1]
    assert "data/datasets/old was not made from the tables that are here" in page.get_text("notices")
    assert "prfreq-transe" not in page.get_text("predictions")
    assert not page.contents["projections"]


def test_results_of_different_dataset_builds_are_not_compared(data_copy, build_page):
    filter_triples(
        data_copy / "tables", data_copy / "datasets", FilterSettings(split=[0.5, 0.1, 0.4], seed=1)
    )
    add_run(data_copy, "transe")
    page = build_page(data_copy)
    assert [table for table in list_comparisons(page) if table[0] == "prfreq"] == [
        ("prfreq", "current", {"transe", "frequency"}),
        ("prfreq", "outdated", {"precedent", "frequency"}),
    ]
    assert "data/runs/prfreq-precedent was trained on another prfreq" in page.get_text("notices")


def test_each_split_and_protocol_has_separate_comparison_table(data_copy, build_page):
    add_evaluation(data_copy, "prfreq-transe", "prfreq-valid", split="valid")
    add_evaluation(data_copy, "prfreq-transe", "prfreq-zhang", protocol="zhang")
    page = build_page(data_copy)
    assert [names - {"frequency"} for _, _, names in list_comparisons(page)[:3]] == [
        {"transe", "precedent"},
        {"valid"},
        {"zhang"},
    ]
    assert not page.get_text("notices")


def test_augmented_dataset_is_reported_as_having_same_queries(data_copy, build_page):
    add_run(data_copy, "transe", "prfreq-plus")
    assert [
        comparison["comparable_datasets"] for comparison in build_page(data_copy).contents["comparisons"]
    ] == [
        ["prfreq-plus"],
        [],
        ["prfreq"],
    ]


def test_evaluation_of_retrained_run_is_marked_stale(data_copy, build_page):
    train_run(
        data_copy / "datasets/prfreq",
        "transe",
        data_copy / "runs/prfreq-transe",
        settings={"epochs": 2, "seed": 5},
    )
    page = build_page(data_copy)
    assert "data/metrics/prfreq-transe measured another prfreq-transe" in page.get_text("notices")
    assert "transe out of date" in page.get_text("models")


@pytest.mark.parametrize("content", [b"", b"[]"])
@pytest.mark.parametrize(
    "files",
    [
        ["tables/tables.json", "datasets/pruniq/dataset.json", "runs/prfreq-transe/run.json"],
        ["tables/labels.parquet/part-00000.parquet", "datasets/prfreq/test.parquet", "text-triples.parquet"],
        ["runs/prfreq-transe/weights.safetensors", "runs/prfreq-precedent/curve.csv"],
        ["metrics/prfreq-transe/metrics.json", "metrics/prfreq-precedent/ranks.parquet"],
    ],
)
def test_corrupt_output_is_reported_and_other_outputs_are_rendered(data_copy, build_page, files, content):
    for name in files:
        (data_copy / name).write_bytes(content)
    page = build_page(data_copy)
    for name in files:
        assert f"data/{'/'.join(name.split('/')[:2])}" in page.get_text("notices").replace(
            "tables is", "tables/labels.parquet"
        )
    assert str(data_copy) not in page.get_text("notices")
    assert ("formulations", "current", {"precedent", "frequency"}) in list_comparisons(page)


def test_imported_graph_has_one_node_for_each_entity(tmp_path, build_page):
    add_ring_graph(tmp_path / "data")
    add_run(tmp_path / "data", "transe", "ring")
    page = build_page(tmp_path / "data")
    assert (page.contents["network"]["counts"]["nodes"], len(list_drawn_facts(page))) == (30, 90)
    assert "Accuracy" in page.get_text("models")
    assert not page.get_text("notices")


def test_large_corpus_report_is_under_ten_megabytes_and_lists_omissions(data_copy, build_page, monkeypatch):
    monkeypatch.setattr(layout, "SEARCH_COUNT", 1)
    rows = [
        (f"{head_index} {'<é' * 70}", "has", f"tail {(head_index + fact_index * fact_index) % 500}")
        for head_index in range(15_000)
        for fact_index in range(20)
    ]
    facts = pd.DataFrame(rows, columns=["head", "relation", "tail"])
    splits = {"train": facts[2:], "valid": facts[:1], "test": facts[1:2]}
    shutil.rmtree(data_copy / "tables")
    large_dataset = Dataset(splits | {"entities": list_entities(splits, True)}, True, {"stage": "import"})
    write_dataset(large_dataset, data_copy / "datasets/pruniq")
    page = build_page(data_copy)
    assert 7e6 < page.path.stat().st_size < 10e6
    assert "of 15,000" in page.get_text("left-out")
    assert {len(pairs) for pairs in page.contents["network"]["facts"]} == {40}


def test_graph_over_node_limit_retains_highest_degree_heads(data_directory, build_page, monkeypatch):
    monkeypatch.setattr(network, "MAX_NODE_COUNT", 30)
    page = build_page(data_directory)
    assert page.contents["network"]["counts"]["nodes"] <= 30
    assert "Testkit" not in page.contents["network"]["names"]


def test_label_text_cannot_inject_html_element(page):
    assert set(page.contents["network"]["names"]) >= set(SPECIAL_NAMES)
    assert len(page.root.xpath("//script")) == 5
    assert not page.root.xpath("//*[@src or @onerror] | //a[not(starts-with(@href, '#'))]")


def test_report_overwrites_only_previous_report(tmp_path):
    for _ in range(2):
        write_report(tmp_path, tmp_path / "report.html")
    (tmp_path / "mine.html").write_text("<p>mine")
    with pytest.raises(InputError, match="did not write it"):
        write_report(tmp_path, tmp_path / "mine.html")


@pytest.mark.parametrize(
    ("relative_path", "error"),
    [
        ("nothing", "does not exist"),
        ("tables/tables.json", "is not a directory"),
        ("tables", "is one output"),
    ],
)
def test_invalid_data_directory_raises_error(data_directory, tmp_path, relative_path, error):
    with pytest.raises(InputError, match=error):
        write_report(data_directory / relative_path, tmp_path / "report.html")


def test_outputs_are_marked_outdated_after_ingredient_change(data_copy, tmp_path, build_page):
    mine_triples(data_copy / "tables", data_copy / "text-triples.parquet", workers=1)
    row_counts = open_tables(data_copy / "tables").row_counts
    files = {name: text.replace("FILLER 1", "PEANUT OIL") for name, text in build_labels().items()}
    extract_labels([write_files(tmp_path / "labels", files)], data_copy / "tables", 1)
    assert open_tables(data_copy / "tables").row_counts == row_counts
    page = build_page(data_copy)
    for name in ("datasets/pruniq", "datasets/formulations", "datasets/prfreq-plus", "text-triples.parquet"):
        assert f"data/{name} was not made from the tables that are here" in page.get_text("notices")
    assert all(
        "from other inputs" in page.get_text(section) for section in ("graph", "models", "predictions")
    )


def test_unexpected_exception_is_not_reported_as_corruption(data_directory, build_page, monkeypatch):
    monkeypatch.setattr(network, "compute_layout", lambda *_: {}["bug"])
    with pytest.raises(KeyError, match="bug"):
        build_page(data_directory)


def test_labelers_are_counted_by_duns_number(real_tables):
    assert describe_tables(open_tables(real_tables))["labelers"] == 483


def test_metric_is_rounded_once(data_copy, build_page):
    path = data_copy / "metrics/prfreq-transe/metrics.json"
    metrics = json.loads(path.read_text())
    metrics["filtered"]["mrr"] = 0.9874996
    path.write_text(json.dumps(metrics))
    assert "transe 0.987" in build_page(data_copy).get_text("models")


def test_low_query_count_adds_metric_caveat(page):
    assert "too few for a reliable figure" in page.find_texts("//*[contains(@class, 'comparison')]")[1]
    assert "too few for a reliable figure" in page.get_text("training")


def test_omitted_output_reports_reason_without_notice(data_copy, build_page):
    for name, kind in {"datasets/formulations": "dataset", "runs/formulations-precedent": "run"}.items():
        write_placeholder(data_copy / name, kind, "There are 2 families.", invented=False)
    page = build_page(data_copy)
    (omission,) = page.find_texts("//*[@class='caveat omission']")
    assert "There are 2 families. data/datasets/formulations, data/runs/formulations-precedent" in omission
    assert not page.get_text("notices")


def test_page_records_its_inputs_and_package_version(page, data_directory):
    provenance = page.contents["provenance"]
    assert (
        provenance["package_version"]
        and provenance["inputs"]["tables"] == open_tables(data_directory / "tables").digest
    )


def test_seeds_and_external_scores_are_shown_with_paired_differences(data_copy, build_page):
    dataset = data_copy / "datasets/prfreq"
    train_seeds(dataset, "transe", data_copy / "runs/prfreq-transe", 2, settings={"epochs": 1, "dim": 4})
    add_evaluation(data_copy, "prfreq-transe", "prfreq-transe")
    evaluate_scores(dataset, open_dataset(dataset).tables["test"].assign(score=1), data_copy / "metrics/tool")
    page = build_page(data_copy)
    rows = page.contents["comparisons"][0]["rows"]
    names = [row["name"] for row in rows]
    expected = compare_runs(
        data_copy / "metrics/prfreq-transe", data_copy / "metrics/prfreq-precedent"
    ).mrr_row
    assert rows[names.index("transe")]["differences"][names.index("precedent")] == [
        expected[key] for key in ("difference", "low", "high")
    ]
    text = page.get_text("models")
    assert f"transe 2 seeds {expected['first']:.3f} ± {expected['first_std']:.3f}" in text
    assert "Caveat for tool" in text and text.count("are unscored") == 1
    assert names[0] == "tool" and not page.find_texts("//dl[@class='tiles']//dt[contains(., 'MRR')]")
    assert not page.get_text("notices")
