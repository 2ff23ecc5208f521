import gzip
import json
from itertools import product

import pandas as pd
import pytest

from pipeline.datasets import SPLIT_NAMES, TRIPLE_COLUMNS, open_dataset
from pipeline.errors import InputError
from pipeline.stages.augment import augment_dataset
from pipeline.stages.importing import import_graph
from pipeline.storage.manifests import compute_file_digest
from tests.extract.spl.builders import write_files

GRAPH_FILES = {
    "train.txt": "NA\tr\t007\n007\tr\tnull\n",
    "valid.txt": "NA\tr\tnull\n",
    "test.txt": "na\tr\t7\n",
}


def import_files(directory, files, bipartite=False):
    import_graph(write_files(directory / "graph", files), directory / "out", bipartite)
    return open_dataset(directory / "out")


def list_rows(dataset, table):
    return dataset.tables[table].to_numpy().tolist()


def test_splits_and_names_are_preserved(tmp_path):
    dataset = import_files(tmp_path, GRAPH_FILES)
    assert list_rows(dataset, "train") == [["NA", "r", "007"], ["007", "r", "null"]]
    assert (list_rows(dataset, "valid"), list_rows(dataset, "test")) == (
        [["NA", "r", "null"]],
        [["na", "r", "7"]],
    )
    is_candidate_by_name = dataset.tables["entities"].set_index("name")["candidate"].to_dict()
    assert is_candidate_by_name == {"007": True, "7": False, "NA": True, "na": False, "null": True}


def test_bipartite_graph_distinguishes_head_and_tail_with_same_name(tmp_path):
    entities = import_files(tmp_path, GRAPH_FILES, bipartite=True).tables["entities"]
    assert entities.query("name == '007'")[["side", "candidate"]].to_numpy().tolist() == [
        ["head", False],
        ["tail", True],
    ]


def test_splits_may_differ_in_format_and_file_name(tmp_path):
    files = {
        "wn_Train.tsv.gz": gzip.compress(b"a\tr\tb\n"),
        "dev.csv": "head,relation,tail,remarks\na,r,c,checked\n",
        "test.parquet": pd.DataFrame([["a", "r", "d"]], columns=TRIPLE_COLUMNS, index=["x"]).to_parquet(),
        "._train.tsv": "",
        "train2id.txt": "",
    }
    assert list(import_files(tmp_path, files).concat_triples("train", "valid", "test")["tail"]) == [
        "b",
        "c",
        "d",
    ]


@pytest.mark.parametrize("header", ["", "head,relation,tail,label\n", "head,relation,tail,truth\n"])
@pytest.mark.parametrize(
    "labels", [("1", "-1"), ("+1.0", "0"), ("TRUE", "false"), ("yes", "\N{MINUS SIGN}1")]
)
def test_false_triples_are_stored_separately(tmp_path, header, labels):
    dataset = import_files(
        tmp_path, GRAPH_FILES | {"test.txt": header + "a,r,b,{}\na,r,c,{}\n".format(*labels)}
    )
    assert (list_rows(dataset, "test"), list_rows(dataset, "test_false")) == (
        [["a", "r", "b"]],
        [["a", "r", "c"]],
    )


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        ({"test.txt": "NA,r,007\na,r,b\n"}, ["1 of 2 test triples are also in train."]),
        ({"valid.txt": "NA,r,007\n"}, ["1 of 1 valid triples are also in train."]),
        ({"test.txt": GRAPH_FILES["valid.txt"]}, ["1 of 1 test triples are also in valid."]),
    ],
)
def test_overlapping_splits_are_reported(tmp_path, files, expected):
    result = import_graph(write_files(tmp_path / "graph", GRAPH_FILES | files), tmp_path / "out")
    assert [line.partition(": ")[2] for line in str(result).splitlines()[1:]] == expected


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"train.csv": "a,r,b"}, "two train files"),
        ({"test.txt": ""}, r"test\.txt has no true triples"),
        ({"test.txt": "a,r,b,-1"}, "has no true triples"),
        ({"test.txt": "a,r,b\na,r,\n"}, "row 2 has no tail"),
        ({"test.txt": "a,r,,1\nb,r,,-1\n"}, "row 1 has no tail"),
        ({"test.txt": "a,r,b,1\na,r,c\n"}, 'row 2 has "" as its fourth cell'),
        ({"test.txt": "a,r,TABLET, COATED\n"}, '"COATED" as its fourth cell'),
        ({"test.txt": "a,r,b,0.5\n"}, "must be 1 or -1"),
    ],
)
def test_invalid_file_is_rejected_and_existing_dataset_is_preserved(tmp_path, files, cause):
    import_files(tmp_path, GRAPH_FILES)
    with pytest.raises(InputError, match=cause):
        import_files(tmp_path, GRAPH_FILES | files)
    assert list_rows(open_dataset(tmp_path / "out"), "test") == [["na", "r", "7"]]


