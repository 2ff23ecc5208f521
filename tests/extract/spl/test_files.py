"""Each kind of input file is read, or is skipped with a reason."""

import random
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.spl import archives, document
from pipeline.errors import InputError
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_product,
    build_section,
    build_zip,
    drop_source_columns,
    extract_rows,
    get_column_values,
)

VALID_LABEL = build_label(
    build_product("Crème", inner_xml=build_ingredient("TALC")),
    build_section("<paragraph>5 µg\nà jeun</paragraph>"),
)
OTHER_LABEL = build_label(set_id="set-b")
ENTITY_DECLARATION = "<!DOCTYPE document [<!ENTITY x {}>]><document"
NESTED_ENTITIES = "".join(f'<!ENTITY x{n + 1} "{f"&x{n};" * 10}">' for n in range(10))
INNER_ZIP = build_zip({"b.xml": OTHER_LABEL})


def nest_in_zips(content, depth, method=zipfile.ZIP_DEFLATED):
    name = "label.xml"
    for level in range(depth):
        name, content = f"{level}.zip", build_zip({name: content}, method)
    return {name: content}


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": VALID_LABEL.encode("utf-8-sig")},
        {"a.xml": VALID_LABEL.replace("UTF-8", "UTF-16").encode("utf-16")},
        {"a.xml": VALID_LABEL.replace("UTF-8", "ISO-8859-1").encode("latin-1")},
        {"a.xml": re.sub(r"<(/?)(?=\w)", r"<\1v3:", VALID_LABEL).replace("xmlns=", "xmlns:v3=")},
        {"a.xml": VALID_LABEL.replace("\n", "\r\n")},
        {"a.xml": VALID_LABEL.replace("<document", '<!DOCTYPE document SYSTEM "absent.dtd"><document')},
        {"a.xml": VALID_LABEL.replace("<name>Cr", "<!-- x --><?pi?><name>C<!-- y -->r")},
        {"A.XML": VALID_LABEL},
        {"données [2024]/*é?.xml/a.xml": VALID_LABEL},
        {"caf\udce9\n.xml": VALID_LABEL},
        {
            "a.xml": VALID_LABEL,
            "._a.xml": b"\0\5",
            "__MACOSX/a.xml": b"\0\5",
            "a.jpg": b"\xff",
            "notes.txt": "hi",
        },
        {
            "A.ZIP": build_zip(
                {"x/a.XML": VALID_LABEL, "__MACOSX/x/._a.XML": b"\0", "x/a.jpg": b"\xff", "d.xml/": b""}
            )
        },
        {"a.zip": build_zip({"../../a.xml": VALID_LABEL, "big.jpg": random.Random(0).randbytes(2**21)})},
        nest_in_zips(VALID_LABEL, 2),
        nest_in_zips(VALID_LABEL, 3),
        nest_in_zips(VALID_LABEL, 3, zipfile.ZIP_STORED),
        nest_in_zips(VALID_LABEL, 2, zipfile.ZIP_BZIP2),
        nest_in_zips(VALID_LABEL, 2, zipfile.ZIP_ZSTANDARD),
        {
            "a.zip": build_zip(
                {"b.zip": build_zip({"a.jpg": random.Random(0).randbytes(2**18), "a.xml": VALID_LABEL})},
                zipfile.ZIP_STORED,
            )
        },
    ],
)
def test_encoding_and_packaging_do_not_change_the_tables(tmp_path, files):
    assert drop_source_columns(extract_rows(tmp_path / "saved", files)) == drop_source_columns(
        extract_rows(tmp_path, VALID_LABEL)
    )


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"b.xml": OTHER_LABEL[:-200]}, "truncated XML"),
        ({"b.xml": VALID_LABEL.replace('value="1"', 'value="2"')[:-200]}, "truncated XML"),
        ({"b.xml": OTHER_LABEL.replace("</title>", "")}, "malformed XML"),
        ({"b.xml": VALID_LABEL.encode("latin-1")}, "malformed XML"),
        ({"b.xml": ""}, "empty file"),
        ({"b.xml": "<!DOCTYPE html><html><body>503<br></body></html>"}, "HTML page, not SPL"),
        ({"b.xml": "<html><body>404</body></html>"}, "HTML page, not SPL"),
        ({"b.xml": "<document><id/></document>"}, "not SPL"),
        ({"b.xml": OTHER_LABEL.replace("<document", ENTITY_DECLARATION.format('"y"'))}, "declares entities"),
        (
            {
                "b.xml": OTHER_LABEL.replace(
                    "<document", ENTITY_DECLARATION.format('SYSTEM "a.xml"')
                ).replace("Acme", "&x;")
            },
            "declares entities",
        ),
        (
            {"b.xml": f'<!DOCTYPE document [<!ENTITY x0 "ha">{NESTED_ENTITIES}]><document a="&x10;"/>'},
            "declares entities",
        ),
        ({"b.xml": OTHER_LABEL.replace("34391-3", "60685-5")}, "not a drug label"),
        ({"b.xml": build_label("").replace("34391-3", "51725-0")}, "not a drug label"),
        ({"b.xml": build_label(set_id="")}, "no set id"),
        ({"b.xml": build_label(set_id="\u200b")}, "no set id"),
        ({"b.xml": build_label(version="two")}, "no version number"),
        (
            {"b.xml": OTHER_LABEL.replace("<br/>", "<b>" * 1500 + "</b>" * 1500)},
            "elements nested too deep",
        ),
        ({"b.zip": build_zip({"in.zip": INNER_ZIP[:-30]})}, "corrupt zip"),
        ({"b.zip": build_zip({"in.zip": INNER_ZIP[:60] + b"\0" * 20 + INNER_ZIP[80:]})}, "corrupt zip"),
        (
            {"b.zip": build_zip({"b.xml": OTHER_LABEL}, zipfile.ZIP_STORED).replace(b"Acme", b"Acne")},
            "corrupt zip",
        ),
        ({"b.zip": build_zip({"in.zip": build_zip({"b.jpg": b"\xff"})})}, "no XML in zip"),
        (nest_in_zips(OTHER_LABEL, 4), "zips nested too deep"),
    ],
)
def test_invalid_file_is_skipped_with_its_reason(tmp_path, files, reason):
    tables = extract_rows(tmp_path, {"a.xml": VALID_LABEL, **files})
    assert get_column_values(tables["labels"], "set_id", "version") == [("set-a", 1)]
    assert get_column_values(tables["skipped"], "reason") == [reason]
    assert tables["skipped"][0]["source"].startswith(str(tmp_path / "in" / next(iter(files))))


