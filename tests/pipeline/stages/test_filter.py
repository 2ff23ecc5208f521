import shutil
import unicodedata
from itertools import product

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.core.names import normalize_name
from pipeline.datasets import SPLIT_NAMES, TRIPLE_COLUMNS, open_dataset
from pipeline.datasets.entities import identify_tails
from pipeline.errors import InputError
from pipeline.stages.filter import FilterSettings, filter_triples
from pipeline.storage.manifests import OmittedOutputError, compute_file_digest
from pipeline.storage.tables import open_tables
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_package,
    build_part,
    build_product,
    build_quantity,
    build_route,
    extract_rows,
)

ATTRIBUTE_COLUMNS = [*TRIPLE_COLUMNS, "tail_code", "role", "product_id", "type_code"]
BASE_ROWS = [(f"Drug {index}", "consumed_in", "ORAL") for index in range(20)]


def run_filter(directory, rows, **overrides):
    table = pd.DataFrame([dict(zip(ATTRIBUTE_COLUMNS, row, strict=False)) for row in rows])
    table.to_csv(directory / "triples.csv", index=False)
    return filter_triples(directory / "triples.csv", directory / "out", FilterSettings(**overrides))


def list_triples(dataset, *splits):
    return list(dataset.concat_triples(*(splits or SPLIT_NAMES)).itertuples(index=False, name=None))


def filter_extra_rows(directory, rows, name="pruniq", **overrides):
    """Return the triples of dataset `name` that come from `rows`, which are filtered with `BASE_ROWS`."""
    return sorted(
        row
        for row in list_triples(run_filter(directory, BASE_ROWS + rows, **overrides).datasets[name])
        if row not in BASE_ROWS
    )


def test_default_relations_are_selected_and_deduplicated(tmp_path):
    rows = [
        ("A", name, "X") for name in ("consumed_in", "contains_ingredient", "dosage_form", "package_form")
    ]
    assert filter_extra_rows(tmp_path, [*rows, *rows, ("A", "colour", "RED")]) == rows


def test_relations_are_configurable_and_missing_relation_is_reported(tmp_path):
    result = run_filter(
        tmp_path, [*BASE_ROWS, ("A", "Colour", "RED")], relations="consumed_in,colour,colours"
    )
    assert ("A", "colour", "RED") in list_triples(result.datasets["pruniq"])
    assert 'no triples of "colours". Did you mean "Colour"' in str(result)


def test_prfreq_requires_six_distinct_triples_per_tail(tmp_path):
    frequent_rows, rare_rows = (
        [(f"H{index}", "dosage_form", tail) for index in range(count)] for tail, count in (("X", 6), ("Y", 5))
    )
    assert filter_extra_rows(tmp_path, frequent_rows + rare_rows * 2, "prfreq") == frequent_rows
    assert len(filter_extra_rows(tmp_path, frequent_rows + rare_rows, "prfreq", min_tail_count=5)) == 11


def test_split_depends_on_seed_and_proportions(tmp_path):
    rows = [(f"Drug {index}", "consumed_in", "ORAL") for index in range(2000)]
    default_dataset, reseeded_dataset, custom_split_dataset = (
        run_filter(tmp_path, rows, **overrides).datasets["prfreq"]
        for overrides in ({}, {"seed": 1}, {"split": [5, 3, 2]})
    )
    for dataset, expected_sizes in (
        (default_dataset, [1600, 200, 200]),
        (custom_split_dataset, [1000, 600, 400]),
    ):
        assert [len(dataset.tables[split]) for split in SPLIT_NAMES] == pytest.approx(expected_sizes, abs=60)
    assert list_triples(default_dataset, "test") != list_triples(reseeded_dataset, "test")


