import asyncio
import os
import shutil
import sys
from functools import cache

import pytest

from failfirst.sandbox.availability import sandbox_problem
from tests.support.containers import IMAGE, IS_ROOT, TESTS_DOCKER, engine_with_images, missing_programs

# Podman is tested rootless. For root, test_rootless.py runs its share of these tests as another user.
ENGINES = [*([] if IS_ROOT else ["podman"]), *(["docker"] if TESTS_DOCKER else [])]
_BACKENDS = {"backend": ["bwrap", "none", *ENGINES], "isolating": ["bwrap", *ENGINES], "engine": ENGINES}


def pytest_pycollect_makeitem(obj):
    """Leaves out the tests of engines if there is none to run them on."""
    code = getattr(obj, "__code__", None)
    return [] if not ENGINES and code and "engine" in code.co_varnames[: code.co_argcount] else None


def pytest_generate_tests(metafunc):
    """Runs a test that takes `backend`, `isolating` or `engine` on each back end of that kind."""
    for name in _BACKENDS.keys() & set(metafunc.fixturenames):
        metafunc.parametrize(name, _BACKENDS[name], indirect=True)


@pytest.fixture(scope="session")
def podman_folder():
    with engine_with_images("podman") as folder:
        yield folder


@pytest.fixture(scope="session")
def docker_folder():
    with engine_with_images("docker") as folder:
        yield folder


@cache
def _bubblewrap_problem():
    return asyncio.run(sandbox_problem("bwrap"))


def _provide(request, monkeypatch):
    name = request.param
    if name == "bwrap" and (problem := _bubblewrap_problem()):
        pytest.skip(problem)
    if name == "none" and not (shutil.which("bash") and shutil.which("python3")):
        pytest.skip("these tests need bash and python3")
    if name in ENGINES:
        if sys.platform != "linux":
            pytest.skip("the test images are made of a Linux machine's programs")
        if missing := missing_programs(name):
            pytest.skip(f"testing {name} needs {', '.join(missing)}")
        monkeypatch.setenv("PATH", f"{request.getfixturevalue(f'{name}_folder')}:{os.environ['PATH']}")
        monkeypatch.setenv("FAILFIRST_IMAGE", IMAGE)
    return name


@pytest.fixture
def backend(request, monkeypatch):
    return _provide(request, monkeypatch)


@pytest.fixture
def isolating(request, monkeypatch):
    return _provide(request, monkeypatch)


@pytest.fixture
def engine(request, monkeypatch):
    return _provide(request, monkeypatch)
