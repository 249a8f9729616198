"""Drive the engine's core through seeded histories, or replay one and print it."""

import argparse
import re
import sys
import time
from collections import defaultdict

from simulation.telling import tell
from simulation.world import World


def main():
    parser = argparse.ArgumentParser("scripts/simulate", description=__doc__)
    parser.add_argument("--seed", type=int, help="replay this history, and print it")
    parser.add_argument("--histories", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    options = parser.parse_args()
    if options.seed is not None:
        world = World(options.seed)
        try:
            return world.play()
        finally:
            print(tell(world), flush=True)
    failures = defaultdict(list)
    for seed in range(options.first, options.first + options.histories):
        world = World(seed)
        try:
            world.play()
        except Exception as error:
            failures[re.sub(r"\S*\d\S*", "_", repr(error))].append((len(world.history), seed, str(error)))
    for found in failures.values():
        _, seed, text = min(found)
        print(f"{len(found)} failed, of which the shortest is --seed {seed}: {text}")
    count = sum(map(len, failures.values()))
    print(f"{options.histories:,} histories, {count:,} failed, {time.process_time():.0f} s of processor time")
    return 1 if failures else 0


sys.exit(main())
