import pandas as pd

from pipeline import api
from pipeline.datasets import SPLIT_NAMES, TRIPLE_COLUMNS
from tests.pipeline.export.test_csv_tables import FORMAT_1_DIRECTORY
from tests.pipeline.outputs import LACTOSE_UNII


def export_relationships(source, directory):
    """Return the relationships of `source` with the columns of their nodes, which must exist once each."""
    result = api.export(source, "neo4j", directory / "neo4j")
    nodes, relationships = (
        pd.read_csv(result.output_path / f"{name}.csv", dtype=str, keep_default_na=False)
        for name in result.counts
    )
    for side in ("START", "END"):
        side_nodes = nodes.add_prefix(f"{side.lower()}_")
        relationships = relationships.merge(
            side_nodes, left_on=f":{side}_ID", right_on=side_nodes.columns[0], validate="many_to_one"
        )
    assert len(relationships) == result.counts["relationships"]
    return relationships


def test_data_frame_keeps_its_names_and_splits(tmp_path):
    triples = pd.DataFrame(
        [['5" strip, large', "has", "007"], ["two\nlines", "is a", "NA"], ["back\\", "has", "a;b"]],
        columns=TRIPLE_COLUMNS,
    ).assign(split=SPLIT_NAMES)
    relationships = export_relationships(triples, tmp_path)
    assert (
        relationships[["start_name", ":TYPE", "end_name", "split"]].to_numpy().tolist()
        == triples.to_numpy().tolist()
    )


def test_mined_triples_have_separate_types_and_scores(augmented_dataset, tmp_path):
    relationships = export_relationships(augmented_dataset, tmp_path).set_index("end_name")
    assert len(relationships) == api.open_dataset(augmented_dataset).compute_counts()["triples"]
    assert relationships.loc["PEANUT OIL", [":TYPE", "mining_score:double"]].tolist() == [
        "mined_contains_ingredient",
        "0.91",
    ]


def test_tables_have_ingredient_roles_literals_and_links(data_directory, linked_directory, tmp_path):
    relationships = export_relationships(data_directory / "tables", tmp_path)
    assert len(relationships.query(f"role == 'inactive' and end_code == '{LACTOSE_UNII}'")) == 20
    assert set(relationships.loc[relationships[":TYPE"] == "ndc", "end_:LABEL"]) == {"Value"}
    labels = relationships[relationships[":TYPE"] == "in_label"]
    products = api.read_tables(data_directory / "tables", ["products"])["products"]
    assert dict(labels[["start_code", "end_code"]].to_numpy()) == dict(
        products[["product_id", "set_id"]].to_numpy()
    )
    counts = api.export(
        linked_directory / "tables", "neo4j", tmp_path / "linked", links=linked_directory / "links"
    ).counts
    assert (
        counts["nodes"] > api.export(linked_directory / "tables", "neo4j", tmp_path / "plain").counts["nodes"]
    )


def test_text_triples_have_sources(tmp_path):
    relationships = export_relationships(FORMAT_1_DIRECTORY / "text-triples.parquet", tmp_path)
    mined_relationships = relationships[relationships[":TYPE"].str.startswith("mined_")]
    assert set(mined_relationships["start_:LABEL"]) == {"Head;Invented", "Drug;Invented"}
    assert mined_relationships["source"].str.startswith("urn:dailymed-kg:invented:label:").all()
