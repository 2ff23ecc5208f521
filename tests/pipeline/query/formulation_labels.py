"""Build the tables and links of invented formulations, for the tests of `survey` and `predict`."""

from pipeline.stages.extract import extract_labels
from pipeline.stages.link import link_references
from tests.extract.reference.file_builders import INACTIVE_HEADER, join_lines
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_part,
    build_product,
    build_quantity,
    build_route,
    write_files,
)

UNIIS = {
    "TALC": "TALC000001",
    "MAGNESIUM STEARATE": "MAGST00001",
    "STEARIC ACID": "STEAR00001",
    "HYPROMELLOSE 2910 (5 MPA.S)": "HYPRO00001",
    "HYPROMELLOSE 2208 (100 MPA.S)": "HYPRO00002",
    "Hypromelloses": "HYPRO00003",
    "CROSPOVIDONE": "CROSP00001",
    "CROSCARMELLOSE SODIUM": "CROSC00001",
    "WATER": "WATER00001",
    "SODIUM HYDROXIDE": "NAOH000001",
    "TESTOL HYDROCHLORIDE": "TESTOL0002",
}
HYPROMELLOSE_GRADES = [name for name in UNIIS if name.upper().startswith("HYPRO")]
REFERENCE_FILES = {
    "IIR_OCOMM.csv": join_lines(
        INACTIVE_HEADER,
        "TALC,ORAL,TABLET,1,TALC000001,20,mg,,,",
        'TALC,ORAL,"TABLET, COATED",1,TALC000001,50,mg,,,',
        "HYPROMELLOSE 2910,ORAL,TABLET,1,HYPRO00001,,,8,mg,",
        "HYPROMELLOSE 2208,ORAL,TABLET,1,HYPRO00002,,,9,mg,",
        "TALC,TOPICAL,POWDER,1,TALC000001,900,mg,,,",
        'STEARIC ACID,ORAL,"TABLET, COATED",1,STEAR00001,,,70,mg,',
    ),
    "UNII_Names_1Jan2030.txt": join_lines("Name\tTYPE\tUNII\tDisplay Name", "PROBOL\tcn\tTESTOL0001\tTESTOL"),
}


def build_formulation(
    actives, inactives, form="TABLET", route="ORAL", application="", source_ndc="", color=""
):
    """Return the arguments `form`, `inner_xml` and `outer_xml` of `build_product` or `build_part`."""
    inner_xml = "".join(
        build_ingredient(name, UNIIS.get(name, ""), "ACTIB", build_quantity(500, "mg")) for name in actives
    )
    inner_xml += "".join(build_ingredient(name, UNIIS.get(name, "")) for name in inactives)
    outer_xml = build_route(route) if route else ""
    if source_ndc:
        inner_xml += (
            '<asEquivalentEntity><code code="C64637"/><definingMaterialKind>'
            f'<code code="{source_ndc}"/></definingMaterialKind></asEquivalentEntity>'
        )
    if application:
        outer_xml += f'<subjectOf><approval><id extension="{application}"/></approval></subjectOf>'
    if color:
        outer_xml += (
            '<subjectOf><characteristic><code code="SPLCOLOR"/>'
            f'<value code="{color}" displayName="{color}"/></characteristic></subjectOf>'
        )
    return form, inner_xml, outer_xml


def build_kit(part_formulation, route):
    return "KIT", build_part("Part", *part_formulation), build_route(route)


def write_formulation_tables(directory, products):
    """Write `tables` and `links` in `directory` for `products`, which are pairs of labeler and formulation.

    Product N has the NDC `1000N-001`. The labeler "Vet" has animal labels.
    """
    files = {}
    for index, (labeler, formulation) in enumerate(products):
        product_xml = build_product(f"Product {index}", f"{10000 + index}-001", *formulation)
        xml = build_label(product_xml, set_id=f"set-{index}", labeler=labeler)
        files[f"{index}.xml"] = xml.replace("34391-3", "50578-4") if labeler == "Vet" else xml
    extract_labels([write_files(directory / "labels", files)], directory / "tables", 1)
    link_references(
        directory / "tables", write_files(directory / "reference", REFERENCE_FILES), directory / "links"
    )
    return directory
