"""Small data directories for the tests of `report` and `export`."""

import json
import re
from xml.sax.saxutils import escape

from lxml import html

from pipeline.stages.evaluate import EvaluateSettings, evaluate_run
from pipeline.stages.importing import import_graph
from pipeline.stages.train import train_run
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_package,
    build_part,
    build_product,
    build_quantity,
    build_route,
    build_section,
)

SCRIPT_INJECTION = "</script><script>window.ran=1</script>"
SPECIAL_NAMES = [
    SCRIPT_INJECTION,
    '<img src=x onerror="window.ran=1"><a href="x">link</a>',
    "=1+1",
    "@SUM(1,2)",
    '"Quoted" 100%_(.*',
    "'Tis Café",
    "NA",
    "{{ 7*7 }} <!--",
]
LACTOSE_UNII = "EWQ57Q8I5X"


def build_labels():
    """Return the files of forty similar products and a kit. Eight names need escaping."""
    files = {}
    for index, name in enumerate([*SPECIAL_NAMES, *(f"Testol {index}" for index in range(32))]):
        inner_xml = build_ingredient(f"ACTIVE {index % 8}", f"ACTIVE000{index % 8}", "ACTIB")
        inner_xml += (
            build_ingredient("LACTOSE MONOHYDRATE", LACTOSE_UNII)
            if index % 2 == 0
            else build_ingredient("UNCODED FLAVOUR")
        )
        inner_xml += build_ingredient(f"FILLER {index % 4}", f"FILLER000{index % 4}") + build_package(
            "BOTTLE", build_quantity(30)
        )
        outer_xml = build_route(["ORAL", "TOPICAL"][index % 2])
        product_xml = build_product(
            escape(name), f"0002-{3000 + index}", ["TABLET", "CREAM"][index % 2], inner_xml, outer_xml
        )
        files[f"{index}.xml"] = build_label(
            product_xml, build_section("<paragraph>-2+3 and nausea</paragraph>"), f"set-{index}"
        )
    parts = build_part("Kit part", "TABLET", build_ingredient("LACTOSE MONOHYDRATE", LACTOSE_UNII, "CNTM"))
    files["kit.xml"] = build_label(build_product("Testkit", "0002-4000", "KIT", parts), set_id="set-kit")
    coded_files = {name: text.replace("C-TABLET", "C42998") for name, text in files.items()}
    return coded_files | {"<b>broken.xml": "<document"}


def add_run(data_directory, model, dataset="prfreq", name=None, **settings):
    """Train `model` on `dataset` for two epochs, and evaluate it."""
    name = name or f"{dataset}-{model}"
    default_settings = {} if model == "frequency" else {"epochs": 2, "dim": 8, "validate_every": 1}
    train_run(
        data_directory / "datasets" / dataset,
        model,
        data_directory / "runs" / name,
        settings=default_settings | settings,
        device="cpu",
    )
    add_evaluation(data_directory, name, name, dataset)


def add_evaluation(data_directory, run, name, dataset="prfreq", **settings):
    directories = (
        data_directory / "datasets" / dataset,
        data_directory / "runs" / run,
        data_directory / "metrics" / name,
    )
    evaluate_run(*directories, EvaluateSettings(**settings), "cpu")


def add_ring_graph(data_directory):
    """Import a ring graph, which is not bipartite and has false triples."""
    (directory := data_directory / "ring").mkdir(parents=True)
    rows = [
        (f"n{index}", f"step/{step}", f"n{(index + step) % 30}") for step in (1, 2, 3) for index in range(30)
    ]
    (directory / "train.tsv").write_text("".join("\t".join(row) + "\n" for row in rows[12:]))
    for split, triples in {"valid": rows[:12:2], "test": rows[1:12:2]}.items():
        (directory / f"{split}.tsv").write_text(
            "".join(
                f"{head}\t{relation}\t{tail}\t1\n{head}\t{relation}\t{head}\t-1\n"
                for head, relation, tail in triples
            )
        )
    import_graph(directory, data_directory / "datasets/ring")


class ReportPage:
    def __init__(self, path):
        self.path = path
        self.root = html.fromstring(path.read_bytes(), parser=html.HTMLParser(huge_tree=True))
        self.contents = json.loads(self.root.get_element_by_id("contents").text)

    def find_texts(self, xpath):
        return [re.sub(r"\s+", " ", element.text_content()).strip() for element in self.root.xpath(xpath)]

    def get_text(self, identifier):
        return " ".join(self.find_texts(f"//*[@id='{identifier}']"))
