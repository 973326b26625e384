"""Models that fail at a known rate, for the verdict rule and the window search.

`python -m tests.support.simulation` prints the figures of docs/explanation/verdicts.md.
"""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

from failfirst.experiments.evidence import Rates
from failfirst.experiments.search import Search, TooLong
from failfirst.experiments.verdict import decide, next_round
from failfirst.store.results import Tally

DEFAULT = Rates(0.7, 0.95)
CHAT = range(1, 5001)


def coin(dice, pass_rate, count, error_rate=0.0):
    errors = sum(dice.random() < error_rate for _ in range(count)) if error_rate else 0
    passed = sum(dice.random() < pass_rate for _ in range(count - errors))
    return Tally(passed, count - errors - passed, errors)


@dataclass
class Verdicts:
    shares: Counter
    calls: float
    rounds: float


def verdicts(without, with_rule, runs=2000, rates=DEFAULT, errors=(0.0, 0.0), most=40):
    """Every trial that is drawn counts as a call, needed or not."""
    dice = random.Random(f"{without} {with_rule}")
    found, calls, rounds = Counter(), 0, 0
    for _ in range(runs):
        tested = control = Tally()
        while any(more := next_round(tested, control, rates, (most - tested.drawn, most - control.drawn))):
            tested += coin(dice, with_rule, more[0], errors[1])
            control += coin(dice, without, more[1], errors[0])
            rounds += 1
        found[decide(tested, control, rates)] += 1
        calls += tested.drawn + control.drawn
    return Verdicts(Counter({key: n / runs for key, n in found.items()}), calls / runs, rounds / runs)


async def search(failure_rate, seed=0, lengths=CHAT, start=71, limit=None, **options):
    """The finding, the search and its calls. `failure_rate` is a function of the length."""
    dice, calls = random.Random(seed), []

    async def draw(length, purpose, count):
        if limit and length > limit:
            raise TooLong
        calls.append(count)
        return coin(dice, 1 - failure_rate(length), count)

    searching = Search(lengths, start, draw, **options)
    return await searching.run(), searching, sum(calls)


async def planted(runs=2000):
    """The shares that reproduce and that are within 10% of the threshold, and the mean calls."""
    dice = random.Random("thresholds")
    reproduces = close = calls = 0
    for seed in range(runs):
        threshold = dice.randint(100, 4000)
        finding, _, used = await search(lambda n, at=threshold: 0.7 if n >= at else 0.03, seed)
        reproduces += (finding.length or 0) >= threshold
        close += threshold <= (finding.length or 0) <= 1.1 * threshold
        calls += used
    return reproduces / runs, close / runs, calls / runs


async def flat(rate, runs=2000):
    """The share of each ending."""
    endings = Counter([(await search(lambda _: rate, seed))[0].ending for seed in range(runs)])
    return Counter({ending: count / runs for ending, count in endings.items()})


if __name__ == "__main__":
    pairs = [(0, 1), (0.1, 0.97), (0.5, 0.97), (0.1, 0.7), (0.99, 0.99), (0.99, 0.2)]
    for pair in pairs + [(rate, rate) for rate in (0.5, 0.7, 0.8, 0.85, 0.9, 0.95)]:
        print(pair, verdicts(*pair, runs=20_000))
    print("planted threshold", asyncio.run(planted(10_000)))
    for rate in (0.03, 0.1, 0.15, 0.2, 0.25):
        print("flat", rate, asyncio.run(flat(rate)))
