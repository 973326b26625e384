name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's packages, and its sandboxes need user namespaces.
    container:
      image: debian:bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v7
      - run: .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    env:
      UV_NO_SYNC: "1"
      PYTHONUTF8: "1"  # for the tests' own files; failfirst names its encodings
    steps:
      - uses: actions/checkout@v7
      - run: pipx install uv
      - run: uv venv --python 3.11
      - run: uv pip install --constraints .ci/constraints.txt --group dev --editable '.[postgres,dask]'
      - run: uv run pytest
