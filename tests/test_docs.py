"""Each `sh` block of the docs runs in a copy of the examples. A line meant to fail says `# exits N`."""

import asyncio
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from failfirst.sandbox.availability import sandbox_problem

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
BLOCKS = [
    pytest.param(page, block, id=f"{page.relative_to(ROOT)}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S), 1)
]


@pytest.mark.parametrize(("page", "block"), BLOCKS)
def test_the_commands_work(page, block, tmp_path):
    if "failfirst check" in block and (problem := asyncio.run(sandbox_problem())):
        pytest.skip(problem)
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns(".failfirst"))
    # The suite is running, in the environment that uv has set up.
    script = re.sub(r"^uv run pytest\b.*|^uv run (--no-dev )?", "", block, flags=re.M)
    script = re.sub(r"^(.*?) +# exits (\d+).*", r"\1 && exit 99 || test $? = \2", script, flags=re.M)
    folder = tmp_path / page.parent.relative_to(ROOT) if "examples" in page.parts[-3:] else tmp_path
    done = subprocess.run(["bash", "-exc", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + done.stdout


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((docs/[^)#]*)\)", (ROOT / "README.md").read_text().partition("## Manual")[2])
    assert sorted(listed) == sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
