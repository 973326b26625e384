"""Installs each peer from its registry into a folder of its own. Nothing of a peer is run here."""

import subprocess
import sys
from pathlib import Path

NODE = "nodejs>=22.22"
PACKAGES = {
    "pydantic-evals": ["pydantic-evals==2.82.0", "pydantic-ai-slim[openai]==2.82.0"],
    "Inspect": ["inspect-ai==0.3.298", "openai"],
    "promptfoo": ["promptfoo@0.126.0"],
    "ruleprobe": ["ruleprobe==0.2.0"],
}
SCANNERS = ("ruleprobe",)  # the others call models


def folder_of(scratch: Path, peer: str) -> Path:
    return scratch / "peers" / peer.lower()


def install(scratch: Path, peer: str) -> None:
    folder, packages = folder_of(scratch, peer), PACKAGES[peer]
    done = folder / "installed.txt"
    if done.exists() and done.read_text().split() == packages:
        return
    print(f"installing {' '.join(packages)} in {folder}", file=sys.stderr)
    if peer == "promptfoo":
        _run("micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", NODE)
        npm = [folder / "bin/node", folder / "bin/npm"]
        _run(*npm, "install", "--global", "--prefix", folder, "--ignore-scripts", "--no-audit", *packages)
    else:
        _run("uv", "venv", "-q", "--clear", "--python", sys.executable, folder)
        _run("uv", "pip", "install", "-q", "--compile-bytecode", "--python", folder, *packages)
    done.write_text("\n".join(packages))


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)
