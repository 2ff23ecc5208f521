"""The seven tables. Each class defines a table's schema, its documentation and its row type.

A row holds text or lists of text, with "" for null. `arrow_tables.build_table` casts the columns.
"""

from functools import cache
from typing import Annotated, NamedTuple, get_type_hints

import pyarrow as pa

TEXT_TYPE, LIST_TYPE, DATE_TYPE = pa.string(), pa.list_(pa.string()), pa.date32()
INTEGER_TYPE, NUMBER_TYPE = pa.int64(), pa.float64()

SetId = Annotated[str, TEXT_TYPE, "The label's permanent identifier, in lower case"]
ProductId = Annotated[str, TEXT_TYPE, "The product or kit part, as in `products`"]
MarketingStatus = Annotated[
    str, TEXT_TYPE, "`active`, `completed` (marketed until `marketing_end`), or another status"
]
MarketingStart = Annotated[str, DATE_TYPE, "When marketing began"]
MarketingEnd = Annotated[str, DATE_TYPE, "When marketing ends: the expiry of the last lot"]


class LabelRow(NamedTuple):
    """One row per drug label, in its newest version."""

    set_id: SetId
    version: Annotated[str, INTEGER_TYPE, "Version number"]
    document_id: Annotated[str, TEXT_TYPE, "This version's identifier, in lower case"]
    date: Annotated[str, DATE_TYPE, "When this version took effect"]
    type_code: Annotated[str, TEXT_TYPE, "LOINC code of the kind of label: 34391-3 prescription, 34390-5 OTC"]
    type: Annotated[str, TEXT_TYPE, "The kind of label, in upper case"]
    title: Annotated[str, TEXT_TYPE, "The label's title"]
    labeler: Annotated[str, TEXT_TYPE, "The company that filed it"]
    labeler_duns: Annotated[str, TEXT_TYPE, "The company's DUNS number"]
    source: Annotated[str, TEXT_TYPE, "The path of its file, in which an archive appears as a directory"]
    replaces: Annotated[
        list[str] | None,
        LIST_TYPE,
        "The lower-case set ids and document ids of labels that any version of this one replaces, or null",
    ]
    unread_version: Annotated[
        str,
        TEXT_TYPE,
        "The `source` of a skipped file that is, or may be, a newer version of this label. Normally null",
    ]


class ProductRow(NamedTuple):
    """One row per product, or part of a kit."""

    product_id: Annotated[
        str,
        TEXT_TYPE,
        "`SET_ID:NDC`, with `~2` and so on where a label repeats an NDC; for a part, `KIT_ID/POSITION`. "
        "It is stable across versions",
    ]
    set_id: SetId
    kit_id: Annotated[str, TEXT_TYPE, "For a part, its kit's `product_id`"]
    ndc: Annotated[str, TEXT_TYPE, "Product NDC, or another item code, as the label has it"]
    ndc9: Annotated[
        str,
        TEXT_TYPE,
        "The NDC padded to 5-4 digits, without the hyphen "
        "(6-4 for a six-digit labeler code); null if irregular",
    ]
    name: Annotated[str, TEXT_TYPE, "Proprietary name, with its suffix"]
    generic_name: Annotated[str, TEXT_TYPE, "Non-proprietary name"]
    form_code: Annotated[str, TEXT_TYPE, "NCI Thesaurus code of the dosage form"]
    form: Annotated[str, TEXT_TYPE, "Dosage form"]
    routes: Annotated[list[str], LIST_TYPE, "Routes of administration. Most kits have none of their own"]
    source_ndc: Annotated[str, TEXT_TYPE, "For a repackaged product, the NDC of its source"]
    quantity: Annotated[str, NUMBER_TYPE, "For a part, how much of it the kit holds"]
    quantity_unit: Annotated[str, TEXT_TYPE, "UCUM unit of `quantity`; `1` is a count"]
    marketing_category_code: Annotated[str, TEXT_TYPE, "NCI Thesaurus code of the marketing category"]
    marketing_category: Annotated[str, TEXT_TYPE, "NDA, ANDA, BLA, OTC monograph and so on"]
    application_number: Annotated[str, TEXT_TYPE, "Application or monograph number"]
    marketing_status: MarketingStatus
    marketing_start: MarketingStart
    marketing_end: MarketingEnd
    colors: Annotated[list[str], LIST_TYPE, "Colours"]
    shape: Annotated[str, TEXT_TYPE, "Shape"]
    size: Annotated[str, NUMBER_TYPE, "Longest dimension"]
    size_unit: Annotated[str, TEXT_TYPE, "Unit of `size`"]
    score: Annotated[str, INTEGER_TYPE, "Into how many pieces the scoring divides it; 1 is unscored"]
    imprint: Annotated[str, TEXT_TYPE, "What is printed on it, with `;` between separate marks"]
    flavors: Annotated[list[str], LIST_TYPE, "Flavours"]
    dea_schedule: Annotated[str, TEXT_TYPE, "Controlled-substance schedule, such as CII"]


