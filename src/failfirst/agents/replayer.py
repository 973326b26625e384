"""How an agent's own program is asked for one reply, with none of its tools running."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Protocol

from failfirst.errors import RunStopped

Json = dict[str, Any]


class Channel(Protocol):
    """A running program that reads and writes one JSON object a line."""

    def send(self, message: Json) -> None: ...

    async def receive(self) -> Json:
        """Returns the next object. Raises TrialError if the program has ended, or stays silent."""

    async def finish(self) -> None:
        """Closes the program's input, and waits for it to end."""


class Start(Protocol):
    def __call__(
        self, arguments: Sequence[str], variables: Mapping[str, str | None]
    ) -> AbstractAsyncContextManager[Channel]:
        """Runs the program in the replayer's folder. A variable that is None is not passed on."""


class Replayer(ABC):
    """Answers requests in its vendor's protocol, as a server would, by running the program once for each.

    The program works in an empty folder and loads no project's rules. They are in the request, so nothing
    on the disk can make the arms differ, and the user's files are never touched.
    """

    def __init__(self, model: str, folder: Path) -> None:
        self.model = model
        self.folder = folder  # failfirst's own, and deleted after the run

    @staticmethod
    @abstractmethod
    def personal_setup() -> Json:
        """Returns those of the user's settings that change what the model is sent. None is a secret."""

    @abstractmethod
    async def prepare(self, start: Start) -> None:
        """Checks the guard and learns what `answer` needs, with no model call. Raises RunStopped."""

    @abstractmethod
    async def answer(self, start: Start, body: Json, chat_folder: str | None) -> Json:
        """Returns the model's first answer. Raises TrialError or RunStopped for any fault of the program.

        With a `chat_folder` the model is the agent at work there, and the body's system prompt is added to
        the program's own. Without one it is a plain model, such as the judge.
        """


def unguarded(title: str, cause: str) -> RunStopped:
    return RunStopped(f"{title} cannot be kept from running tools and hooks, so it is not used: {cause}")


def adds_rules(title: str, path: str) -> RunStopped:
    return RunStopped(f"{title} loads {path} by itself, which could give the control its rule")


def limit_reached(title: str, reset: str) -> RunStopped:
    return RunStopped(
        f"{title} has reached its usage limit ({reset}); run again then, and the samples so far are reused"
    )