def test_new_rows_that_change_spellings_move_no_triple(tmp_path):
    old_rows = [
        (f"Drug {index}", "dosage_form", f"Form {index % 7}", f"C{index % 7}") for index in range(200)
    ]
    respelled_rows = [
        (head.upper(), relation, f"Other {tail}", code) for head, relation, tail, code in old_rows
    ]
    new_rows = [(f"New {index}", "dosage_form", "Cream", "C9") for index in range(50)]
    old_datasets, new_datasets = (
        run_filter(tmp_path, rows).datasets for rows in (old_rows, 2 * respelled_rows + new_rows + old_rows)
    )
    for name, split in product(("pruniq", "prfreq"), SPLIT_NAMES):
        expected_heads = set(old_datasets["pruniq"].tables[split]["head"].str.upper())
        assert {head for head in new_datasets[name].tables[split]["head"] if "DRUG" in head} == expected_heads


def test_empty_split_of_small_input_is_filled_and_reported(tmp_path):
    result = run_filter(tmp_path, BASE_ROWS[:8])
    assert all(len(result.datasets["pruniq"].tables[split]) for split in SPLIT_NAMES)
    assert "pruniq is so small that a split was empty" in str(result)


def test_spellings_are_normalized_to_most_frequent_variant(tmp_path):
    name = "Bébé's Cold Relief"
    variant_rows = [
        name.upper(),
        name.replace(" ", "_"),
        name.replace(" ", " \xa0"),
        unicodedata.normalize("NFD", name),
        name.replace("'", "\u2019"),
    ]
    assert filter_extra_rows(
        tmp_path, [(head, "dosage_form", "X") for head in [*variant_rows, name, name]]
    ) == [(name, "dosage_form", "X")]


def test_tail_is_identified_by_code_with_name_as_fallback(tmp_path):
    tails = [
        ("LACTOSE", "U1"),
        ("LACTOSE", "u1"),
        ("MILK SUGAR", "U1"),
        ("milk sugar", ""),
        ("LACTOSE", "U2"),
        ("talc", ""),
        ("TALC", ""),
    ]
    rows = filter_extra_rows(
        tmp_path, [(f"H{index}", "contains_ingredient", *tail) for index, tail in enumerate(tails)]
    )
    assert [tail for *_, tail in rows] == ["LACTOSE"] * 4 + ["LACTOSE (U2)", "TALC", "TALC"]
    entities = open_dataset(tmp_path / "out/pruniq").tables["entities"]
    assert entities.set_index("name")["code"].dropna().to_dict() == {"LACTOSE": "U1", "LACTOSE (U2)": "U2"}


def test_product_and_ingredient_with_same_name_are_distinct_entities(tmp_path):
    entities = (
        run_filter(tmp_path, [*BASE_ROWS, ("Zinc", "contains_ingredient", "ZINC")])
        .datasets["pruniq"]
        .tables["entities"]
    )
    assert entities[entities["name"].str.lower() == "zinc"]["side"].tolist() == ["head", "tail"]


@pytest.mark.parametrize(
    ("label_types", "type_code"),
    [
        ("otc", "34390-5"),
        ("34390-5", "34390-5"),
        ("vaccine", "53404-0"),
        ("Plasma", "60683-0"),
        ("animal", "50578-4"),
    ],
)
def test_label_types_select_rows(tmp_path, label_types, type_code):
    rows = [(*row, "", "", "", type_code) for row in BASE_ROWS] + [
        ("A", "dosage_form", "X", "", "", "", "34391-3")
    ]
    assert sorted(
        list_triples(run_filter(tmp_path, rows, label_types=label_types).datasets["pruniq"])
    ) == sorted(BASE_ROWS)
    with pytest.raises(InputError, match='Did you mean "prescription"'):
        run_filter(tmp_path, rows, label_types="perscription")


