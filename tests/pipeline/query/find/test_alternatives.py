"""`find --alternatives-to`."""

import pytest

from pipeline.errors import InputError
from pipeline.stages.find import find_products
from pipeline.stages.link import link_references
from tests.extract.reference.file_builders import ORANGE_BOOK_HEADER, build_orange_book_line, join_lines
from tests.extract.spl.builders import (
    build_ingredient,
    build_package,
    build_part,
    build_quantity,
    build_route,
    write_files,
)
from tests.pipeline.query.find.label_builders import (
    INERT_INGREDIENTS_XML,
    LACTOSE_XML,
    build_active_ingredient,
    build_drug_spec,
    build_paragraph,
    extract_drug_tables,
    find_names,
)

ACTIVE_XML = build_active_ingredient("TESTOL SODIUM", build_quantity(500, "mg"))
EXTENDED_RELEASE_FORM = "TABLET, FILM COATED, EXTENDED RELEASE"


def build_tablet(
    ndc=None, active_xml=ACTIVE_XML, other_xml=INERT_INGREDIENTS_XML, route="ORAL", application="", **options
):
    approval_xml = f'<subjectOf><approval><id extension="{application}"/></approval></subjectOf>'
    return build_drug_spec(
        active_xml + other_xml, ndc=ndc, marketing_xml=build_route(route) + approval_xml, **options
    )


def build_source(ndc):
    return (
        f'<asEquivalentEntity><code code="C64637"/><definingMaterialKind><code code="{ndc}"/>'
        f"</definingMaterialKind></asEquivalentEntity>{INERT_INGREDIENTS_XML}"
    )


def build_injection(milliliters, container, ndc=None):
    active_xml = build_active_ingredient(
        "INJECTOL", build_quantity(30 * milliliters, "mg", milliliters, "mL")
    )
    package_xml = build_package(container, build_quantity(milliliters, "mL"))
    return build_tablet(ndc, active_xml, package_xml, "INTRAMUSCULAR", form="INJECTION")


def build_kit(tablet_count, ndc=None):
    part_xml = build_part("Part", "TABLET", ACTIVE_XML, amount=build_quantity(tablet_count))
    return build_drug_spec(part_xml, form="KIT", ndc=ndc)


DRUG_SPECS = {
    "Reference": build_tablet(
        "1111-0001", other_xml=INERT_INGREDIENTS_XML + LACTOSE_XML, application="NDA000001"
    ),
    "Coated": build_tablet(
        "2222-0001",
        build_active_ingredient("Testol Sodium Monohydrate", build_quantity(0.5, "g")),
        INERT_INGREDIENTS_XML + build_ingredient("HYPROMELLOSE", "3NXW29V3WO"),
        form="TABLET, FILM COATED",
        labeler="Zenith",
    ),
    "Equivalent": build_tablet("3333-0001", application="ANDA000002", labeler="Maker"),
    "Other code": build_tablet(other_xml=INERT_INGREDIENTS_XML + LACTOSE_XML, application="ANDA000003"),
    "Repackaged": build_tablet("4444-0001", other_xml=build_source("3333-0001"), labeler="Repacker"),
    "Again repackaged": build_tablet(other_xml=build_source("4444-0001-01"), labeler="Pharmacy"),
    "Absent source": build_tablet(other_xml=build_source("2222-0999")),
    "Unknown source": build_tablet(other_xml=build_source("9999-0001")),
    "No inactives": build_tablet(other_xml=""),
    "Stronger": build_tablet(active_xml=build_active_ingredient("TESTOL SODIUM", build_quantity(750, "mg"))),
    "Other salt": build_tablet(active_xml=build_active_ingredient("TESTOL", build_quantity(500, "mg"))),
    "Combination": build_tablet(
        active_xml=ACTIVE_XML + build_active_ingredient("BETAMIN", build_quantity(5, "mg"))
    ),
    "Capsule": build_tablet(form="CAPSULE"),
    "Vaginal": build_tablet(route="VAGINAL"),
    "Delayed": build_tablet(form="TABLET, DELAYED RELEASE"),
    "Extended XL": build_tablet("5555-0001", form=EXTENDED_RELEASE_FORM),
    "Extended SR": build_tablet(form=EXTENDED_RELEASE_FORM),
    "Named ER": build_tablet(),
    "Titled": build_tablet(title="Testol Extended-Release Tablets"),
    "Panel": build_tablet(prose=build_paragraph("Testol extended-release tablets", "51945-4")),
    "Small syringe": build_injection(1, "SYRINGE", "6666-0001"),
    "Large syringe": build_injection(2, "SYRINGE, GLASS"),
    "Vial": build_injection(2, "VIAL"),
    "Kit": build_kit(21, "7777-0001"),
    "Same kit": build_kit(21),
    "Larger kit": build_kit(24),
    "No strength": build_tablet("61234-567", build_active_ingredient("TESTOL SODIUM")),
    "Other reading": build_drug_spec(ndc="6123-4567"),
}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return extract_drug_tables(tmp_path_factory.mktemp("alternatives"), DRUG_SPECS)


