"""A clock that a test moves forward, so that a time limit is reached without waiting for it."""

import time


class Clock:
    """Takes the place of `time` in the given modules."""

    def __init__(self, monkeypatch, *modules):
        self._skipped = 0
        for module in modules:
            monkeypatch.setattr(module, "time", self)

    def monotonic(self):
        return time.monotonic() + self._skipped

    def skip_a_day(self):
        self._skipped += 86_400

    def slow(self, script):
        """Returns a script for the stand-in that takes a day over each of that script's answers."""

        def answer(request):
            self.skip_a_day()
            return script(request)

        return answer
