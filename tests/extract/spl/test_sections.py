import re
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.spl.whitespace import UNICODE_SPACES
from tests.extract.spl.builders import build_section, get_column_values
from tests.extract.spl.passages import read_passages


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("lactose<br/>Free sample", "lactose\nFree sample"),
        ("<br/> a <br/>\xa0<content><br/> b</content><br/>", "a\nb"),
        *(
            (f"contains<content>{name}</content>and talc", f"contains {name} and talc")
            for name in ("peanut oil", "corn starch", "wheat starch", "lactose", "Zorbaxol")
        ),
        ("contains<content>peanut</content>oil", "contains peanut oil"),
        ("of<content>gout</content>in adults", "of gout in adults"),
        ("<content>H. pylori</content>infection", "H. pylori infection"),
        ("<content>lactose</content>50 mg", "lactose 50 mg"),
        ("C<sub>max</sub>and C<sub>17</sub>H<sub>19</sub>NO<sub>3</sub>", "Cmax and C17H19NO3"),
        ("contains<content>pea</content>nut", "contains peanut"),
        ("<content>Lac</content>tose, <content>case</content>in", "Lactose, casein"),
        ("<content>poly</content>sorbate, <content>methyl</content>paraben", "polysorbate, methylparaben"),
        ("hydr<content>OXY</content>zine, Me<content>t</content>formin", "hydrOXYzine, Metformin"),
        ("<content>Zorb</content>axol 2<content>5</content>", "Zorbaxol 25"),
        ("<content>R</content><content>ash</content> <content>and</content>\n\t fever", "Rash and fever"),
        (
            "10<sup>3</sup>/mm<sup>\n <content>3</content>\n</sup>, 10<sup>\u22126</sup> M",
            "10^3/mm^3, 10^\u22126 M",
        ),
        ("<sup>a</sup>Rash", "^a Rash"),
        ("Testol<sup>® </sup>tablets<sup>*</sup>.", "Testol® tablets*."),
        ("a<sup/> b<sup> </sup>c<sup>1<br/>2</sup>", "a b c^1\n2"),
        ("vitamin B<sub>12</sub>", "vitamin B12"),
        ("rash<footnote>Or <paragraph>hives</paragraph></footnote>and", "rash [Or\nhives\n] and"),
        ("\xa0 5\u2009mg\u200b\xa0\xa0≥ 2 µg\u3000", "5 mg ≥ 2 µg"),
        ("a &lt; b<!-- note --> &amp;<![CDATA[ <c>]]> ␒", "a < b & <c> ␒"),
        ("see<renderMultiMedia><caption>Figure 1</caption></renderMultiMedia>below", "see Figure 1 below"),
    ],
)
def test_inline_markup_preserves_word_boundaries(markup, expected):
    assert get_column_values(read_passages(build_section(f"<paragraph>{markup}</paragraph>")), "text") == [
        expected
    ]


def test_bare_text_is_a_paragraph_and_blank_paragraphs_are_omitted():
    rows = read_passages(build_section("one<paragraph>two</paragraph><paragraph>\xa0<br/></paragraph>three"))
    assert get_column_values(rows, "position", "kind", "text") == [
        (0, "paragraph", "one"),
        (1, "paragraph", "two"),
        (2, "paragraph", "three"),
    ]


def test_items_have_their_block_and_depth():
    inner_list_xml = "<list><item>b</item></list>"
    first = f"<list><caption>Signs</caption><item><caption>•</caption>a{inner_list_xml}c</item></list>"
    second = "<list><item><caption>1.</caption><paragraph>d</paragraph><paragraph>e</paragraph></item></list>"
    assert get_column_values(
        read_passages(build_section(f"{first}between{second}")), "kind", "block", "list_depth", "text"
    ) == [
        ("caption", 0, 1, "Signs"),
        ("item", 0, 1, "a"),
        ("item", 0, 2, "b"),
        ("item", 0, 1, "c"),
        ("paragraph", None, 0, "between"),
        ("item", 1, 1, "1.\nd\ne"),
    ]