def test_dataset_name_defaults_to_directory_name(command, tmp_path):
    command("import", write_files(tmp_path / "toy", GRAPH_FILES), "--bipartite")
    manifest = json.loads((tmp_path / "data/datasets/toy/dataset.json").read_text())
    assert manifest["bipartite"] and manifest["counts"]["triples"] == 4


def test_invalid_directory_prints_one_line_error(command, tmp_path):
    graph = write_files(tmp_path / "toy", GRAPH_FILES)
    assert "does not exist" in command("import", "none", status=1).stderr
    assert "has no train file" in command("import", ".", status=1).stderr
    assert "directory to import" in command("import", graph, "--out", graph, status=1).stderr


def test_wn11_matches_published_counts(shared_directory, tmp_path):
    counts = import_graph(shared_directory / "graphs/wn11", tmp_path / "out").dataset.compute_counts()
    assert [counts[key] for key in ("train", "valid", "test", "test_false", "relations")] == [
        112_581,
        2_609,
        10_544,
        10_544,
        11,
    ]


def test_digest_of_each_file_is_recorded(tmp_path):
    dataset = import_files(tmp_path, GRAPH_FILES)
    assert dataset.input_digests == {
        name: compute_file_digest(tmp_path / "graph" / name) for name in GRAPH_FILES
    }


def build_triples(head_prefix="e", relation_prefix="r", tail_prefix="e", entity_count=12, relation_count=3):
    indices = product(range(entity_count), range(relation_count))
    return pd.DataFrame(
        [
            (
                f"{head_prefix}{head}",
                f"{relation_prefix}{relation}",
                f"{tail_prefix}{(head + relation + 2) % entity_count}",
            )
            for head, relation in indices
        ],
        columns=TRIPLE_COLUMNS,
    )


def format_splits(triples, extension="tsv", **options):
    parts = triples[:-4], triples[-4:-2], triples[-2:]
    options = {"sep": "\t", "header": False, "index": False} | options
    return {
        f"{split}.{extension}": part.to_csv(**options) for split, part in zip(SPLIT_NAMES, parts, strict=True)
    }


@pytest.mark.parametrize("column_order", ["head,tail,relation", "relation,head,tail"])
@pytest.mark.parametrize(
    "triples",
    [
        build_triples(),
        build_triples("", "", ""),
        build_triples("drug", "r", "salt"),
        build_triples(relation_count=20),
    ],
    ids=["names", "integer ids", "bipartite", "many relations"],
)
def test_nondefault_column_order_requires_columns_option(command, tmp_path, triples, column_order):
    graph = write_files(tmp_path / "graph", format_splits(triples[column_order.split(",")]))
    assert f"Pass --columns {column_order}," in command("import", graph, status=1).stderr
    command("import", graph, "--columns", column_order)
    assert open_dataset("graph").concat_triples(*SPLIT_NAMES).equals(triples)


@pytest.mark.parametrize("prefixes", [("e", "r", "e"), ("", "", "")])
def test_graph_with_more_relations_than_entities_is_read(tmp_path, prefixes):
    triples = build_triples(*prefixes, entity_count=4, relation_count=20)
    assert import_files(tmp_path, format_splits(triples)).concat_triples(*SPLIT_NAMES).equals(triples)


def test_header_overrides_column_order_check(tmp_path):
    triples = build_triples()[["head", "tail", "relation"]].set_axis(TRIPLE_COLUMNS, axis=1)
    assert (
        import_files(tmp_path, format_splits(triples, header=True))
        .concat_triples(*SPLIT_NAMES)
        .equals(triples)
    )


