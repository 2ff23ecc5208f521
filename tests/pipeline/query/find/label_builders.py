"""Build small invented labels and their tables for the tests of `find`."""

from datetime import date, timedelta

from pipeline.stages.extract import extract_labels
from pipeline.stages.find import find_products
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_package,
    build_product,
    build_quantity,
    build_section,
    write_files,
)

DESCRIPTION_CODE, COUNSELLING_CODE = "34089-3", "34076-0"
LACTOSE_XML = build_ingredient("LACTOSE MONOHYDRATE", "EWQ57Q8I5X")
PEG_XML = build_ingredient("POLYETHYLENE GLYCOL 400", "B697894SGQ")
INERT_INGREDIENTS_XML = build_ingredient("TALC", "7SEV7J4R1U") + build_ingredient(
    "STARCH, CORN", "O8232NY3SJ"
)


def format_date(days_from_today):
    return (date.today() + timedelta(days_from_today)).isoformat()


def build_marketing(status="active", start_days=-1000, end_days=None):
    """Return a marketing act. `start_days` and `end_days` are days from today."""
    end_date_xml = "" if end_days is None else f'<high value="{format_date(end_days).replace("-", "")}"/>'
    return (
        f'<subjectOf><marketingAct><code code="C53292"/><statusCode code="{status}"/>'
        f'<effectiveTime><low value="{format_date(start_days).replace("-", "")}"/>'
        f"{end_date_xml}</effectiveTime></marketingAct></subjectOf>"
    )


ENDED_MARKETING_XML = build_marketing("completed", end_days=-1)


def build_active_ingredient(name, amount=""):
    return build_ingredient(name, "", "ACTIB", amount)


def build_bottle(ndc, marketing_xml="", outer_package=""):
    return build_package("BOTTLE", build_quantity(30), ndc, outer_package, marketing_xml)


def build_paragraph(text, code=DESCRIPTION_CODE, title=""):
    return build_section(f"<paragraph>{text}</paragraph>", code, title)


def build_drug_spec(
    inner_xml=INERT_INGREDIENTS_XML,
    prose="",
    form="TABLET",
    marketing_xml="",
    ndc=None,
    type_code="34391-3",
    replaces=None,
    labeler="Acme",
    title="",
):
    """Return the specification of a one-product label. `replaces` is an `id` or `setId` element."""
    return {
        "content": inner_xml,
        "prose": prose,
        "form": form,
        "marketing_xml": marketing_xml,
        "ndc": ndc,
        "type_code": type_code,
        "replaces": replaces,
        "labeler": labeler,
        "title": title,
    }


def extract_drug_tables(directory, drugs):
    """Return the tables of one label for each of `drugs`, by name. Label N is `set-N`, document `doc-N`."""
    files = {}
    for index, (name, drug) in enumerate(drugs.items()):
        product_xml = build_product(
            name, drug["ndc"] or f"10000-{index:03}", drug["form"], drug["content"], drug["marketing_xml"]
        )
        xml = build_label(product_xml, drug["prose"], f"set-{index}", labeler=drug["labeler"])
        xml = xml.replace("Testol<br/>tablets", drug["title"]) if drug["title"] else xml
        xml = xml.replace("34391-3", drug["type_code"]).replace("DOC-1", f"doc-{index}")
        if drug["replaces"]:
            reference = f"<relatedDocument>{drug['replaces']}</relatedDocument>"
            xml = xml.replace(
                "</author>", f'</author><relatedDocument typeCode="RPLC">{reference}</relatedDocument>'
            )
        files[f"{index}.xml"] = xml
    extract_labels([write_files(directory / "labels", files)], directory / "tables", 1)
    return directory / "tables"


def find_values(tables, column, name=None, **options):
    return [row[column] for row in find_products(tables, name, **options).rows]


def find_names(tables, name=None, **options):
    return find_values(tables, "name", name, **options)
