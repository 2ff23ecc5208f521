import os
import re
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from pipeline import api

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"
GEOMETRIC_DIRECTORY = Path(sys.prefix, "geometric")


@pytest.mark.slow
def test_notebook_compares_two_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook, namespace = nbformat.read(EXAMPLES_DIRECTORY / "compare_models.ipynb", as_version=4), {}
    nbformat.validate(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
            namespace["SETTINGS"]["epochs"] = 2
    row = namespace["comparison"].set_index("metric").loc["mrr"]
    assert row["second"] == pytest.approx(namespace["mrr"], abs=1e-3)
    assert row["low"] < row["difference"] < row["high"]


@pytest.mark.slow
@pytest.mark.skipif(
    not GEOMETRIC_DIRECTORY.is_dir(), reason="needs PyTorch Geometric, which `make test` installs"
)
def test_graph_network_learns_clusters(tmp_path):
    triples = pd.DataFrame(
        [
            (f"e{head}", "binds", f"e{tail}")
            for head, tail in permutations(range(60), 2)
            if head % 10 == tail % 10
        ],
        columns=["head", "relation", "tail"],
    )
    api.import_graph(triples, tmp_path / "clusters")
    import_paths = os.pathsep.join(map(str, [EXAMPLES_DIRECTORY.parent, GEOMETRIC_DIRECTORY]))
    output = subprocess.check_output(
        [
            sys.executable,
            EXAMPLES_DIRECTORY / "pytorch_geometric.py",
            tmp_path / "clusters",
            "--steps=40",
        ],
        env=os.environ | {"PYTHONPATH": import_paths},
        text=True,
    )
    mrr, baseline_mrr = map(float, re.findall(r"\d\.\d+", output))
    assert mrr > 2 * baseline_mrr