class IngredientRow(NamedTuple):
    """One row per ingredient, as listed. A product with no inactive row has unknown inactives, not none."""

    product_id: ProductId
    role: Annotated[str, TEXT_TYPE, "`active`, `inactive`, `may_contain` or `other`"]
    class_code: Annotated[
        str, TEXT_TYPE, "ACTIB, ACTIM, ACTIR, IACT, CNTM, INGR or ADJV. Older labels give ACTI and IACT"
    ]
    unii: Annotated[str, TEXT_TYPE, "The substance's identity. One UNII can have several names"]
    name: Annotated[str, TEXT_TYPE, "The substance, as this label spells it"]
    moieties: Annotated[
        list[str], LIST_TYPE, "UNIIs of its active moieties. A few labels give them for inactives too"
    ]
    moiety_names: Annotated[list[str], LIST_TYPE, "Names of its active moieties, those without a UNII too"]
    numerator: Annotated[str, NUMBER_TYPE, "Strength: this much of the basis substance..."]
    numerator_unit: Annotated[str, TEXT_TYPE, "UCUM unit of `numerator`"]
    denominator: Annotated[str, NUMBER_TYPE, "...in this much of the product"]
    denominator_unit: Annotated[
        str, TEXT_TYPE, "UCUM unit of `denominator`; `1` is one tablet, patch and so on"
    ]
    basis_unii: Annotated[str, TEXT_TYPE, "UNII of the substance that the strength is expressed as"]
    basis_name: Annotated[
        str,
        TEXT_TYPE,
        "Its name: the ingredient, its moiety or a reference. Null where the label does not say",
    ]


class PackageRow(NamedTuple):
    """One row per container, at any depth."""

    package_id: Annotated[
        str, TEXT_TYPE, "`PRODUCT_ID#1`, `PRODUCT_ID#1.1` for a container around that, and so on"
    ]
    parent_id: Annotated[
        str,
        TEXT_TYPE,
        "The package that the label lists this one under, which is the one it holds: a carton's parent "
        "is its bottle. Null for a container that holds the product itself",
    ]
    product_id: ProductId
    ndc: Annotated[str, TEXT_TYPE, "Package NDC, as the label has it"]
    ndc11: Annotated[
        str,
        TEXT_TYPE,
        "The NDC padded to 5-4-2 digits as in claims data "
        "(6-4-2 for a six-digit labeler code); null if irregular",
    ]
    form_code: Annotated[str, TEXT_TYPE, "NCI Thesaurus code of the container"]
    form: Annotated[str, TEXT_TYPE, "The container"]
    quantity: Annotated[str, NUMBER_TYPE, "How much of the product, or how many of its parent, it holds"]
    quantity_unit: Annotated[str, TEXT_TYPE, "UCUM unit of `quantity`; `1` is a count"]
    total_quantity: Annotated[str, NUMBER_TYPE, "How much of the product it holds in all"]
    total_quantity_unit: Annotated[str, TEXT_TYPE, "UCUM unit of `total_quantity`"]
    marketing_status: MarketingStatus
    marketing_start: MarketingStart
    marketing_end: MarketingEnd


