"""A test's samples as a file beside it, to be committed and replayed with --offline."""

from pathlib import Path

import msgspec

from failfirst.errors import InputError, RunStopped
from failfirst.files import read_json, shown, write_atomic
from failfirst.store.database import Sample, Slot

FORMAT = "failfirst.samples/1"


class _Row(msgspec.Struct):
    key: str
    stream: str
    number: int
    drawn: float
    sample: dict[str, object]


class _File(msgspec.Struct):
    format: str
    samples: list[_Row]


def samples_path(test: Path) -> Path:
    return test.with_suffix(".samples.json")


def read_samples(path: Path) -> dict[Slot, Sample]:
    if not path.exists():
        return {}
    raw = read_json(path)
    if not isinstance(raw, dict) or raw.get("format") != FORMAT:
        raise InputError(f"{shown(path)}: its format is not {FORMAT}; a newer failfirst may read it")
    try:
        rows = msgspec.convert(raw, _File).samples
    except msgspec.ValidationError as error:
        raise InputError(f"{shown(path)}: {error}; export the samples again") from None
    return {Slot(r.key, r.stream, r.number): Sample(r.drawn, msgspec.json.encode(r.sample)) for r in rows}


def write_samples(path: Path, samples: dict[Slot, Sample]) -> None:
    """Keeps the file's draws of other requests, so that `run` and `expand` can both export to it."""
    renewed = {slot[:2] for slot in samples}
    kept = {slot: sample for slot, sample in read_samples(path).items() if slot[:2] not in renewed}
    lines = [
        msgspec.json.encode(_Row(*slot, round(sample.drawn), msgspec.json.decode(sample.body)))
        for slot, sample in sorted((kept | samples).items())
    ]
    try:
        write_atomic(path, b'{"format": "%s", "samples": [\n%s\n]}\n' % (FORMAT.encode(), b",\n".join(lines)))
    except InputError as error:  # the verdicts that were reached are still shown
        raise RunStopped(str(error)) from None
