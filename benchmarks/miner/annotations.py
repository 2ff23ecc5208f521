"""Read TAC 2017, LabeledIn and `examples.txt` as annotated labels, and write those as SPL."""

import random
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from lxml import etree

from extract.mining.outline import OTC_SECTION_TYPES, OTC_TYPE_CODE, SECTION_TYPES
from extract.mining.vocabulary import read_seed_spellings

TAC_SECTION_CODES = {
    "adverse reactions": "34084-4",
    "warnings and precautions": "43685-7",
    "boxed warnings": "34066-1",
}
INDICATIONS_CODE, PRESCRIPTION_TYPE_CODE = "34067-9", "34391-3"
OTC_ONLY_SECTION_TYPES = frozenset({"uses", "purpose", "otc_warnings", "when_using", "stop_use"})
SPL_TEMPLATE = """<document xmlns="urn:hl7-org:v3"><id root="{set_id}"/><code code="{type_code}"/>
<setId root="{set_id}"/><versionNumber value="1"/><component><structuredBody><component><section><subject>
<manufacturedProduct><manufacturedProduct><name>{name}</name></manufacturedProduct></manufacturedProduct>
</subject></section></component>{sections}</structuredBody></component></document>"""
SECTION_TEMPLATE = (
    '<component><section><code code="{}"/><title>{}</title><text>{}</text></section></component>'
)
BLOCK_TEMPLATES = {"item": "<list>{}</list>", "tr": "<table><tbody>{}</tbody></table>", "paragraph": "{}"}
MAX_TABLE_CELL_LENGTH = 89
EXAMPLES_PATH = Path(__file__).with_name("examples.txt")
EXAMPLE_VARIANT_COUNT = 8
# The target of a doubtful example, and of a warning about the drug's class, which TAC 2017 does not count.
DOUBTFUL_TARGET = 0.65


class AnnotatedMention(NamedTuple):
    fragments: list[tuple[int, int]]  # character offsets in the section's text
    target: float


class AnnotatedSection(NamedTuple):
    code: str
    text: str  # plain text, whose first line is the title
    mentions: list[AnnotatedMention]


class AnnotatedLabel(NamedTuple):
    name: str
    sections: list[AnnotatedSection]
    expected_tails: set[str]
    type_code: str = PRESCRIPTION_TYPE_CODE

    @property
    def set_id(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, self.name))


def normalize_text(text: str) -> str:
    return " ".join(text.lower().split())


def read_tac_labels(archive_path: Path) -> Iterator[AnnotatedLabel]:
    """Yield the labels in the TAC 2017 archive at `archive_path`, sorted by file name."""
    with TemporaryDirectory() as directory:
        shutil.unpack_archive(archive_path, directory)
        for path in sorted(Path(directory).rglob("[!.]*.xml")):
            root = etree.parse(path).getroot()
            sections = [_read_tac_section(root, section) for section in root.iter("Section")]
            tails = {normalize_text(reaction.get("str", "")) for reaction in root.iter("Reaction")}
            yield AnnotatedLabel(path.stem, sections, tails)


def _read_tac_section(root: etree._Element, section: etree._Element) -> AnnotatedSection:
    types = {mention.get("id"): mention.get("type", "") for mention in root.iter("Mention")}
    targets = {}
    for relation in root.iter("Relation"):
        if relation.get("type") == "Negated" or types[relation.get("arg2")] == "Animal":
            targets[relation.get("arg1")] = 0.0
        elif types[relation.get("arg2")] == "DrugClass":
            targets.setdefault(relation.get("arg1"), DOUBTFUL_TARGET)
    name = section.get("name", "")
    title = f"{name.upper()}\n"
    mentions = []
    for mention in root.iterfind(f".//Mention[@type='AdverseReaction'][@section='{section.get('id')}']"):
        starts, lengths = (map(int, mention.get(key, "").split(",")) for key in ("start", "len"))
        fragments = [
            (len(title) + start, len(title) + start + length)
            for start, length in zip(starts, lengths, strict=True)
        ]
        mentions.append(AnnotatedMention(fragments, targets.get(mention.get("id"), 1.0)))
    return AnnotatedSection(TAC_SECTION_CODES[name], title + (section.text or ""), mentions)


def read_labeledin_labels(path: Path) -> Iterator[AnnotatedLabel]:
    """Yield one label for each line of `path`, whose format is `number|set id|annotated HTML`."""
    for line in path.read_text(encoding="utf-8", errors="replace").strip().splitlines():
        label_number, _, html, *_ = line.split("|")
        annotations = re.findall("<annotation[^>]*>(.*?)</annotation>", html)
        tails = {normalize_text(re.sub("<[^>]*>", " ", annotation)) for annotation in annotations}
        html = re.sub("</?(?:br|div|ul|p)>", "\n", html).replace("<li>", "\n* ")
        markup = re.sub("</?[a-z][^>]*>", "", re.sub("<annotation[^>]*>(.*?)</annotation>", r"{\1}", html))
        section = parse_markup(INDICATIONS_CODE, f"INDICATIONS AND USAGE\n{markup}")
        yield AnnotatedLabel(f"drug {label_number}", [section], tails)