@pytest.fixture(scope="module")
def result(tables):
    return find_products(tables, alternatives_to="1111-0001")


def test_alternatives_are_grouped_by_original_maker(result):
    assert [(row["original_maker"], row["name"]) for row in result.rows] == [
        ("Acme", "No inactives"),
        ("Acme", "Other code"),
        ("Maker", "Again repackaged"),
        ("Maker", "Equivalent"),
        ("Maker", "Repackaged"),
        ("NDC labeler code 09999", "Unknown source"),
        ("Zenith", "Absent source"),
        ("Zenith", "Coated"),
    ]


def test_rows_have_differing_inactives(result):
    differences = {row["name"]: (row["added_inactives"], row["omitted_inactives"]) for row in result.rows}
    assert differences["Coated"] == (["HYPROMELLOSE"], ["LACTOSE MONOHYDRATE"])
    assert differences["Other code"] == ([], [])
    assert differences["No inactives"] == (None, None)


def test_equivalence_is_unknown_without_orange_book(result):
    assert {row["equivalence"] for row in result.rows} == {"unknown"}
    assert "the Orange Book is not linked" in str(result)


def test_table_has_equivalence_and_only_screened_rows(tables, tmp_path, command):
    codes = {"000001": "AB1", "000002": "AB1", "000003": "AB2"}
    lines = (build_orange_book_line(application, "500MG", code) for application, code in codes.items())
    reference = write_files(tmp_path / "reference", {"products.txt": join_lines(ORANGE_BOOK_HEADER, *lines)})
    link_references(tables, reference, tmp_path / "links")
    arguments = ["find", "--tables", tables, "--links", "links", "--alternatives-to", "1111-0001"]
    with_output, without_output = (
        command(*arguments, option, "lactose").stdout for option in ("--with", "--without")
    )
    assert "NOT rated equivalent in the Orange Book (this product's code is AB2)" in with_output
    assert "Equivalence: rated equivalent in the Orange Book (this product's code is AB1)" in without_output
    assert "Does not list: LACTOSE MONOHYDRATE" in without_output
    assert "Other code" not in without_output and "No inactives" not in without_output


@pytest.mark.parametrize(
    ("ndc", "expected_names"), [("5555-0001", ["Named ER", "Titled"]), ("7777-0001", ["Same kit"])]
)
def test_alternatives_have_same_release_and_parts(tables, ndc, expected_names):
    assert find_names(tables, alternatives_to=ndc) == expected_names


def test_syringe_of_other_dose_is_not_an_alternative(tables):
    (row,) = find_products(tables, alternatives_to="6666-0001").rows
    assert row["name"] == "Vial" and "another volume" in row["note"]


def test_alternatives_filter_a_list(tables):
    assert find_names(tables, alternatives_to="1111-0001", ndcs=["5555-0001", "3333-0001", ""]) == [
        "Equivalent"
    ]


@pytest.mark.parametrize(
    ("ndc", "message"),
    [
        ("61234567", "ambiguous"),
        ("61234-567", "does not state its active ingredients and their strengths"),
        ("8888-0001", "is not in the tables"),
        ("testol", "is not an NDC"),
    ],
)
def test_unusable_reference_is_rejected(tables, ndc, message):
    with pytest.raises(InputError, match=message):
        find_products(tables, alternatives_to=ndc)
