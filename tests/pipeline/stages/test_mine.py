import json
import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from extract.mining import batches
from extract.mining.triples import TEXT_TRIPLES_SCHEMA
from pipeline.errors import InputError
from pipeline.execution import parallel
from pipeline.stages import label_batches, mine
from pipeline.stages.extract import extract_labels
from pipeline.stages.mine import MineSettings, mine_triples
from pipeline.stages.sample import write_sample
from pipeline.storage.manifests import compute_file_digest
from pipeline.storage.parquet_metadata import read_metadata
from pipeline.storage.tables import open_tables

LABEL_TEMPLATE = """<document xmlns="urn:hl7-org:v3"><id root="{set_id}"/><code code="34391-3"/>
<setId root="{set_id}"/><versionNumber value="1"/><component><structuredBody><component>
<section>{products}</section></component>
<component><section><code code="34084-4"/><text><paragraph>{text}</paragraph></text></section></component>
</structuredBody></component></document>"""
PRODUCT_TEMPLATE = """<subject><manufacturedProduct><manufacturedProduct><name>{}</name>
<ingredient classCode="ACTIB"><ingredientSubstance><name>TESTOLIN</name></ingredientSubstance></ingredient>
</manufacturedProduct></manufacturedProduct></subject>"""


@pytest.fixture(scope="module")
def mined_sample(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sample")
    write_sample(directory / "labels")
    extract_labels([directory / "labels"], directory / "tables", workers=1)
    mine_triples(directory / "tables", directory / "text.parquet", workers=1)
    return directory


@pytest.fixture
def extract_text(tmp_path):
    """Return a function that extracts one label for each of `texts`, its adverse reactions section."""

    def extract_tables(*texts, product_count=1):
        (tmp_path / "labels").mkdir()
        products = "".join(PRODUCT_TEMPLATE.format(f"Testol {index}") for index in range(product_count))
        for index, text in enumerate(texts):
            xml = LABEL_TEMPLATE.format(set_id=f"set-{index}", products=products, text=text)
            (tmp_path / f"labels/{index}.xml").write_text(xml)
        extract_labels([tmp_path / "labels"], tmp_path / "tables", workers=1)
        return tmp_path / "tables"

    return extract_tables


def test_sample_yields_all_relations_and_is_flagged_as_invented(mined_sample):
    triples = pd.read_parquet(mined_sample / "text.parquet")
    assert list(triples.columns) == TEXT_TRIPLES_SCHEMA.names
    confident_triples = triples[triples.score >= 0.9]
    assert set(confident_triples.relation) == {
        "side_effects",
        "used_to_treat",
        "conditions_to_prevent",
        "contraindicated_in",
        "interacts_with",
    }
    assert not triples.duplicated(["set_id", "head", "relation", "tail"]).any()
    assert read_metadata(mined_sample / "text.parquet")["invented"] is True


def test_output_records_its_inputs_and_cites_hpo(extract_text, tmp_path):
    tables, vocabulary_path = extract_text("Nausea was reported."), tmp_path / "terms.txt"
    vocabulary_path.write_text("wobbles\n")
    result = mine_triples(
        tables, tmp_path / "text.parquet", MineSettings(vocabulary=vocabulary_path), workers=1
    )
    metadata = read_metadata(tmp_path / "text.parquet")
    assert metadata["inputs"] == {
        "tables": open_tables(tables).digest,
        "vocabulary": compute_file_digest(vocabulary_path),
    }
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", metadata["hpo_version"])
    assert metadata["hpo_version"] in str(result) and metadata["hpo_citation"] in str(result)


def test_label_over_row_limit_is_reported_and_other_labels_are_written(extract_text, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "MAX_LABEL_ROW_COUNT", 50)
    tables = extract_text("Nausea, rash and headache occurred.", "Nausea was reported.", product_count=20)
    result = mine_triples(tables, tmp_path / "text.parquet", workers=1)
    assert list(result.skipped_labels) == ["set-0"]
    assert "Skipped label set-0" in str(result)
    assert (
        json.loads(pq.read_metadata(result.output_path).metadata[b"skipped_labels"]) == result.skipped_labels
    )
    assert pd.read_parquet(result.output_path)["set_id"].value_counts().to_dict() == {"set-1": 20}


def test_large_label_is_written_in_bounded_batches(extract_text, tmp_path, monkeypatch):
    monkeypatch.setattr(mine, "ROW_GROUP_SIZE", 30)
    mine_triples(
        extract_text("Nausea, rash and headache occurred.", product_count=100),
        tmp_path / "text.parquet",
        workers=1,
    )
    metadata = pq.read_metadata(tmp_path / "text.parquet")
    assert metadata.num_rows == 300
    assert max(metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)) == 30


