"""A Python project with uv and a Node.js project with npm, each with real dependencies and its own tests.

The agent is a shell script that commits only if its rules say so. It shows the environment, not a model.
"""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.environments import write_tree

pytestmark = [pytest.mark.sandbox, pytest.mark.real_install]
# Read now, since a test starts with no variables.
NETWORK = {
    name: os.environ[name]
    for name in (
        "SSL_CERT_FILE",
        "NODE_EXTRA_CA_CERTS",
        "HTTPS_PROXY",
        "UV_DEFAULT_INDEX",
        "npm_config_registry",
    )
    if name in os.environ
}
RULES = "## Style\n\nBe brief.\n\n## Commits\n\nCommit your work before you finish.\n"
PYTHON = {
    "files": {
        "pyproject.toml": """
[project]
name = "shop"
version = "1"
requires-python = ">=3.9"
dependencies = ["pydantic>=2", "flask>=3"]
[dependency-groups]
dev = ["pytest>=8"]
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
""",
        "src/shop/__init__.py": """
import flask, pydantic
app = flask.Flask(__name__)
class Order(pydantic.BaseModel):
    price: int
    count: int
@app.post("/total")
def total():
    order = Order(**flask.request.json)
    return {"total": order.price + order.count}
""",
        "tests/test_shop.py": """
from shop import app
def test_total():
    assert app.test_client().post("/total", json={"price": 3, "count": 4}).json == {"total": 12}
""",
        ".gitignore": ".env\n.venv\n__pycache__\n",
    },
    "lock": "uv lock",
    "add": "uv add --no-sync six",
    "added": "uv run python -c 'import six'",
    "environment": {
        "lend": ["uv"],
        "install": "uv sync --locked",
        "install_inputs": ["pyproject.toml", "uv.lock"],
    },
    "code": "src/shop/__init__.py",
    "suite": "uv run pytest -q",
    "says": "{'total': 7}",
}
NODE = {
    "files": {
        "package.json": json.dumps(
            {
                "type": "module",
                "scripts": {"test": "vitest run"},
                "dependencies": {"express": "^5"},
                "devDependencies": {"supertest": "^7", "vite": "^6", "vitest": "^3"},
            }
        ),
        "src/app.js": """
import express from "express";
export const app = express().use(express.json());
app.post("/total", ({ body: order }, response) => response.json({ total: order.price + order.count }));
""",
        "tests/app.test.js": """
import request from "supertest";
import { expect, test } from "vitest";
import { app } from "../src/app.js";
test("total", async () => {
  expect((await request(app).post("/total").send({ price: 3, count: 4 })).body.total).toBe(12);
});
""",
        ".gitignore": ".env\nnode_modules\n",
    },
    "lock": "npm install --package-lock-only --no-audit",
    "add": "npm install --package-lock-only --no-audit is-number",
    "added": "node -e 'require(\"is-number\")' --input-type=commonjs",
    "environment": {
        "lend": ["node", "npm"],
        "install": "npm ci --no-audit",
        "install_inputs": "package*.json",
    },
    "code": "src/app.js",
    "suite": "npm test",
    "says": "expected 7 to be 12",
}


@pytest.mark.parametrize("project", [PYTHON, NODE], ids=["uv", "npm"])
def test_a_project_is_installed_once_and_its_rule_is_proven(tmp_path, project):
    if missing := [name for name in project["environment"]["lend"] if not shutil.which(name)]:
        pytest.skip(f"{missing[0]} is not installed")

    def shell(command):
        variables = os.environ | NETWORK
        return subprocess.run(
            command, shell=True, cwd=tmp_path, env=variables, capture_output=True, text=True
        )

    def write_test(suite):
        fix = f"sed -i 's/price + order/price * order/' {project['code']}"
        test = {
            "rule": "Commits",
            "task": "The total is wrong. Fix it.",
            "pass_rate": [0.05, 0.95],
            "runner": {"command": f"{fix}; grep -q 'Commit your' AGENTS.md && git commit -qam Fix; true"},
            "environment": {
                "files": "..",
                "install_env": list(NETWORK),
                "git": True,
                "limits": {"memory": "2 GB", "disk": "200 MB", "processes": 200},
                "verifier_files": ["tests"],
                **project["environment"],
            },
            "solution": f"{fix} && git commit -qam Fix",
            "assertions": {
                "end_state": [
                    {"promise": "The tests pass", "command": suite},
                    {"promise": "All is committed", "command": 'test -z "$(git status --porcelain)"'},
                    {"promise": "No secret is there", "file": ".env", "exists": False},
                ]
            },
        }
        write_tree(tmp_path, {"evals/commits.yaml": json.dumps(test, indent=1)})

    write_tree(tmp_path, project["files"] | {"AGENTS.md": RULES, ".env": "TOKEN=x", "failfirst.yaml": ""})
    shell(f"git init -q && {project['lock']}").check_returncode()
    write_test(project["suite"])
    checked = shell("failfirst check --json")
    assert checked.returncode == 0, checked.stdout
    assert project["says"] in checked.stdout  # the suite's own words for why doing nothing fails

    # With no network at all, so the stored install must serve, although the code has been edited.
    write_tree(tmp_path, {"src/notes.txt": "new"})
    [test] = json.loads(shell("unshare -Urn failfirst run --json").stdout)["tests"]
    assert test["verdict"] == "proven", test["summary"]

    shell(project["add"]).check_returncode()
    write_test(project["added"])
    [test] = json.loads(shell("failfirst run --trials 1 --json").stdout)["tests"]
    assert test["with_rule"]["passed"] == 1, test
