#!/usr/bin/env bash
# Pins CI to the versions that uv has resolved. Pass --upgrade for the newest.
set -euo pipefail
cd "$(dirname "$0")/.."
uv export --quiet --all-extras --no-emit-project --no-hashes --no-annotate --no-header "$@" >.ci/constraints.txt