def test_kit_part_facts_are_assigned_to_part_and_may_contain_is_excluded(tmp_path):
    swab_part_xml = build_part(
        "Swab",
        "CLOTH",
        build_ingredient("ALCOHOL", "U1") + build_ingredient("LATEX", "U2", "CNTM"),
        build_route("TOPICAL"),
    )
    products = build_product(
        "Pen Kit", form="KIT", inner_xml=swab_part_xml + build_package("CARTON", build_quantity(1))
    )
    extract_rows(
        tmp_path,
        build_label(products + "".join(build_product(f"Drug {index}", f"1-{index}") for index in range(20))),
    )
    result = filter_triples(tmp_path / "out/triples.parquet", tmp_path / "datasets")
    assert {row for row in list_triples(result.datasets["pruniq"]) if not row[0].startswith("Drug")} == {
        ("Pen Kit", "dosage_form", "KIT"),
        ("Pen Kit", "package_form", "CARTON"),
        ("Swab", "dosage_form", "CLOTH"),
        ("Swab", "contains_ingredient", "ALCOHOL"),
        ("Swab", "consumed_in", "TOPICAL"),
    }
    assert len(result.datasets["pruniq"].tables["entities"].set_index("name").loc["Swab", "products"]) == 1
    assert "Left out formulations" in str(result)


def test_incomplete_row_is_skipped_and_reported(tmp_path):
    result = run_filter(tmp_path, [*BASE_ROWS, ("A", "dosage_form", "")])
    assert "Left out 1 row with an empty tail (the first is row 22 " in str(result)
    assert result.datasets["pruniq"].compute_counts()["triples"] == 20


@pytest.mark.parametrize(
    ("text", "setting", "cause"),
    [
        ("", "seed=0", "too few to split"),
        ("a,dosage_form,b\n", "seed=0", "gives 1 triples for pruniq, too few to split"),
        ("".join(f"a,dosage_form,{index}\n" for index in range(20)), "seed=0", "lower min_tail_count"),
        ("a,colour,b\n", "seed=0", 'no triples of "contains_ingredient"'),
        ("a,dosage_form,b\n", "label_types=otc", "has no type_code"),
        ("", "split=0.9,0.1", "three numbers above 0"),
        ("", "min_count=2", 'Did you mean "min_tail_count"'),
    ],
)
def test_invalid_input_raises_one_line_error_and_preserves_existing_datasets(
    command, tmp_path, text, setting, cause
):
    run_filter(tmp_path, BASE_ROWS)
    (tmp_path / "bad.csv").write_text(text)
    assert (
        cause in command("filter", "--triples", "bad.csv", "--out", "out", "--set", setting, status=1).stderr
    )
    assert open_dataset(tmp_path / "out/prfreq").compute_counts()["triples"] == 20


def test_missing_file_and_directory_with_user_files_are_rejected(command, tmp_path):
    run_filter(tmp_path, BASE_ROWS)
    assert "does not exist" in command("filter", "--triples", "none.csv", "--out", "out", status=1).stderr
    assert "did not write" in command("filter", "--triples", "triples.csv", "--out", ".", status=1).stderr


NAME_STRATEGY = st.sampled_from(["a", "A", "a b", "A_b", "c", "NA"])
ROWS_STRATEGY = st.lists(
    st.tuples(
        NAME_STRATEGY,
        st.sampled_from(["dosage_form", "PACKAGE_FORM"]),
        NAME_STRATEGY,
        st.sampled_from(["", "U1", "U2", "U3"]),
    ),
    min_size=1,
)


@settings(max_examples=10)
@given(ROWS_STRATEGY, st.randoms())
def test_splits_are_disjoint_and_independent_of_row_order(tmp_path_factory, rows, rng):
    directory, rows = tmp_path_factory.mktemp("order"), [(*row, "") for row in BASE_ROWS] + rows
    expected_triples = list_triples(run_filter(directory, rows).datasets["pruniq"])
    rng.shuffle(rows)
    assert list_triples(run_filter(directory, rows).datasets["pruniq"]) == expected_triples
    assert len({tuple(map(normalize_name, row)) for row in expected_triples}) == len(expected_triples)


@given(ROWS_STRATEGY)
def test_codes_and_names_map_one_to_one(rows):
    input_triples = pd.DataFrame(rows, columns=ATTRIBUTE_COLUMNS[:4])
    identified_triples = identify_tails(input_triples)
    assert (
        (input_triples["tail_code"] == "") | (input_triples["tail_code"] == identified_triples["tail_code"])
    ).all()
    assert (
        identified_triples.groupby(identified_triples["tail"].map(normalize_name))["tail_code"]
        .nunique()
        .max()
        == 1
    )
    assert (
        identified_triples[identified_triples["tail_code"] != ""].groupby("tail_code")["tail"].nunique() == 1
    ).all()


