"""The machine's own Chromium, headless, with a scratch profile and no name resolution."""

import shutil
import tempfile
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM,
            args=["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"],
            env={"HOME": home, "PATH": "/usr/bin:/bin"},
        )
