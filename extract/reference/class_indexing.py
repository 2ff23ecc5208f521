"""Read DailyMed's pharmacologic class indexing: a zip of zips, with one SPL document per active moiety."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from extract.reference.sources import ReferenceFileError
from extract.reference.substance_names import list_hydrate_names
from extract.spl.archives import InputEntry, read_entries
from extract.spl.document import INDEXING_TYPE_CODE, create_parser, parse_document
from extract.spl.errors import UnusableFileError
from extract.spl.values import Element, compile_xpath

UNII_CODE_SYSTEM = "2.16.840.1.113883.4.9"
TYPE_CODE_XPATH = compile_xpath("string(v3:code/@code)")
SET_ID_XPATH = compile_xpath("string(v3:setId/@root)")
VERSION_XPATH = compile_xpath("number(v3:versionNumber/@value)")
# A document can also define a class by its parent classes. Its subject then has no UNII.
SUBSTANCES_XPATH = compile_xpath(
    f".//v3:identifiedSubstance/v3:identifiedSubstance[v3:code/@codeSystem = '{UNII_CODE_SYSTEM}']"
)
CLASSES_XPATH = compile_xpath("v3:asSpecializedKind/v3:generalizedMaterialKind[v3:code/@code]")
CODE_XPATH = compile_xpath("normalize-space(v3:code/@code)")
DISPLAY_NAME_XPATH = compile_xpath("normalize-space(v3:code/@displayName)")
FIRST_NAME_XPATH = compile_xpath("normalize-space(v3:name)")
NAMES_XPATH = compile_xpath("v3:name/text()")
CLASS_NAME_PATTERN = re.compile(r"(.*?)(?: ?\[([^\]]*)\])?$")
# Current files abbreviate the chemical structure type.
CLASS_TYPE_ALIASES = {"Chemical/Ingredient": "CS"}


def is_class_indexing(path: Path) -> bool:
    """Return whether the first XML document in the zip at `path` is a pharmacologic class indexing."""
    root = next(_parse_documents(path), None)
    return root is not None and TYPE_CODE_XPATH(root) == INDEXING_TYPE_CODE


def read_class_indexing(path: Path) -> pa.Table:
    """Return one row per substance and class, from the newest version of each document in `path`."""
    rows_by_set_id = {
        SET_ID_XPATH(root).lower(): list(_read_classes(root))
        for root in sorted(_parse_documents(path), key=VERSION_XPATH)
    }
    if not (rows := [row for document_rows in rows_by_set_id.values() for row in document_rows]):
        raise ReferenceFileError(f"{path} has no document that gives a substance a pharmacologic class.")
    return pa.Table.from_pylist(rows)


def _parse_documents(path: Path) -> Iterator[Element]:
    parser = create_parser()
    # The archive reader recognizes a zip by the suffix of its source.
    source = str(path) if path.suffix.lower() == ".zip" else f"{path}.zip"
    for input_file in read_entries([InputEntry(str(path), source, 0)]):
        try:
            if isinstance(input_file.content, UnusableFileError):
                raise input_file.content
            if input_file.source.lower().endswith(".xml"):
                yield parse_document(input_file.content, parser)
        except UnusableFileError as error:
            raise ReferenceFileError(f"{input_file.source} cannot be read ({error.reason}).") from error


def _read_classes(root: Element) -> Iterator[dict[str, Any]]:
    for substance in SUBSTANCES_XPATH(root):
        unii, substance_name = CODE_XPATH(substance), FIRST_NAME_XPATH(substance)
        # Some labels give a hydrate as the active moiety, which has a different UNII.
        substance_keys = [unii, *(list_hydrate_names(substance_name) if substance_name else [])]
        for class_element in CLASSES_XPATH(substance):
            class_name, class_type = CLASS_NAME_PATTERN.findall(DISPLAY_NAME_XPATH(class_element))[0]
            yield {
                "unii": unii,
                "substance_name": substance_name,
                "class_id": CODE_XPATH(class_element),
                "class_name": class_name,
                "class_type": CLASS_TYPE_ALIASES.get(class_type, class_type),
                "class_synonyms": [" ".join(name.split()) for name in NAMES_XPATH(class_element)],
                "substance_keys": substance_keys,
            }
