"""Where the suite runs as root, as in CI, this runs the Podman tests of this folder as an ordinary user."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.containers import IS_ROOT, missing_programs

NOBODY = 65534
_MACHINE = {
    name: os.environ[name] for name in ("FAILFIRST_AGENT_DIR", "NODE_EXTRA_CA_CERTS") if name in os.environ
}


def podman_tests_as_nobody(*options):
    if missing := missing_programs("podman"):
        pytest.skip(f"testing podman needs {', '.join(missing)}")
    # Python and the checkout may lie in root's home, so pytest keeps the right to read. Podman does not.
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    tests = [sys.executable, "-B", "-m", "pytest", "-n0", "-q", "--tb=short", "-p", "no:cacheprovider"]
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, NOBODY, NOBODY)
        variables = _MACHINE | {"PATH": os.environ["PATH"], "TMPDIR": folder, "HOME": folder}
        command = [*user, *tests, "-k", "podman", *options, Path(__file__).parent]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert re.search(r"^\d+ passed, \d+ deselected", done.stdout, re.MULTILINE), done.stdout + done.stderr


if IS_ROOT:

    def test_rootless_podman_keeps_the_contract():
        podman_tests_as_nobody()

    @pytest.mark.real_agent
    def test_the_real_programs_run_in_rootless_podman():
        podman_tests_as_nobody("-m", "real_agent")
