import gzip
import io
import json
import shutil
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest
import uvicorn
from fastapi.testclient import TestClient
from hypothesis import given, settings, strategies
from lxml import html
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from pipeline import api
from pipeline.stages.extract import extract_labels
from pipeline.web.messages import format_message
from pipeline.web.views import product as product_view
from tests.extract.spl.builders import build_zip, write_files
from tests.pipeline.web.labels import LACTOSE_SENTENCE, MARKUP_NAME, build_drug_label

PAGE_PATHS = ["/", "/product", "/formulary", "/formulate", "/interactions", "/effects"]


def open_client(*arguments, **options):
    return TestClient(api.create_app(*arguments, **options), base_url="http://localhost")


def find_texts(response, xpath):
    return [
        " ".join(element.text_content().split()) for element in html.fromstring(response.text).xpath(xpath)
    ]


def build_workbook(rows):
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for (row_index, column_index), text in rows.items():
            sheet.write_string(row_index, column_index, text)
    return buffer.getvalue()


def build_workbook_without_references(row_count):
    with ZipFile(io.BytesIO(build_workbook({(0, 0): "ndc"}))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    end_tag, sheet_path = b"</sheetData>", "xl/worksheets/sheet1.xml"
    rows_xml = b"<row><c><v>1</v></c></row>" * (row_count - 1)
    return build_zip(members | {sheet_path: members[sheet_path].replace(end_tag, rows_xml + end_tag)})


@pytest.mark.parametrize(
    ("url", "arguments"),
    [
        ("find?name=meloxicam&check=lactose&check=talc", "find meloxicam --check lactose --check talc"),
        ("find?with=lactose&form=tablet", "find --with lactose --form tablet"),
        ("find?name=digoxin", "find digoxin"),
        ("find?alternatives_to=1000-0001", "find --alternatives-to 1000-0001"),
        ("show?id=1000-0001", "show 1000-0001"),
        ("show?id=1000-0001&section=uses", "show 1000-0001 --section uses"),
        ("survey?active=meloxicam", "survey --active meloxicam"),
        ("predict?given=form=tablet&top=2", "predict --given form=tablet --top 2"),
        ("interactions?drugs=mobix&drugs=lithium", "interactions mobix lithium"),
    ],
)
def test_api_returns_the_rows_and_summary_of_the_command(client, served_paths, command, url, arguments):
    name, *arguments = arguments.split()
    for option in {"predict": ["run"], "survey": ["tables"]}.get(name, ["tables", "text_triples"]):
        arguments += [f"--{option.replace('_', '-')}", served_paths[option]]
    result, body = command(name, *arguments, "--format", "json"), client.get(f"/api/{url}").json()
    assert body["rows"] == json.loads(result.stdout) != []
    assert (body["total"], body["summary"]) == (len(body["rows"]), result.stderr.strip())
    assert client.get(f"/api/{url}&format=csv").text == command(name, *arguments, "--format", "csv").stdout


def test_total_counts_rows_beyond_the_limit(client):
    body = client.get("/api/find?name=meloxicam&limit=1&offset=1").json()
    assert body["total"] == 4
    assert body["rows"] == client.get("/api/find?name=meloxicam").json()["rows"][1:2]


@pytest.mark.parametrize(
    ("text", "expected_ndc", "is_imprint"),
    [
        ("15 mx", "1000-0001", True),
        ("MX", "1000-0001", True),
        ("prinex", "1000-0005", False),
        ("1000-0003", "1000-0003", False),
    ],
)
def test_search_box_distinguishes_imprints_from_names_and_ndcs(client, text, expected_ndc, is_imprint):
    (row,) = client.get("/api/find", params={"q": text}).json()["rows"]
    assert (row["ndc"], "imprint" in row) == (expected_ndc, is_imprint)


@pytest.mark.parametrize(
    ("kind", "text", "expected_value"),
    [
        *[("product", "mob", "mobix"), ("product", "mx 1", "MX 15"), ("product", "1000-0002", "1000-0002")],
        *[
            ("substance", "tartraz", "yellow 5"),
            ("substance", "cros", "crospovidone"),
            ("condition", "naus", "nausea"),
        ],
    ],
)
def test_suggestions_complete_each_kind_of_value(client, kind, text, expected_value):
    assert (
        client.get("/api/suggest", params={"kind": kind, "q": text}).json()["rows"][0]["value"]
        == expected_value
    )


@pytest.mark.parametrize(
    ("url", "field"),
    [
        ("/?q=mobix&form=tablet&route=tablet", "route"),
        ("/?q=mobix&form=tablet&without=lactose,+zzyzx", "without"),
        ("/?q=mobix&strength=strong&form=tablet", "strength"),
        ("/?q=mobix&text=***", "text"),
        ("/?q=mobix&text=pain&section=zzyzx", "section"),
        ("/product?id=9999-9999", "id"),
        ("/product?id=1000-0001&check=zzyzx", "check"),
        ("/formulary?upload=unknown", "upload"),
        ("/formulate?active=meloxicam&form=zzyzx", "form"),
        ("/formulate?active=meloxicam&form=tablet&strength=strong", "strength"),
        ("/interactions?drugs=mobix", "drugs"),
        ("/effects?drug=zzyzx", "drug"),
        ("/effects?condition=zzyzx", "condition"),
    ],
)
def test_error_is_shown_beside_its_field(client, url, field):
    assert html.fromstring(client.get(url).text).xpath("//*[@class='error']/@id") == [f"{field}-error"]


@pytest.mark.parametrize(
    "query", ["without=lactose", "name=mobix", "ndcs=1000-0001&ndcs=x&check=talc", "q=mobix&offset=9"]
)
def test_search_page_has_the_count_of_the_api(client, query):
    total_count = client.get(f"/api/find?{query}").json()["total"]
    assert find_texts(client.get(f"/?{query}"), "//h2")[0].startswith(f"{total_count} product")


@pytest.mark.parametrize(
    ("identifier", "expected_name"), [("3000-0001-01", "Newer"), ("set-", "+++")], ids=["shared", "no NDC"]
)
def test_product_page_has_the_status_of_every_listing(client, identifier, expected_name):
    response = client.get("/product", params={"id": identifier, "check": "lactose"})
    assert find_texts(response, "//h1 | //*[@class='finding']/span[1]") == [expected_name, "● Listed"]


def test_blank_drug_is_refused(client):
    assert client.get("/api/effects?drug=+").status_code == 400


def test_bad_input_has_the_message_of_the_command(client, served_paths, command):
    message = command("find", "--without", "lacktos", "--tables", served_paths["tables"], status=1).stderr
    response, page = client.get("/api/find?without=lacktos"), client.get("/?without=lacktos")
    assert (response.status_code, page.status_code) == (400, 400)
    assert [response.json()["detail"]] == find_texts(page, "//*[@class='error']") == [message[7:-1]]


@pytest.mark.parametrize(
    "query", ["withot=lactose", "without=", "limit=-1", "groups=a.toml", "tables=other", "format=xml"]
)
def test_api_refuses_unknown_and_invalid_parameters(client, query):
    response = client.get(f"/api/find?{query}")
    assert response.status_code == 400 and response.json()["detail"]


def test_ndcs_parameter_is_never_a_path(client, tmp_path):
    path = write_files(tmp_path, {"list.txt": "1000-0001"}) / "list.txt"
    assert [row["status"] for row in client.get("/api/find", params={"ndcs": str(path)}).json()["rows"]] == [
        "not_found"
    ]


@settings(max_examples=20)
@given(
    strategies.sampled_from(
        ["/?q", "/?text", "/product?id", "/effects?drug", "/api/suggest?q", "/product?id=1000-0002&quote"]
    ),
    strategies.binary(min_size=1, max_size=12) | strategies.sampled_from([b"\0", b"'\"<(*", b"\xed\xa0\x80"]),
)
def test_arbitrary_text_causes_no_server_error(client, url, value):
    assert client.get(f"{url}=%{value.hex('%')}").status_code in (200, 400)


@given(strategies.text('<>&"`ab ?'))
def test_message_formatting_preserves_text(text):
    message = f'x {text} Did you mean "{text}"?'
    root = html.fromstring(f"<p>{format_message(message, lambda path, **changes: changes['q'], 'q')}</p>")
    assert root.text_content().replace("`", "") == message.replace("`", "")
    assert {element.tag for element in root.iter()} <= {"p", "a", "code"}


def test_label_and_user_text_stays_text(client):
    for url in ("/?q=digoxin", "/product?id=1000-0006", "/product?id=1000-0002", f"/?q={MARKUP_NAME}"):
        response = client.get(url)
        assert not find_texts(response, "//*[@onerror]") and MARKUP_NAME in find_texts(response, "//main")[0]
    assert "'=1+1" in client.get("/api/find?name=digoxin&format=csv").text


def test_evidence_is_marked_whatever_its_punctuation(client):
    assert (
        "".join(find_texts(client.get("/product?id=1000-0002&check=lactose"), "//mark/strong")) == "lactose"
    )
    response = client.get(
        "/product", params={"id": "1000-0002", "quote": "each  tablet, also contains lactose and talc"}
    )
    assert find_texts(response, "//mark") == [LACTOSE_SENTENCE.rstrip(".")]
    assert not find_texts(client.get("/product?id=1000-0002&quote=It+is+lactose-free"), "//mark")


@pytest.mark.parametrize(
    ("listen_host", "host", "expected_status"),
    [
        *[("127.0.0.1", host, 200) for host in ("localhost:8000", "127.0.0.1", "[::1]:8000", "alias.test")],
        *[
            ("127.0.0.1", host, 400)
            for host in ("other.test", "localhost.other.test", "a@localhost", "192.0.2.1", "[", "")
        ],
        *[("0.0.0.0", "192.0.2.1:8000", 200), ("0.0.0.0", "other.test", 400)],
    ],
)
def test_host_header_must_name_the_server(tmp_path, listen_host, host, expected_status):
    client = open_client(tmp_path, host=listen_host, allowed_hosts=["alias.test"])
    assert client.get("/static/icon.svg", headers={"Host": host}).status_code == expected_status


def test_upload_from_another_site_is_refused(client):
    files = {"file": ("a.csv", b"1000-0001")}
    assert client.post("/formulary", files=files, headers={"Origin": "http://other.test"}).status_code == 403


def test_api_is_described_and_has_no_sql(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {"with", "without", "class", "limit"} <= {
        item["name"] for item in paths["/api/find"]["get"]["parameters"]
    }
    assert client.get("/api/sql").status_code == 404
    for path in [*PAGE_PATHS, "/docs"]:
        response = client.get(path)
        assert response.headers["Content-Security-Policy"].startswith("default-src 'self'")
        assert all(url[0] in "/#" for url in html.fromstring(response.text).xpath("//@src | //@href"))


def test_workbook_keeps_the_columns_of_the_upload_as_text(client, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", None)  # a spooled file calls this to write to disk
    rows = [
        ["Item", "NDC Code", "status"],
        ["=1+1", "1000-0001", "<r><t>x</t></r>"],
        ["007", "9999-9999", "b"],
    ]
    content = "\n".join(",".join(row) + "," + "padding" * 10 * bool(index) for index, row in enumerate(rows))
    files = {"file": ("stock.csv", content.replace(",\n", ",Notes\n", 1) + "\n" * 2**20)}
    response = client.post("/api/formulary?check=lactose&format=xlsx", files=files)
    header, *records = (
        CalamineWorkbook.from_filelike(io.BytesIO(response.content))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [header[:3], *(record[:3] for record in records)] == [
        ["Item", "NDC Code", "input_status"],
        *rows[1:],
    ]
    assert [record[header.index("status")] for record in records] == ["listed", "not_found"]


@pytest.mark.parametrize(
    ("build_content", "expected_message"),
    [
        (lambda: b"1" * 20_000_001, "larger than 20 MB"),
        (lambda: b"1" * 21_000_000, "larger than 20 MB"),
        (lambda: b"ndc\n" + b"1000-0001\n" * 100_001, "more than 100,000 rows"),
        (lambda: b"1000-0001\n" * 100_001, "more than 100,000 rows"),
        (lambda: b"ndc" + b",x" * 900 + b"\n1" * 4000, "3,000,000 cells"),
        (lambda: build_workbook({(0, 0): "ndc", (100_001, 0): "1000-0001"}), "more than 100,000 rows"),
        (lambda: build_workbook_without_references(100_002), "more than 100,000 rows"),
        (lambda: build_zip({"xl/workbook.xml": bytes(100_000_001)}), "inflates to more than 100 MB"),
        (
            lambda: build_workbook({(index, 0): "x" * 32_000 for index in range(3200)}),
            "inflates to more than 100 MB",
        ),
        (lambda: gzip.compress(b"1000-0001"), "gzipped"),
        (lambda: b"PK\x03\x04", "not a readable .xlsx"),
        (lambda: b"", "contains no NDC"),
    ],
)
def test_oversized_or_unreadable_upload_is_refused_beside_its_field(client, build_content, expected_message):
    response = client.post("/formulary", files={"file": ("stock", build_content())})
    assert response.status_code in (400, 413)
    assert expected_message in find_texts(response, "//*[@id='upload-error']")[0]


def test_missing_outputs_name_their_commands(served_paths, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in PAGE_PATHS:
        assert find_texts(open_client().get(path), "//main//code")[0] == "pipeline extract"
    client = open_client(served_paths["tables"])
    expected_commands = {"/interactions": "mine", "/effects?drug=mobix": "mine", "/?class=nsaid": "link"}
    for url, name in (expected_commands | {"/formulate?form=tablet": "train", "/report": "report"}).items():
        assert f"pipeline {name}" in " ".join(find_texts(client.get(url), "//main//code"))


def test_sample_is_marked_as_invented(sample, client):
    sample_client = open_client(sample / "tables")
    assert all(find_texts(sample_client.get(path), "//*[@id='invented-banner']") for path in PAGE_PATHS)
    assert not find_texts(client.get("/"), "//*[@id='invented-banner']")


def test_request_reads_one_version_of_replaced_tables(served_paths, tmp_path, monkeypatch):
    tables, get_product = (
        shutil.copytree(served_paths["tables"], tmp_path / "tables"),
        product_view.get_product,
    )
    label_files = {"a.xml": build_drug_label("Renamed", "1000-0001", "MELOXICAM", ["TALC"])}

    def replace_tables_after_query(*arguments, **options):
        result = get_product(*arguments, **options)
        monkeypatch.setattr(product_view, "get_product", get_product)
        extract_labels([write_files(tmp_path / "labels", label_files)], tables, 1)
        return result

    with open_client(tables) as client:
        assert client.get("/api/suggest?q=ren").json()["rows"] == []
        monkeypatch.setattr(product_view, "get_product", replace_tables_after_query)
        response = client.get("/product?id=1000-0001&check=lactose")
        assert find_texts(response, "//h1 | //*[@class='finding']") == ["Renamed", "○ Not listed lactose"]
        assert client.get("/api/suggest?q=ren").json()["total"] == 1


def test_twenty_concurrent_requests_give_the_sequential_answers(client):
    urls = [
        "/?q=meloxicam&without=gluten",
        "/product/substitutes?id=1000-0001&check=soy",
        "/effects?drug=mobix",
        "/api/survey",
    ]
    with ThreadPoolExecutor(20) as executor:
        responses = list(executor.map(client.get, urls * 5))
    assert {response.status_code for response in responses} == {200}
    assert [response.text for response in responses] == [client.get(url).text for url in urls] * 5


def test_command_listens_on_loopback_and_prints_its_address(command, monkeypatch):
    addresses = []
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    monkeypatch.setattr(uvicorn.Server, "run", lambda _, sockets: addresses.append(sockets[0].getsockname()))
    result = command("serve", "--port", 0)
    assert result.stdout == "http://{}:{}/\n".format(*addresses[0]) and addresses[0][0] == "127.0.0.1"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "--port" in command("serve", "--port", listener.getsockname()[1], status=1).stderr