def test_original_triples_file_reproduces_published_counts(shared_directory, tmp_path):
    result = filter_triples(shared_directory / "graphs/paper-all-triples.txt", tmp_path)
    pruniq, prfreq = (result.datasets[name].compute_counts() for name in ("pruniq", "prfreq"))
    assert (pruniq["triples"], pruniq["heads"], pruniq["tails"]) == (54_239, 3_083, 3_097)
    assert (prfreq["triples"], prfreq["tails"]) == (49_768, 790)
    assert "Left out 1 row with an empty tail" in str(result)


def test_real_labels_reproduce_documented_counts(real_tables, tmp_path):
    datasets = filter_triples(real_tables, tmp_path).datasets
    assert [datasets[name].compute_counts()["triples"] for name in datasets] == [11_363, 10_193, 21_135]


def test_each_dataset_records_digest_of_its_input(sample, tmp_path):
    tables = shutil.copytree(sample / "tables", tmp_path / "date=2027-01-06/tables")
    result = filter_triples(tables, tables.with_name("datasets"))
    for name in ("pruniq", "prfreq", "formulations"):
        dataset = open_dataset(tables.with_name("datasets") / name)
        assert dataset.input_digests == {"tables": open_tables(sample / "tables").digest}
        assert (
            dataset.digest == result.datasets[name].digest == open_dataset(sample / "datasets" / name).digest
        )
    dataset = run_filter(tmp_path, BASE_ROWS).datasets["prfreq"]
    assert dataset.input_digests == {"triples": compute_file_digest(tmp_path / "triples.csv")}


def test_plain_file_replaces_earlier_formulations_dataset_with_placeholder(sample, tmp_path):
    run_filter(tmp_path, BASE_ROWS)
    assert not (tmp_path / "out/formulations").exists()
    filter_triples(sample / "tables", tmp_path / "out")
    run_filter(tmp_path, BASE_ROWS)
    with pytest.raises(OmittedOutputError, match="is a plain file of 20 triples"):
        open_dataset(tmp_path / "out/formulations")


@pytest.mark.parametrize(
    ("product_count", "overrides", "expected_names", "cause"),
    [
        (0, {}, [], "has 0 triples"),
        (1, {}, [], "gives 1 triples for pruniq"),
        (20, {"min_tail_count": 21}, ["pruniq"], "lower min_tail_count (21)"),
        (20, {}, ["pruniq", "prfreq"], "0 formulations in 0 unrelated families"),
        (20, {"label_types": "vaccine"}, [], "0 labels of the selected label_types"),
        (20, {"relations": "imprint"}, [], 'no triples of "imprint"'),
    ],
)
def test_keep_going_writes_placeholders_for_insufficient_data(
    sample, tmp_path, product_count, overrides, expected_names, cause
):
    extract_rows(
        tmp_path,
        build_label("".join(build_product(f"Drug {index}", f"1-{index}") for index in range(product_count))),
    )
    datasets_directory = shutil.copytree(sample / "datasets", tmp_path / "datasets")
    result = filter_triples(
        tmp_path / "out", datasets_directory, FilterSettings(**overrides), keep_going=True
    )
    assert list(result.datasets) == expected_names and cause in str(result)
    for name in ("pruniq", "prfreq", "formulations"):
        if name in expected_names:
            assert open_dataset(datasets_directory / name).compute_counts()["triples"] == product_count
            continue
        with pytest.raises(OmittedOutputError) as exception_info:
            open_dataset(datasets_directory / name)
        assert f"Left out {name}: {exception_info.value.reason}" in str(result)


def test_keep_going_rejects_invalid_setting(sample, tmp_path):
    with pytest.raises(InputError, match='Did you mean "vaccine"'):
        filter_triples(sample / "tables", tmp_path, FilterSettings(label_types="vacine"), keep_going=True)
