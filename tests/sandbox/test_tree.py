import os

import pytest

from failfirst.sandbox import folders
from failfirst.sandbox.diff import diff
from failfirst.sandbox.tree import Tree
from tests.support.environments import write_tree


@pytest.fixture(autouse=True, params=sorted({folders.HAS_DESCRIPTORS, False}), ids="descriptors={}".format)
def as_on_each_system(request, monkeypatch):
    monkeypatch.setattr(folders, "HAS_DESCRIPTORS", request.param)
    if not request.param:
        monkeypatch.setattr(folders, "_FILE", os.O_RDONLY | getattr(os, "O_BINARY", 0))


@pytest.fixture
def work(tmp_path):
    names = ["a.py", ".hidden/b.py", "src/c.py", "src/deep/d.py", "src/e.txt", ".git/f.py", "app/[id].js"]
    write_tree(tmp_path / "work", dict.fromkeys(names, "text"))
    write_tree(tmp_path / "host", {"c.py": "secret"})
    links = {"lib": "src", "abs": "/project/src", "out": tmp_path / "host", "up": "../host", "loop": "loop"}
    for name, target in links.items():
        (tmp_path / "work" / name).symlink_to(target)
    return tmp_path / "work"


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("**/*.py", [".hidden/b.py", "a.py", "src/c.py", "src/deep/d.py"]),
        ("*.py", ["a.py"]),
        ("./src/", ["src"]),
        ("src/**", ["src/c.py", "src/deep", "src/deep/d.py", "src/e.txt"]),
        ("lib/*.py", ["src/c.py"]),
        ("app/[id].js", ["app/[id].js"]),
        (".git/*.py", [".git/f.py"]),
        ("out/*.py", ["out"]),
        ("missing/*.py", []),
    ],
)
def test_glob(work, pattern, paths):
    assert Tree(work).glob(pattern) == paths


def test_links_lead_where_the_sandbox_would_go_and_no_further(work):
    tree = Tree(work, "/project")
    assert [tree.resolve(f"{link}/c.py") for link in ("lib", "abs")] == ["src/c.py"] * 2
    assert [tree.resolve(f"{link}/c.py") for link in ("out", "up", "loop")] == [None] * 3


@pytest.mark.parametrize("swapped", ["src", "src/c.py"])
def test_a_link_swapped_in_after_the_scan_is_not_followed(work, swapped):
    tree = Tree(work)
    (work / swapped).rename(work / "moved")
    (work / swapped).symlink_to(work.parent / swapped.replace("src", "host"))
    assert (work / "src/c.py").read_text() == "secret"
    with pytest.raises(OSError):
        tree.read("src/c.py", 100)


def test_a_fifo_is_not_waited_for(work):
    os.mkfifo(work / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        Tree(work).read("pipe", 100)


def test_diff(tmp_path):
    files = {"edited": "one\ntwo\n", "gone": "bye\n", "touched": "same\n", "binary": b"\0a"}
    write_tree(tmp_path / "template", files)
    write_tree(tmp_path / "work", files | {"AGENTS.md": "rule\n"})
    start = Tree(tmp_path / "work")
    (tmp_path / "work/gone").unlink()
    for name in ("touched", "binary"):
        (tmp_path / "work" / name).unlink()
    write_tree(tmp_path / "work", {"edited": "one\nthree\n", "touched": "same\n", "binary": b"\0b"})
    os.utime(tmp_path / "work/binary", (1, 1))
    write_tree(tmp_path / "work", {"AGENTS.md": "my rule\n", "new/file": "hi\n", "__pycache__/x": "noise"})
    changes = diff(Tree(tmp_path / "template"), start, Tree(tmp_path / "work"), {"AGENTS.md": "rule\n"})
    assert "+++ b/new/file\n@@ -0,0 +1 @@\n" in changes
    assert [line for line in changes.splitlines() if not line.startswith(("@@", "---"))] == [
        *("+++ b/AGENTS.md", "-rule", "+my rule", "binary: content changed"),
        *("+++ b/edited", " one", "-two", "+three", "+++ /dev/null", "-bye", "+++ b/new/file", "+hi"),
    ]
