"""Compare the tables of 3,501 real files with their known counts and with two FDA services."""

import json
import re

import pandas as pd
import pytest
from lxml import etree

from extract.spl.archives import find_entries, read_entries
from extract.spl.schemas import TABLE_ROW_TYPES, build_schema
from extract.spl.values import V3_PREFIX, compile_xpath
from pipeline.stages.extract import extract_labels
from pipeline.storage.tables import open_tables

pytestmark = pytest.mark.slow

OPENFDA_FILES = {
    "humira.xml": "0bcf7ca78efdd7c8",
    "cough.xml": "c9afc022c30f97dc",
    "lipitor-orig.xml": "aa3ef6de90fd5a28",
    "lipitor-repack.xml": "1bdea53183ada8dd",
    "no-title.xml": "90ad14381080af39",
}


def read_data_frames(directory):
    tables = {name: pd.read_parquet(directory / f"{name}.parquet") for name in TABLE_ROW_TYPES}
    for name in ("ingredients", "packages"):
        tables[name] = tables[name].merge(tables["products"][["product_id", "set_id"]], validate="m:1")
    return tables


@pytest.fixture(scope="module")
def tables(real_tables):
    return read_data_frames(real_tables)


@pytest.fixture(scope="module")
def xml_by_source(shared_directory):
    """Return the XML of `OPENFDA_FILES` and of every fortieth file."""
    return {
        source: xml
        for index, (_, source, xml) in enumerate(read_entries(find_entries([shared_directory / "labels"])))
        if index % 40 == 0 or source[-20:-4] in OPENFDA_FILES.values()
    }


@pytest.fixture(scope="module")
def fdalabel(shared_directory, tables):
    """Return FDALabel's rows for the label versions that are in `tables`."""
    rows = pd.read_csv(shared_directory / "expected/fdalabel.csv", dtype=str, keep_default_na=False)
    rows = rows.set_index(rows["SET ID"].str.lower())
    extracted_dates = tables["labels"].set_index("set_id").date[rows.index].astype(str).str.replace("-", "")
    matching_rows = rows[rows["Most Recent SPL Date (YYYY/MM/DD)"] == extracted_dates]
    assert (len(rows), len(matching_rows)) == (2041, 1891)
    return matching_rows


def compute_differences(reference, rows, column):
    """Map each set id to the values only in `reference` and the values only in `column` of `rows`."""
    values_by_set_id = {}
    for set_id, value in rows[["set_id", column]].explode(column).dropna().itertuples(index=False):
        values_by_set_id.setdefault(set_id, set()).add(value.upper())
    differences = {}
    for set_id, cell in reference.items():
        expected_values = {" ".join(value.upper().split()) for value in cell.split(";") if value.strip()}
        if expected_values != (actual_values := values_by_set_id.get(set_id, set())):
            differences[set_id] = expected_values - actual_values, actual_values - expected_values
    return differences


def test_row_counts_match_the_known_counts(tables):
    counts = {name: len(tables[name]) for name in ("labels", "skipped", "products", "packages")}
    assert counts == {"labels": 3386, "skipped": 115, "products": 4735, "packages": 14768}
    assert tables["products"].kit_id.count() == 158
    roles = tables["ingredients"].role.value_counts().to_dict()
    assert roles == {"active": 5380, "inactive": 39203, "may_contain": 43, "other": 10}


def test_every_file_is_a_label_or_skipped_and_the_newest_is_kept(shared_directory, tables):
    index = pd.read_csv(shared_directory / "expected/label_index.tsv", sep="\t", dtype={"file": str})
    sources = pd.concat([tables["labels"].source, tables["skipped"].source])
    assert sorted(sources.str[-20:-4]) == sorted(index.file)
    newest_versions = index[index.type != "60685-5"].groupby(index.set_id.str.lower()).version.max()
    assert tables["labels"].set_index("set_id").version.to_dict() == newest_versions.to_dict()


def test_tables_have_their_schemas_and_valid_keys(real_tables, tables):
    for name in TABLE_ROW_TYPES:
        assert open_tables(real_tables).read(name).schema == build_schema(name)
    products, packages = tables["products"], tables["packages"]
    assert packages.package_id.is_unique
    assert packages.parent_id.dropna().isin(packages.package_id).all()
    assert products.kit_id.dropna().isin(products.product_id).all()
    assert set(tables["triples"].product_id) == set(products.product_id)
    assert tables["sections"].set_id.is_monotonic_increasing


