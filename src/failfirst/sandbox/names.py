"""What `--sandbox` takes. This is apart from the back ends, which are slow to import."""

from typing import Literal, get_args

Backend = Literal["bwrap", "docker", "podman", "none"]
SandboxChoice = Literal["auto", "bwrap", "docker", "podman", "none"]
SANDBOX_CHOICES: tuple[SandboxChoice, ...] = get_args(SandboxChoice)
ENGINES: tuple[Backend, ...] = ("docker", "podman")
