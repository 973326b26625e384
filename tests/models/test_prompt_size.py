"""Estimates against the token counts that real chats recorded."""

import tarfile
from itertools import islice

import pytest

from benchmarks.estimates import measure
from tests.conftest import SHARED

CHATS = SHARED / "team" / "chats.tar.xz"


@pytest.mark.skipif(not CHATS.is_file(), reason="the team's chats are absent")
def test_estimates_are_within_15_percent_of_real_counts(tmp_path):
    with tarfile.open(CHATS, "r|xz") as archive:
        for number, member in enumerate(islice(filter(tarfile.TarInfo.isfile, archive), 12)):
            (tmp_path / f"{number}.jsonl").write_bytes(archive.extractfile(member).read())
    moments = [moment for moment in measure(tmp_path) if not moment.has_shrunk]
    assert len(moments) > 30
    assert all(0.85 <= moment.calibrated <= 1.15 for moment in moments)
    assert sum(0.85 <= moment.without_counts <= 1.15 for moment in moments) > 0.9 * len(moments)