def test_comparator_is_recognized_in_a_label_without_a_generic_name(extract_text, tmp_path):
    text = "Rash was reported with testolin. In the heparin group, anemia was reported."
    mine_triples(extract_text(text), tmp_path / "text.parquet", workers=1)
    assert list(pd.read_parquet(tmp_path / "text.parquet")["tail"]) == ["Rash"]


def test_url_is_rejected_as_output(mined_sample):
    with pytest.raises(InputError, match="is a URL"):
        mine_triples(mined_sample / "tables", "s3://bucket/text.parquet")


def test_negated_conditions_of_sample_are_absent(mined_sample):
    triples = pd.read_parquet(mined_sample / "text.parquet")
    tails = set(triples.loc[triples["relation"] != "contraindicated_in", "tail"].str.lower())
    assert not tails & {"pancreatitis", "thyroid adenomas", "diabetic ketoacidosis", "porphyria", "glaucoma"}


def test_heads_are_product_names_without_kit_parts(mined_sample):
    products = pd.read_parquet(mined_sample / "tables" / "products.parquet")
    top_level_products = products[products.kit_id.isna()]
    triples = pd.read_parquet(mined_sample / "text.parquet")
    assert set(zip(triples.set_id, triples["head"], strict=True)) == set(
        zip(top_level_products.set_id, top_level_products.name, strict=True)
    )


def test_result_is_independent_of_workers_and_batch_sizes(mined_sample, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "WORKER_BATCH_COUNT", 1)
    monkeypatch.setattr(label_batches, "MAX_BATCH_LABEL_COUNT", 140)
    mine_triples(mined_sample / "tables", tmp_path / "text.parquet", workers=2)
    actual, expected = (
        pd.read_parquet(directory / "text.parquet").sort_values(
            ["set_id", "head", "relation", "tail"], ignore_index=True
        )
        for directory in (tmp_path, mined_sample)
    )
    pd.testing.assert_frame_equal(actual, expected, atol=0.002)


@pytest.mark.slow
def test_cluster_result_matches_local_result(mined_sample, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None) as cluster:
        mine_triples(mined_sample / "tables", tmp_path / "text.parquet", scheduler=cluster.scheduler_address)
    assert pq.read_table(tmp_path / "text.parquet") == pq.read_table(mined_sample / "text.parquet")


def test_repeated_sentence_is_parsed_once(extract_text, tmp_path):
    result = mine_triples(extract_text("Nausea was reported. " * 50), tmp_path / "text.parquet", workers=1)
    assert result.sentence_count == 2  # the second parsed text is the missing title
    assert list(pd.read_parquet(tmp_path / "text.parquet")["tail"]) == ["Nausea"]
    assert read_metadata(tmp_path / "text.parquet")["invented"] is False


@pytest.mark.parametrize(("text", "message"), [("", "no prose"), ("None known.", "no triple")])
def test_labels_without_conditions_produce_empty_table_and_message(extract_text, tmp_path, text, message):
    result = mine_triples(extract_text(text), tmp_path / "text.parquet", workers=1)
    triples = pd.read_parquet(tmp_path / "text.parquet")
    assert triples.empty and list(triples.columns) == TEXT_TRIPLES_SCHEMA.names
    assert message in str(result)


@pytest.mark.parametrize(
    ("vocabulary", "concept"),
    [
        ("Glimmer of the foot\nwobbles\n", "glimmer of the foot"),
        ("concept;term\r\nFoot glimmer;glimmer of the foot\r\n;wobbles\r\n", "Foot glimmer"),
    ],
)
def test_user_vocabulary_adds_terms_and_concepts(extract_text, tmp_path, vocabulary, concept):
    tables, output_path = (
        extract_text("Some had glimmer of the foot. Wobbles were reported."),
        tmp_path / "text.parquet",
    )
    mine_triples(tables, output_path, workers=1)
    assert "Wobbles" not in set(pd.read_parquet(output_path)["tail"])
    (tmp_path / "terms.csv").write_text(vocabulary)
    mine_triples(tables, output_path, MineSettings(vocabulary=tmp_path / "terms.csv"), workers=1)
    triples = pd.read_parquet(output_path).query("score >= 0.5")
    assert dict(zip(triples["tail"], triples.concept, strict=True)) == {
        "glimmer of the foot": concept,
        "Wobbles": "wobbles",
    }


def test_term_matches_in_any_unicode_normalization_form(extract_text, tmp_path):
    (tmp_path / "terms.txt").write_text("ble\u0301rp\n", encoding="utf-8")
    settings = MineSettings(vocabulary=tmp_path / "terms.txt")
    mine_triples(extract_text("Blerp was reported."), tmp_path / "text.parquet", settings, workers=1)
    assert list(pd.read_parquet(tmp_path / "text.parquet").concept) == ["blérp"]