def test_subsections_inherit_missing_code_and_title():
    innermost_sections_xml = build_section("d", "", "Skin") + build_section("e", "34073-7", "Own")
    middle_section_xml = build_section(
        "b", "42229-5", "6.1 Trials", build_section("c", "42229-5", "", innermost_sections_xml)
    )
    rows = read_passages(
        build_section("a", "34084-4", "6 ADVERSE", middle_section_xml) + build_section("f", "42229-5")
    )
    assert get_column_values(rows, "section", "code", "title", "parent_titles") == [
        (1, "34084-4", "6 ADVERSE", None),
        (2, "34084-4", "6.1 Trials", "6 ADVERSE"),
        (3, "34084-4", "6.1 Trials", "6 ADVERSE"),
        (4, "34084-4", "Skin", "6 ADVERSE > 6.1 Trials"),
        (5, "34073-7", "Own", "6 ADVERSE > 6.1 Trials"),
        (6, "42229-5", None, None),
    ]


def test_title_of_an_empty_section_is_a_passage():
    rows = read_passages(build_section(title="Warnings", inner_xml=build_section(title="Contains sulfites")))
    assert get_column_values(rows, "kind", "text") == [("title", "Contains sulfites")]


def test_highlights_are_omitted():
    excerpt = "<excerpt><highlight><text><paragraph>again</paragraph></text></highlight></excerpt>"
    assert get_column_values(read_passages(build_section("body", inner_xml=excerpt)), "text") == ["body"]


def test_recent_major_changes_are_read_from_the_highlights():
    section = (
        "<component><section><code code='43683-2'/><excerpt><highlight><text>"
        "<paragraph>Warnings (5.5) 3/2024</paragraph></text></highlight></excerpt></section></component>"
    )
    (row,) = read_passages(section)
    assert (row["text"], row["topic"]) == ("Warnings (5.5) 3/2024", "recent major changes")


def test_a_label_without_prose_has_no_passages():
    assert read_passages("") == []


@given(st.text("aé≥\u2010\u200c\U0001d6fc \t\r\n" + UNICODE_SPACES))
def test_whitespace_is_collapsed_like_str_split(text):
    expected = " ".join(filter(None, re.split(f"[ \t\r\n{UNICODE_SPACES}]", text)))
    assert "".join(get_column_values(read_passages(build_section(text)), "text")) == expected


@pytest.mark.parametrize("character", ["\U0010ff8e", "&#x10FF9B;", "&#1113999;"])
def test_reserved_code_points_become_replacement_characters(character):
    rows = read_passages(build_section(f"a{character}b", code=f"x{character}"))
    assert get_column_values(rows, "code", "text") == [("x\ufffd", "a\ufffdb")]


TAG_NAMES = re.findall(
    r"\w+", "paragraph content list item table thead tbody tr td th caption sup sub footnote"
)
markup = st.recursive(
    st.text("ab1é≥<& \n\xa0", max_size=5).map(escape) | st.just("<br/>"),
    lambda inner_list_xml: st.builds(
        "<{0}>{1}</{0}>".format, st.sampled_from(TAG_NAMES), st.lists(inner_list_xml, max_size=3).map("".join)
    ),
)
bodies = st.recursive(
    st.just(""),
    lambda inner_list_xml: st.lists(
        st.builds(build_section, markup, st.sampled_from(["", "42229-5", "34084-4"]), markup, inner_list_xml),
        max_size=3,
    ).map("".join),
    max_leaves=5,
)


@given(st.lists(bodies, min_size=1, max_size=3))
def test_passages_are_independent_of_other_labels(labels):
    separate_rows = [
        row | {"set_id": f"set-{n}"} for n, body in enumerate(labels) for row in read_passages(body)
    ]
    assert read_passages(*labels) == separate_rows


@given(markup.filter(lambda markup: "<caption>" not in markup))
def test_any_nesting_keeps_every_letter_in_order(markup):
    texts = get_column_values(read_passages(build_section(markup)), "text")
    assert not any(re.search(r"\s\s|^\s|\s\Z|^\Z|[\0-\t\v-\x1f]", text) for text in texts)
    assert re.findall("[ab1é≥]", "".join(texts)) == re.findall("[ab1é≥]", re.sub(r"<.*?>|&\w+;", "", markup))
