import shutil
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from pipeline.errors import InputError
from pipeline.stages.export import export
from tests.pipeline.export.test_csv_tables import FORMAT_1_DIRECTORY
from tests.pipeline.export.test_rdf import run_query


@pytest.fixture(scope="module")
def mined_directory(tmp_path_factory):
    """Return a directory with `tables`, and text triples in which nausea has its HPO id."""
    directory = tmp_path_factory.mktemp("mined")
    shutil.copytree(FORMAT_1_DIRECTORY / "tables", directory / "tables")
    triples = pq.read_table(FORMAT_1_DIRECTORY / "text-triples.parquet")
    concept_ids = pc.if_else(pc.equal(pc.utf8_lower(triples["concept"]), "nausea"), "HP:0002018", None)
    pq.write_table(triples.append_column("concept_id", concept_ids), directory / "text-triples.parquet")
    return directory


def test_csv_of_tables_includes_the_default_links(command, linked_directory):
    shutil.copytree(linked_directory / "links", "data/links")
    command("export", linked_directory / "tables", "--format", "csv", "--raw", "--out", "raw")
    assert pd.read_csv("raw/label_rxcuis.csv")["rxcui"].tolist() == [101, 102, 105]
    assert "rxnorm_mappings.zip" in Path("raw/link_sources.csv").read_text()
    assert 'CREATE TABLE "product_equivalence"' in Path("raw/schema.sql").read_text()


def test_rdf_has_standard_rxnorm_and_class_identifiers(linked_directory, tmp_path):
    path = export(
        linked_directory / "tables", "rdf", tmp_path / "a.nt", links=linked_directory / "links"
    ).output_path
    pattern = (
        '?p rdfs:label "Testol 1" ; kg:in_label/kg:rxnorm_concept ?concept ; kg:pharmacologic_class ?class'
    )
    assert run_query(path, f"SELECT ?concept ?class {{ {pattern} }}") == [
        (
            "http://purl.bioontology.org/ontology/RXNORM/105",
            "http://purl.bioontology.org/ontology/NDFRT/N0000000001",
        )
    ]


@pytest.mark.parametrize("input_name", ["tables", "text-triples.parquet"])
def test_table_by_drug_is_exported_with_hpo_identifiers_and_citation(mined_directory, tmp_path, input_name):
    export(mined_directory / input_name, "csv", tmp_path / "csv")
    rows = pd.read_csv(tmp_path / "csv/drug_effects.csv")
    assert set(rows.loc[rows["concept_id"] == "HP:0002018", "concept"].str.lower()) == {"nausea"}
    assert "Human Phenotype Ontology" in (tmp_path / "csv/NOTICE.txt").read_text()
    path = export(mined_directory / input_name, "rdf", tmp_path / "a.ttl").output_path
    query = "SELECT ?effect { ?drug a kg:Drug ; mined:side_effects ?effect }"
    assert ("http://purl.obolibrary.org/obo/HP_0002018",) in run_query(path, query)


def test_text_triples_of_other_tables_are_skipped_unless_named(mined_directory, linked_directory, tmp_path):
    tables_directory = shutil.copytree(linked_directory / "tables", tmp_path / "tables")
    text_triples_path = Path(shutil.copy(mined_directory / "text-triples.parquet", tmp_path))
    assert "drug_effects" not in export(tables_directory, "csv", tmp_path / "csv").counts
    with pytest.raises(InputError, match="other tables"):
        export(tables_directory, "csv", tmp_path / "csv", text_triples=text_triples_path)


def test_rdf_of_text_triples_has_each_score_and_source_without_tables(mined_directory, tmp_path):
    text_triples_path = shutil.copy(mined_directory / "text-triples.parquet", tmp_path)
    query = """SELECT ?head ?label ?evidence ?score {
        [] rdf:subject/rdfs:label ?head ; kg:source ?label ; kg:evidence ?evidence ;
           kg:mining_score ?score
    }"""
    rows = run_query(export(text_triples_path, "rdf", tmp_path / "a.ttl").output_path, query)
    expected_rows = pd.read_parquet(text_triples_path)[["head", "set_id", "evidence", "score"]]
    assert sorted(
        [head, label.partition(":label:")[2], evidence, float(score)] for head, label, evidence, score in rows
    ) == sorted(expected_rows.to_numpy().tolist())