def test_columns_option_must_be_permutation(command, tmp_path):
    arguments = ("import", write_files(tmp_path / "graph", GRAPH_FILES), "--columns", "head,tail")
    assert "head, relation and tail once each" in command(*arguments, status=1).stderr


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [[0, 1, 2], ["h", "r", "t"]])
@pytest.mark.parametrize(
    "triples", [build_triples(), build_triples("", "", "")], ids=["names", "integer ids"]
)
def test_header_and_index_column_are_not_parsed_as_triples(tmp_path, triples, header, index):
    files = format_splits(triples.set_axis(header, axis=1), header=True, index=index)
    assert import_files(tmp_path, files).concat_triples(*SPLIT_NAMES).equals(triples)


OPENKE_FILES = {
    "train2id.txt": "2\n0 1 0\n1 2 0\n",
    "valid2id.txt": "1\n0 2 0\n",
    "test2id.txt": "1\n2 1 0\n",
}
OPENKE_NAME_FILES = {"entity2id.txt": "3\na b\t0\nc\t1\nd\t2\n", "relation2id.txt": "1\nbinds\t0\n"}


def test_openke_layout_is_read(tmp_path):
    assert list_rows(import_files(tmp_path, OPENKE_FILES), "test") == [["2", "0", "1"]]
    dataset = import_files(tmp_path, OPENKE_NAME_FILES)
    assert list_rows(dataset, "train") == [["a b", "binds", "c"], ["c", "binds", "d"]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"test2id.txt": "2 1 0\n0 1 0\n"}, 'under the first line "2 1 0"'),
        ({"test2id.txt": ""}, "has 0 rows"),
        ({"test2id.txt": "1\n2 1\n"}, "row 2 is not head, tail, relation"),
        ({"entity2id.txt": "1\na\t0\n"}, "lacks the head in row 3 of train2id.txt"),
        ({"entity2id.txt": "2\na\t0\na\t1\n"}, "repeats a name or an id"),
    ],
)
def test_invalid_openke_file_is_rejected(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        import_files(tmp_path, OPENKE_FILES | files)


@pytest.mark.parametrize("options", [["tsv"], ["csv"], ["csv", "--raw"]], ids=" ".join)
def test_export_round_trips_with_its_names_false_triples_and_mined_triples(command, tmp_path, options):
    files = {
        "train.txt": 'head,relation,tail\nsource,r,target\n-5 Gel,r,\'tis\n=a,r,007\n"b\tc",r,"5"" strip"\n',
        "valid.txt": "-5 Gel,r,007\n",
        "test.txt": "=a,r,'tis,1\n=a,r,@b,-1\n",
        "scored.csv": "-5 Gel,r,+new,0.91\n=a,causes,rash,1\n",
    }
    import_files(tmp_path, files, bipartite=True)
    augment_dataset(tmp_path / "out", tmp_path / "graph/scored.csv", tmp_path / "plus")
    command("export", "plus", "--format", *options, "--out", "exported")
    assert "Marked 2 training triples as mined" in command("import", "exported", "--bipartite").stderr
    expected, imported_dataset = open_dataset("plus"), open_dataset("exported")
    assert imported_dataset.added_relations == ["causes"]
    assert {
        name: sorted(rows.astype(str).to_csv(index=False).splitlines())
        for name, rows in imported_dataset.tables.items()
    } == {
        name: sorted(rows.astype(str).to_csv(index=False).splitlines())
        for name, rows in expected.tables.items()
    }


def test_formulations_round_trip_excludes_held_out_heads_from_training(command, sample):
    command("export", sample / "datasets/formulations", "--format", "tsv", "--out", "exported")
    command("import", "exported")
    expected, imported_dataset = open_dataset(sample / "datasets/formulations"), open_dataset("exported")
    assert imported_dataset.bipartite
    assert all(
        imported_dataset.tables[name].equals(expected.tables[name]) for name in (*SPLIT_NAMES, "given")
    )


@pytest.mark.parametrize(
    ("manifest", "expected"), [({"kind": "export"}, ["-5 Gel", "r", "'tis"]), ({}, ["'-5 Gel", "r", "''tis"])]
)
def test_apostrophes_are_removed_only_from_format_1_export(tmp_path, manifest, expected):
    files = {f"{split}.tsv": "'-5 Gel\tr\t''tis\n" for split in SPLIT_NAMES}
    files["export.json"] = json.dumps(manifest | {"format": 1, "invented": False, "files": list(files)})
    assert list_rows(import_files(tmp_path, files), "train") == [expected]


def test_single_file_is_split_and_ignored_columns_are_named(command, tmp_path):
    triples = build_triples(entity_count=60)
    pd.concat([triples, triples[:2]]).assign(Weight=0.5, year=2020).to_csv("toy.csv.gz", index=False)
    summary = command("import", "toy.csv.gz").stderr
    assert "ignored the columns Weight, year." in summary and "left out: 2." in summary
    dataset = open_dataset("toy")
    assert sorted(dataset.concat_triples(*SPLIT_NAMES).to_numpy().tolist()) == sorted(
        triples.to_numpy().tolist()
    )
    command("import", "toy.csv.gz", "--split", "1,1,2", "--seed", "1")
    assert len(open_dataset("toy").tables["test"]) > 2 * len(dataset.tables["test"]) > 0


def test_training_split_of_single_file_has_every_name(tmp_path):
    leaf_triples = pd.DataFrame(
        {"head": "e0", "relation": "r0", "tail": [f"leaf{index}" for index in range(40)]}
    )
    pd.concat([build_triples(entity_count=60), leaf_triples]).to_parquet(tmp_path / "toy.parquet")
    result = import_graph(tmp_path / "toy.parquet", None)
    assert result.dataset.tables["entities"]["candidate"].all() and "moved to train" in str(result)


def test_split_and_label_columns_of_single_file_are_used(tmp_path):
    text = "head,relation,tail,split,label\na,r,b,Train,1\na,r,c,dev,1\nb,r,c,test,1\nb,r,a,test,-1\n"
    dataset = import_graph(write_files(tmp_path, {"toy.csv": text}) / "toy.csv", None).dataset
    assert [list_rows(dataset, name) for name in ("valid", "test_false")] == [
        [["a", "r", "c"]],
        [["b", "r", "a"]],
    ]


def test_similar_names_of_single_file_are_reported(tmp_path):
    pd.concat([build_triples(), build_triples()[:1].assign(relation="R0")]).to_csv(tmp_path / "toy.csv")
    assert "accent encoding: 1, such as 'R0'" in str(import_graph(tmp_path / "toy.csv", None))


def test_first_triple_under_a_header_is_kept_although_its_names_are_unique(tmp_path):
    triples = build_triples()
    triples.iloc[0] = ["only", "rare", "once"]
    triples.to_csv(tmp_path / "toy.csv", index=False)
    assert "rare" in set(import_graph(tmp_path / "toy.csv", None).dataset.tables["train"]["relation"])


def test_label_column_with_another_header_is_named(tmp_path):
    triples = build_triples()
    triples.assign(reviewed=triples.index % 2).to_csv(tmp_path / "toy.csv", index=False)
    assert 'the column "reviewed" marks rows as true or false' in str(
        import_graph(tmp_path / "toy.csv", None)
    )


def test_unknown_header_of_single_file_is_skipped(tmp_path):
    build_triples().to_csv(tmp_path / "toy.csv", header=["h", "r", "t"], index=False)
    assert import_graph(tmp_path / "toy.csv", None).dataset.compute_counts()["triples"] == 36


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,r,b\na,r,c\n", [], "has 2 true triples, too few"),
        ("head,relation,tail,split\na,r,b,holdout\n", [], 'row 2 has the split "holdout"'),
        ("head,relation,tail,split\na,r,b,train\n", [], "valid split of toy.csv has no true triples"),
        ("a,r,b\n", ["--split", "1,0"], "three numbers above 0"),
        ("head,relation,tail,split\na,r,b,train\na,r,c,val\nb,r,c,test\n", ["--seed", "1"], "do not apply"),
    ],
)
def test_invalid_single_file_prints_one_line_error(command, tmp_path, text, options, cause):
    write_files(tmp_path, {"toy.csv": text})
    assert cause in command("import", "toy.csv", *options, status=1).stderr