def test_user_concept_applies_to_known_synonyms(extract_text, tmp_path):
    (tmp_path / "terms.csv").write_text("term,concept\nheart attack,10028596\n")
    settings = MineSettings(vocabulary=tmp_path / "terms.csv")
    mine_triples(
        extract_text("Myocardial infarction occurred."), tmp_path / "text.parquet", settings, workers=1
    )
    assert list(pd.read_parquet(tmp_path / "text.parquet").concept) == ["10028596"]


@pytest.mark.parametrize(
    ("vocabulary", "message"),
    [
        (None, "does not exist"),
        ("", "has no terms"),
        ("term,concept\nrash,rash\n,nausea\n", "row 3 has no term"),
        ("rash\n10028596\n", "row 2 has no term"),
        ("name,concept\nrash,rash\n", 'no column "term"'),
    ],
)
def test_invalid_vocabulary_is_reported_and_previous_output_is_preserved(
    mined_sample, tmp_path, vocabulary, message
):
    if vocabulary is not None:
        (tmp_path / "terms.csv").write_text(vocabulary)
    previous_content = (mined_sample / "text.parquet").read_bytes()
    with pytest.raises(InputError, match=message):
        mine_triples(
            mined_sample / "tables",
            mined_sample / "text.parquet",
            MineSettings(vocabulary=tmp_path / "terms.csv"),
        )
    assert (mined_sample / "text.parquet").read_bytes() == previous_content


def test_corrupt_part_of_sections_is_named_in_the_error(extract_text, tmp_path):
    tables = extract_text("Nausea was reported.")
    (part_path,) = open_tables(tables).list_parts("sections")
    part_path.write_bytes(b"not Parquet")
    with pytest.raises(InputError, match=f"{part_path.name} cannot be read"):
        mine_triples(tables, tmp_path / "text.parquet", workers=1)


def test_batches_have_every_passage_in_order_and_group_labels_by_drug(mined_sample, tmp_path, monkeypatch):
    monkeypatch.setattr(label_batches, "MIN_BATCH_LABEL_COUNT", 50)
    tables = open_tables(mined_sample / "tables")
    with (tmp_path / "spill").open("w+b") as spill_file:
        decoded_batches = [
            batch.decode_batch() for batch in label_batches.read_label_batches(tables, spill_file)
        ]
    sections = tables.read("sections").drop_columns(list(label_batches.UNUSED_COLUMNS))
    for batch in decoded_batches:
        assert batch.sections == sections.filter(pc.field("set_id").isin(list(batch.type_codes)))
    assert sum(len(batch.sections) for batch in decoded_batches) == len(sections)
    drug_names = [
        {
            name.lower()
            for name in batch.products.to_pandas().groupby("set_id")["generic_name"].last().dropna()
        }
        for batch in decoded_batches
    ]
    assert len(decoded_batches) > 1
    assert sum(map(len, drug_names)) == len(set().union(*drug_names))


def test_batch_with_much_distinct_text_is_split_between_labels(monkeypatch):
    monkeypatch.setattr(batches, "MAX_DISTINCT_TEXT_BYTES", 20)
    texts_by_label = {"a": ["rash", "nausea"], "b": ["rash"] * 9, "c": ["cough", "fever"], "d": ["tremor"]}
    rows = [
        {"set_id": set_id, "code": "34084-4", "text": text}
        for set_id, texts in texts_by_label.items()
        for text in texts
    ]
    batch = batches.LabelBatch(pa.Table.from_pylist(rows), pa.table({}), {})
    assert [part.sections.to_pylist() for part in batches.split_batch(batch)] == [rows[:11], rows[11:]]


def test_missing_tables_error_includes_extract_command(tmp_path):
    with pytest.raises(InputError, match="pipeline extract"):
        mine_triples(tmp_path / "missing", tmp_path / "text.parquet")


def test_user_file_is_not_replaced(mined_sample, tmp_path):
    pd.DataFrame({"value": [1]}).to_parquet(tmp_path / "user.parquet")
    with pytest.raises(InputError, match="did not write"):
        mine_triples(mined_sample / "tables", tmp_path / "user.parquet")


@pytest.mark.slow
def test_real_labels_yield_reference_facts(real_tables, tmp_path):
    mine_triples(real_tables, tmp_path / "text.parquet")
    triples = pd.read_parquet(tmp_path / "text.parquet")
    confident_triples = triples[triples.score >= 0.9]
    facts = set(
        zip(
            confident_triples["head"].str.lower(),
            confident_triples.relation,
            confident_triples.concept,
            strict=True,
        )
    )
    assert facts >= {
        ("humira", "used_to_treat", "rheumatoid arthritis"),
        ("furosemide", "used_to_treat", "edema"),
        ("eliquis", "conditions_to_prevent", "stroke"),
        ("metformin hydrochloride", "side_effects", "lactic acidosis"),
        ("ibuprofen", "side_effects", "urticaria"),
    }
    assert ("metformin hydrochloride", "used_to_treat", "diabetic ketoacidosis") not in facts
