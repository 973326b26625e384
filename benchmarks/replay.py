"""Replayed calls: their cost beside the peers', how full the pool stays, and how cost grows."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.job import CONCURRENCY, MESSAGES, TURN, write_project
from benchmarks.measure import Bench, Cost, Row, median, megabytes, need, ratio, share
from benchmarks.peers.install import SCANNERS
from benchmarks.peers.jobs import run_job, start_up
from benchmarks.server import stand_in

RUN = ("failfirst", "run", "--json", "--concurrency", CONCURRENCY)
_PARTS = {"pydantic-evals": 10, "promptfoo": 50, "Inspect": 50}
# True pass rates without the rule and with it: clear, noisy, weak, vacuous and harmful rules.
ODDS = ("0 1", "0.1 0.97", "0.5 0.97", "0.1 0.7", "0.99 0.99", "0.99 0.2")


def calls(bench: Bench) -> Iterator[Row]:
    count = bench.size(1000)
    work = f"{count:,} calls"
    with stand_in() as server:

        def job(tool: str) -> Cost:
            write_project(folder := bench.folder(f"calls-{tool}"), server.url, [TURN])
            if tool == "failfirst":
                cost = bench.run(folder, *RUN, "--no-control", "--trials", count)
                need(cost.json["tests"][0]["with_rule"]["passed"] == count, "every trial passes")
            else:
                cost = run_job(bench, tool, folder, server.url, count)
            served = server.served()
            need(served.calls == count and served.smallest > 390_000, f"{tool} sends it all, not {served}")
            return cost

        rounds = [(job("failfirst"), job("bare")) for _ in range(5)]
        ours, bare = (median(list(costs)) for costs in zip(*rounds, strict=True))

        def beside(theirs: Cost) -> str:
            return f"{ours.cpu / count * 1000:.2f} ms against {theirs.cpu / count * 1000:.2f}"

        yield ratio(f"{work}, CPU a call: against bare aiohttp", beside(bare), ours.cpu / bare.cpu, 4)
        memory = [f"{ours.memory:.0f} MiB"]
        for peer in _callers(bench):
            cost = job(peer)
            memory.append(f"{peer} {cost.memory:,.0f}")
            yield share(f"{work}, CPU a call: against {peer}", beside(cost), ours.cpu, cost.cpu, _PARTS[peer])
    yield Row(f"{work}: peak memory", "; ".join(memory), "100 MiB", ours.memory <= 100)
    folder = bench.scratch / "work" / "calls-failfirst"
    stored = megabytes(folder / ".failfirst")
    again = bench.run(folder, *RUN, "--no-control", "--trials", count, "--offline")
    need(again.json["reused"] == count, "every sample was stored")
    yield Row(f"{work}: stored", f"{stored:.2f} MB", "5 MB", stored <= 5)


def start(bench: Bench) -> Iterator[Row]:
    commands = [start_up(bench, peer) for peer in _callers(bench)]
    ours, *theirs = bench.compare(bench.folder("start"), ["failfirst", "--help"], *commands, repeats=3)
    if not theirs:
        yield Row("`--help`, CPU", f"{ours.cpu:.2f} s")
        return
    others = ", ".join(f"{peer} {cost.cpu:.2f}" for peer, cost in zip(_callers(bench), theirs, strict=True))
    fastest = min(cost.cpu for cost in theirs)
    yield share("`--help`, CPU: against the fastest", f"{ours.cpu:.2f} s; {others}", ours.cpu, fastest, 5)


def pool(bench: Bench) -> Iterator[Row]:
    tests, folder = bench.size(200), bench.folder("pool")
    with stand_in(latency=1) as server:
        write_project(folder, server.url, [f"{TURN} (task {n}, odds {ODDS[n % 6]})" for n in range(tests)])
        cost = bench.run(folder, *RUN, codes=(0, 1))
        made = server.served().calls
    need(cost.json["model_calls"] == made and len(cost.json["tests"]) == tests, "every test is run")
    figures = f"{cost.wall:.1f} s against {made / CONCURRENCY:.1f} for {made:,} calls"
    yield ratio(
        f"{tests} tests at 1 s latency: against a full pool", figures, cost.wall * CONCURRENCY / made, 1.3
    )


def verdict(bench: Bench) -> Iterator[Row]:
    for expected, odds, most in (("proven", "0 1", 14), ("vacuous", "1 1", 28)):
        with stand_in(latency=1) as server:
            write_project(folder := bench.folder("verdict"), server.url, [f"{TURN} (task 1, odds {odds})"])
            cost = bench.run(folder, "failfirst", "run", "--json", codes=(0, 1))
            made = server.served().calls
        need(cost.json["tests"][0]["verdict"] == expected, f"the verdict is {expected}")
        work, figures = f"One `{expected}` test at 1 s latency", f"{cost.wall:.1f} s, {made} calls"
        yield Row(work, figures, f"5 s, {most} calls", cost.wall <= 5 and made <= most)


def growth(bench: Bench) -> Iterator[Row]:
    with stand_in() as server:

        def project(tests: int = 1, messages: int = MESSAGES) -> Path:
            turns = [f"{TURN} It is number {number}." for number in range(tests)]
            write_project(folder := bench.folder("growth"), server.url, turns, messages)
            return folder

        def of_tests(size: int) -> Cost:
            return bench.run(project(tests=size), *RUN)

        def of_history(size: int) -> Cost:
            return bench.run(project(messages=size), *RUN)

        def of_samples(size: int) -> Cost:
            command = (*RUN, "--no-control", "--trials", size)
            bench.run(folder := project(messages=7), *command)
            cost = bench.run(folder, *command)
            need(cost.json["reused"] >= size, "the stored samples are reused")
            return cost

        for what, measure, size in (
            ("tests", of_tests, bench.size(50)),
            ("messages of history", of_history, max(MESSAGES, bench.size(2710))),
            ("stored samples, reused", of_samples, bench.size(3000)),
        ):
            small, large = measure(size), measure(10 * size)
            time, memory = large.cpu / small.cpu, large.memory / small.memory
            figures = (
                f"CPU {large.cpu:.1f} s against {small.cpu:.1f}: {time:.1f}x; "
                f"{large.memory:.0f} MiB against {small.memory:.0f}: {memory:.1f}x"
            )
            yield Row(f"{10 * size:,} against {size:,} {what}", figures, "10x", max(time, memory) <= 10)


def _callers(bench: Bench) -> list[str]:
    return [peer for peer in bench.peers if peer not in SCANNERS]
