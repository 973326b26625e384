"""The README's first command. If a prompt or a key changes, its stored samples no longer replay."""

import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_replay_prints_what_the_readme_shows_and_changes_nothing(tmp_path):
    example = shutil.copytree(ROOT / "examples/everyday", tmp_path / "any folder")
    before = contents(example)

    done = subprocess.run([example / "replay.sh"], capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
    shown = re.search(r"^```text\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]
    printed = iter(done.stdout.splitlines())
    for line in filter(None, shown.splitlines()):
        assert any(each.startswith(line) for each in printed), f"{line!r} is missing from:\n{done.stdout}"
    # Without the judge's samples, these two commands would exit as they do with them.
    assert "2 rules without a check: no draft passed" in done.stdout
    assert done.stdout.count("  dropped  ") == 7
    assert contents(example) == before


def test_a_replay_without_its_samples_fails(tmp_path):
    example = shutil.copytree(ROOT / "examples/everyday", tmp_path / "everyday")
    (example / "evals/use-uv-not-pip.samples.json").unlink()

    done = subprocess.run([example / "replay.sh"], capture_output=True, text=True)

    assert done.returncode == 1
    assert "failfirst run exited with" in done.stderr