@pytest.mark.parametrize("name", OPENFDA_FILES)
def test_openfda_agrees(shared_directory, xml_by_source, tmp_path, name):
    [xml] = [xml for source, xml in xml_by_source.items() if OPENFDA_FILES[name] in source]
    (tmp_path / name).write_bytes(xml)
    extract_labels([tmp_path / name], tmp_path / "out", workers=1)
    tables = read_data_frames(tmp_path / "out")
    label, products, packages = tables["labels"].fillna("").iloc[0], tables["products"], tables["packages"]
    top_level_products = products[products.kit_id.isna()]
    actual_values = {
        "extract_title": label.title,
        "extract_id": label.document_id,
        "extract_setid": label.set_id,
        "extract_effective_time": str(label.date),
        "extract_version_number": str(label.version),
        "extract_display_name": label.type,
        "extract_duns": label.labeler_duns,
        "extract_product_ndcs": list(top_level_products.ndc),
        "extract_original_packager_product_ndcs": list(top_level_products.source_ndc.dropna()),
        "extract_package_ndcs": list(packages.ndc.dropna()),
    }
    expected = json.loads((shared_directory / "expected/openfda.json").read_text())[name]
    assert {key: actual_values[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("reference", "table_column"),
    [
        ("Trade Name", "name"),
        ("Generic/Proper Name(s)", "generic_name"),
        ("Dosage Form(s)", "form"),
        ("NDC(s)", "ndc"),
        ("Marketing Category", "marketing_category"),
    ],
)
def test_fdalabel_agrees_on_products(tables, fdalabel, reference, table_column):
    products = tables["products"]
    assert compute_differences(fdalabel[reference], products[products.kit_id.isna()], table_column) == {}


def test_fdalabel_agrees_on_routes_except_for_one_kit_part(tables, fdalabel):
    differences = compute_differences(fdalabel["Route(s) of Administration"], tables["products"], "routes")
    assert differences == {"678f5379-b080-392c-e053-2991aa0a0abf": (set(), {"TOPICAL"})}


def test_fdalabel_agrees_on_actives_but_counts_the_moieties_of_excipients(tables, fdalabel):
    ingredients = tables["ingredients"]
    actives = ingredients[ingredients.role == "active"]
    assert compute_differences(fdalabel["Active Ingredient UNII(s)"], actives, "unii") == {}
    assert compute_differences(fdalabel["Active Moiety UNII(s)"], ingredients, "moieties") == {}
    assert len(compute_differences(fdalabel["Active Moiety UNII(s)"], actives, "moieties")) == 20


def test_nested_package_strength_basis_and_kit_of_known_labels(tables):
    case = tables["packages"].set_index("ndc").loc["39328-511-30"]
    assert (case.quantity, case.total_quantity, case.total_quantity_unit) == (3, 150, "mL")
    set_ids = dict(zip(tables["labels"].source.str[-20:-4], tables["labels"].set_id, strict=True))
    ingredients = tables["ingredients"]
    actives = ingredients[
        (ingredients.set_id == set_ids["d09a40af9902f1db"]) & (ingredients.role == "active")
    ]
    assert set(actives.basis_name.str.upper()) == {"METOPROLOL TARTRATE"}
    humira = tables["triples"].query("head.str.upper() == 'HUMIRA' and relation == 'contains_ingredient'")
    assert len(humira) > 0
    assert not humira["tail"].str.contains("ALCOHOL", case=False).any()


def test_no_letter_of_the_prose_is_lost_or_added(tables, xml_by_source):
    set_ids = tables["labels"].set_index("source").set_id
    sections = tables["sections"]
    sections = sections[
        sections.set_id.isin(set_ids[set_ids.index.isin(xml_by_source)]) & (sections.kind != "title")
    ]
    assert sections.set_id.nunique() > 80
    prose_xpath = compile_xpath(
        "//v3:section/v3:text | //v3:section[v3:code/@code = '43683-2']/v3:excerpt/v3:highlight/v3:text"
    )
    for source in set_ids.index.intersection(list(xml_by_source)):
        root = etree.fromstring(xml_by_source[source])
        for caption in root.iterfind(f".//{V3_PREFIX}item/{V3_PREFIX}caption"):
            if len("".join(caption.itertext()).strip()) == 1:
                caption.clear(keep_tail=True)
        spanning_cells = root.xpath("//*[@colspan > 1 or @rowspan > 1]")
        source_text = "".join("".join(text.itertext()) for text in prose_xpath(root))
        extracted_text = "".join(sections.text[sections.set_id == set_ids[source]])
        actual_letters, expected_letters = re.sub(r"\W", "", extracted_text), re.sub(r"\W", "", source_text)
        if spanning_cells:  # They are repeated, so the source's letters are a subsequence.
            remaining_letters = iter(actual_letters)
            assert all(letter in remaining_letters for letter in expected_letters), source
        else:
            assert actual_letters == expected_letters, source


def test_rowspan_gives_each_drug_its_recommendation(tables):
    rows = tables["sections"].query(
        "set_id == '40adc1d3-7ce7-4698-aa7f-b5dbaaecec00' and row_group == 'Antipsychotics:'"
    )
    assert [text.split(" | ")[:2] for text in rows.text[:3]] == [
        [drug, "Contraindicated"] for drug in ("Pimozide", "Lurasidone", "Quetiapine")
    ]
    assert rows.table_header.str.endswith("| Recommendation | Comments").all()


def test_lithium_advice_is_grouped_under_lithium(tables):
    rows = tables["sections"].query("kind == 'row'")
    rows = rows[rows.text.str.contains("elevations in plasma lithium")]
    assert rows.row_group.str.endswith("Lithium").sum() > 238
    assert not (
        rows.table_header.str.contains("Hemostasis") | rows.row_group.str.contains("Hemostasis")
    ).any()


def test_words_at_style_boundaries_are_separated(tables):
    assert tables["sections"].text.str.contains("pylori infection").sum() > 100
    assert tables["sections"].text.str.contains("pyloriinfection").sum() <= 1  # one label's typing error


def test_a_daily_update_with_images_is_read(shared_directory, tmp_path):
    result = extract_labels([shared_directory / "label-zips"], tmp_path / "out")
    assert result.rows["labels"] + result.rows["skipped"] == len(
        list(shared_directory.glob("label-zips/*/*.zip"))
    )
    assert set(result.skipped) <= {"not a drug label"}