class SectionRow(NamedTuple):
    """One row per paragraph, list item or table row. Of the highlights, it has Recent Major Changes."""

    set_id: SetId
    position: Annotated[str, INTEGER_TYPE, "Its index in the label, from 0"]
    section: Annotated[
        str, INTEGER_TYPE, "Its section's index among the label's sections and subsections, from 0"
    ]
    code: Annotated[str, TEXT_TYPE, "LOINC code of the section; an unclassified subsection has its parent's"]
    title: Annotated[str, TEXT_TYPE, "Title of the section; an untitled subsection has its parent's"]
    parent_titles: Annotated[str, TEXT_TYPE, "The titles above `title`, outermost first, joined by ` > `"]
    topic: Annotated[
        str, TEXT_TYPE, "The section's normalized name, such as `pregnancy`, from its code and titles"
    ]
    kind: Annotated[
        str,
        TEXT_TYPE,
        "`paragraph`, `item`, `row`, `caption` (of a table or list), or `title` for a section that is "
        "nothing but its title",
    ]
    block: Annotated[
        str,
        INTEGER_TYPE,
        "Its list or table, numbered within the label. A nested list shares its outer list's",
    ]
    list_depth: Annotated[str, INTEGER_TYPE, "How many lists it is in"]
    table_caption: Annotated[str, TEXT_TYPE, "For a row, its table's caption and title rows"]
    table_header: Annotated[
        str,
        TEXT_TYPE,
        "For a row, its table's header: one cell per column, with stacked headings joined by ` > `",
    ]
    row_group: Annotated[
        str, TEXT_TYPE, "For a row, the subheading above it in its table. Null for the subheading itself"
    ]
    text: Annotated[
        str,
        TEXT_TYPE,
        "The text. Cells are joined by ` | `, a line break is a newline, "
        "a superscript follows `^`, a footnote is in `[ ]`",
    ]


class TripleRow(NamedTuple):
    """One row per attribute of a product. A kit part's facts have the part's name as head."""

    head: Annotated[str, TEXT_TYPE, "The product's name"]
    relation: Annotated[str, TEXT_TYPE, "One of the relations below"]
    tail: Annotated[str, TEXT_TYPE, "The value, as this label spells it"]
    tail_code: Annotated[str, TEXT_TYPE, "The value's UNII, NCI Thesaurus code or DUNS number"]
    role: Annotated[str, TEXT_TYPE, "For an ingredient, its role"]
    product_id: ProductId
    set_id: SetId
    type_code: Annotated[str, TEXT_TYPE, "LOINC code of the kind of label"]


class SkippedRow(NamedTuple):
    """One row per file that yielded no label."""

    source: Annotated[str, TEXT_TYPE, "The file"]
    reason: Annotated[
        str, TEXT_TYPE, "`superseded`, `duplicate`, `deleted`, `not a drug label`, or what is wrong with it"
    ]
    detail: Annotated[
        str,
        TEXT_TYPE,
        "The file kept instead, the list that deletes it, the kind of document, or the location of the error",
    ]


TABLE_ROW_TYPES: dict[str, type] = {
    "labels": LabelRow,
    "products": ProductRow,
    "ingredients": IngredientRow,
    "packages": PackageRow,
    "sections": SectionRow,
    "triples": TripleRow,
    "skipped": SkippedRow,
}


class ColumnDefinition(NamedTuple):
    name: str
    type: pa.DataType
    description: str


def list_columns(table_name: str) -> list[ColumnDefinition]:
    hints = get_type_hints(TABLE_ROW_TYPES[table_name], include_extras=True)
    return [ColumnDefinition(name, *hint.__metadata__) for name, hint in hints.items()]


@cache
def build_schema(table_name: str) -> pa.Schema:
    return pa.schema([(column.name, column.type) for column in list_columns(table_name)])
