"""Each folder is a project as that release wrote it, with the stand-in's scripted replies.

Never regenerate one: if a test here fails, users' files have stopped working. A new format gets a new folder.
"""

import codecs
import json
import shutil
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/failfirst.yaml"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def project(request, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "мой 项目 (copy)"))


def assert_replays(cli):
    (test,) = json.loads(cli("run", "--offline", "--json").stdout)["tests"]
    assert (test["verdict"], test["without_rule"]["failed"], test["with_rule"]["passed"]) == ("proven", 2, 10)
    expansion = json.loads(cli("expand", "evals/delegates.yaml", "--offline", "--json").stdout)
    assert expansion["minimum_failing_length"] == 4


def test_its_test_fixture_and_exported_samples_replay(cli, project):
    assert_replays(cli)


def test_its_store_gives_its_run_and_its_samples(cli, project):
    Path("evals/delegates.samples.json").unlink()
    Path(".failfirst").mkdir()
    Path("store.db").rename(".failfirst/store.db")
    assert cli("report", "-o", "report.html").returncode == 0
    assert "Handing it over." in Path("report.html").read_text()
    assert_replays(cli)


def test_saved_with_a_bom_and_crlf_it_sends_the_same_requests(cli, project):
    for path in Path().rglob("*"):
        if path.suffix in (".yaml", ".md", ".json"):
            path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_replays(cli)