def read_example_labels() -> Iterator[AnnotatedLabel]:
    """Yield `EXAMPLE_VARIANT_COUNT` labels for each block of `examples.txt`, which defines the format."""
    generator = random.Random(0)
    conditions = read_seed_spellings()
    codes = {name: code for types in (SECTION_TYPES, OTC_SECTION_TYPES) for code, name in types.items()}
    blocks = re.sub("(?m)^#.*\n", "", EXAMPLES_PATH.read_text(encoding="utf-8")).strip()
    for block_index, block in enumerate(re.split("\n\n+", blocks)):
        section_type, _, template = block.partition(": ")
        type_code = OTC_TYPE_CODE if section_type in OTC_ONLY_SECTION_TYPES else PRESCRIPTION_TYPE_CODE
        for variant_index in range(EXAMPLE_VARIANT_COUNT):
            markup = re.sub("@", lambda _: generator.choice(conditions), template.replace("{}", "{@}"))
            if variant_index % 2:
                markup = re.sub(r"(?m)^(?:\* )?[{?]*[a-z]", lambda match: match[0].upper(), markup)
            section = parse_markup(codes[section_type], markup)
            yield AnnotatedLabel(f"example {block_index}.{variant_index}", [section], set(), type_code)


def substitute_conditions(labels: Sequence[AnnotatedLabel]) -> Iterator[AnnotatedLabel]:
    """Yield a copy of each of the LabeledIn `labels` in which seed conditions replace the annotated ones."""
    generator, conditions = random.Random(0), read_seed_spellings()
    for label in labels:
        ((code, text, mentions),) = label.sections
        substitutes = {tail: generator.choice(conditions) for tail in sorted(label.expected_tails)}
        for ((start, end),), _ in reversed(mentions):
            substitute = substitutes.get(normalize_text(text[start:end]), text[start:end])
            substitute = substitute[0].upper() + substitute[1:] if text[start].isupper() else substitute
            text = f"{text[:start]}{{{substitute}}}{text[end:]}"
        yield AnnotatedLabel(f"{label.name} substituted", [parse_markup(code, text)], set())


def parse_markup(code: str, markup: str) -> AnnotatedSection:
    """Return the section that `markup`, in the format of `examples.txt`, describes."""
    text, mentions = "", []
    for match in re.finditer(r"\{(\??)(.*?)\}| => (.+) \+ (.+)|(?s:.)", markup):
        if match[2]:
            target = DOUBTFUL_TARGET if match[1] else 1.0
            mentions.append(AnnotatedMention([(len(text), len(text) + len(match[2]))], target))
            text += match[2]
        elif match[3]:
            fragments = [
                (start := text.lower().rindex(words.lower()), start + len(words))
                for words in match.group(3, 4)
            ]
            mentions.append(AnnotatedMention(fragments, 1.0))
        else:
            text += match[0]
    return AnnotatedSection(code, text, mentions)


def convert_line(line: str) -> tuple[str, str]:
    """Return the SPL tag and content of `line`. `*` starts a list item, and four spaces separate cells."""
    cells = re.split(r"\s{4,}", line)
    if line.startswith("*"):
        return "item", escape(line.lstrip("* "))
    if len(cells) > 1 and all(len(cell) <= MAX_TABLE_CELL_LENGTH for cell in cells):
        return "tr", "".join(f"<td>{escape(cell)}</td>" for cell in cells)
    return "paragraph", escape(line)


def convert_label(label: AnnotatedLabel) -> str:
    """Return the SPL document of `label`, without its annotations."""
    sections = ""
    for code, text, _ in label.sections:
        title, *lines = filter(None, map(str.strip, text.replace("EXCERPT:", "").splitlines()))
        markup = "".join(
            BLOCK_TEMPLATES[tag].format("".join(f"<{tag}>{content}</{tag}>" for _, content in elements))
            for tag, elements in groupby(map(convert_line, lines), lambda element: element[0])
        )
        sections += SECTION_TEMPLATE.format(code, escape(title), markup)
    return SPL_TEMPLATE.format(
        set_id=label.set_id, type_code=label.type_code, name=escape(label.name), sections=sections
    )


def write_labels(labels: Sequence[AnnotatedLabel], directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    for label in labels:
        (directory / f"{label.set_id}.xml").write_text(convert_label(label), encoding="utf-8")
    return directory