def test_deflated_member_with_wrong_checksum_is_skipped(tmp_path):
    archive = bytearray(build_zip({"b.xml": OTHER_LABEL}))
    archive[archive.rindex(b"PK\1\2") + 16] ^= 1  # the checksum in the central directory
    tables = extract_rows(tmp_path, {"a.xml": VALID_LABEL, "b.zip": bytes(archive)})
    assert get_column_values(tables["skipped"], "reason") == ["corrupt zip"]


def test_valid_deflated_member_is_read_without_zlib(tmp_path, monkeypatch):
    archive = build_zip({"a.xml": VALID_LABEL})
    monkeypatch.delattr(zipfile.zlib, "decompressobj")
    assert len(extract_rows(tmp_path, {"a.zip": archive})["labels"]) == 1


def test_a_file_over_the_limit_is_skipped_loose_or_zipped(tmp_path):
    oversized_xml = OTHER_LABEL + " " * archives.MAX_XML_BYTES
    tables = extract_rows(
        tmp_path, {"a.xml": VALID_LABEL, "b.xml": oversized_xml, "c.zip": build_zip({"c.xml": oversized_xml})}
    )
    assert get_column_values(tables["skipped"], "reason") == ["too large"] * 2


def test_file_with_too_many_tags_is_skipped_before_parsing(tmp_path):
    dense_xml = build_label(sections=build_section("<br/>" * document.MAX_NODES))
    assert get_column_values(
        extract_rows(tmp_path, {"a.xml": VALID_LABEL, "b.xml": dense_xml})["skipped"], "reason"
    ) == ["too large"]


def test_an_inner_zip_may_be_larger_than_any_label(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_XML_BYTES", 10_000)
    inner_zip = build_zip({"a.jpg": bytes(20_000), "a.xml": VALID_LABEL}, zipfile.ZIP_STORED)
    assert len(extract_rows(tmp_path, {"a.zip": build_zip({"in.zip": inner_zip})})["labels"]) == 1


def test_images_are_not_decompressed(tmp_path):
    inner_zip = build_zip({"a.jpg": b"IMAGE", "a.xml": VALID_LABEL}, zipfile.ZIP_STORED).replace(
        b"IMAGE", b"BROKE"
    )
    assert extract_rows(tmp_path, {"a.zip": build_zip({"in.zip": inner_zip})})["skipped"] == []


def test_links_are_followed_and_each_file_is_read_once(tmp_path):
    (tmp_path / "in").mkdir()
    for name, target in {"loop": ".", "b.xml": "a.xml", "gone.xml": "nowhere"}.items():
        (tmp_path / "in" / name).symlink_to(target)
    assert get_column_values(extract_rows(tmp_path, {"a.xml": VALID_LABEL})["skipped"], "reason") == [
        "unreadable file"
    ]


def test_the_newest_version_is_the_highest_number_then_the_latest_date(tmp_path):
    files = {
        "a.xml": build_label(build_product("Nine"), version=9, date="20240101"),
        "b.xml": build_label(build_product("Later"), set_id="SET-A", version=10, date="20200202"),
        "c.xml": build_label(build_product("Earlier"), version=10, date="20200101"),
    }
    tables = extract_rows(tmp_path, files)
    assert set(get_column_values(tables["triples"], "head")) == {"Later"}
    assert get_column_values(tables["skipped"], "reason") == ["superseded", "duplicate"]


def test_file_names_do_not_break_ties_between_copies_of_a_version(tmp_path):
    first_xml, second_xml = build_label(build_product("One")), build_label(build_product("Other"))
    first_tables, second_tables = (
        extract_rows(tmp_path, {"a.xml": a, "b.xml": b})
        for a, b in ((first_xml, second_xml), (second_xml, first_xml))
    )
    assert drop_source_columns(first_tables) == drop_source_columns(second_tables)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@given(data=st.data())
def test_truncated_release_fails_the_run(tmp_path_factory, method, data):
    release = build_zip({f"{number}.zip": INNER_ZIP for number in range(3)}, method)
    truncated_zip = release[: data.draw(st.integers(0, len(release) - 1))]
    with pytest.raises(InputError, match=r"release\.zip is truncated"):
        extract_rows(tmp_path_factory.mktemp("cut"), {"a.xml": VALID_LABEL, "release.zip": truncated_zip})
