"""How a helper process is started on each system."""

import os
import subprocess
import sys
from typing import Any

# Ctrl-C must reach only failfirst, which then ends its helpers in order. Each system heeds one of the two.
DETACHED: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


def essential_variables() -> dict[str, str]:
    """Returns the host's variables without which no program starts. Only Windows has any."""
    names = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT")
    return {name: os.environ[name] for name in names if sys.platform == "win32" and name in os.environ}
