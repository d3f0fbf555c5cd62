"""How well the preferences service learns and ranks, and how fast it takes and serves."""

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path

import uvloop

from tests.benchmarks.preferences import ranking, speed
from tests.benchmarks.preferences.learners import compare
from tests.benchmarks.preferences.people import World
from tests.support.servers import Postgres

WORLDS = [
    World("usual"),
    World("habits also fade", fading=1 / 3),
    World("noisy", stray=0.15, notices=0.5),
    World("50 tasks", tasks=50),
]


def learning(people):
    yield "| World | Inferred instructions right | Unwanted, against remembering | Corrections, against no learning | The same for remembering | Confidence less share right: all, and worst band | Questions a user |"  # noqa: E501
    yield "|---" * 7 + "|"
    for world in WORLDS:
        ours, every, none = compare(world, people, seed=7).values()
        bands = [band for band in ("all", *range(4)) if ours[band, "served"] >= 100]
        gaps = [(ours[band, "confidence"] - ours[band, "right"]) / ours[band, "served"] for band in bands]
        cells = [
            world.name,
            f"{ours['all', 'right'] / ours['all', 'served']:.1%}",
            f"{ours['unwanted'] / every['unwanted']:.1%}",
            *(f"{tally['corrections'] / none['corrections'] - 1:+.1%}" for tally in (ours, every)),
            f"{gaps[0]:+.2f}, {max(gaps, key=abs):+.2f}",
            f"{ours['questions'] / people:.2f}",
        ]
        yield f"| {' | '.join(cells)} |"


async def timing(users, rounds, postgres):
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(durable=True) if postgres else nullcontext() as server,
    ):
        async for line in speed.report(Path(folder), users, rounds, server and await server.create()):
            print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["learning", "ranking", "speed"])
    parser.add_argument("--people", type=int, default=300, help="simulated users in each world")
    parser.add_argument("--users", type=int, default=100_000, help="users stored while speed is measured")
    parser.add_argument("--rounds", type=int, default=3, help="of intake; with 0, only `context` is timed")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    if options.only in (None, "learning"):
        for line in learning(options.people):
            print(line, flush=True)
    if options.only in (None, "ranking"):
        print(*ranking.report(), sep="\n")
    if options.only in (None, "speed"):
        uvloop.run(timing(options.users, options.rounds, options.postgres))


if __name__ == "__main__":
    main()
