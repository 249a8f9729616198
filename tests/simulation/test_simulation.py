"""The core keeps every rule in seeded histories, and the simulation can tell when it does not."""

import os
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from crewline.orchestrator.core import effects, inputs, waits
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase
from simulation.invariants import Broken
from simulation.planted import FAULTS
from simulation.telling import tell
from simulation.world import World

QUICK = range(300)
WIDE = [range(first, first + 1000) for first in range(QUICK.stop, QUICK.stop + 10_000, 1000)]


def play(seed):
    world = World(seed)
    try:
        world.play()
    except Exception as error:
        error.add_note(f"Replay it with: scripts/simulate --seed {seed}")
        raise
    return world


def test_a_few_histories_keep_the_rules_and_reach_every_kind_of_step_phase_wait_input_and_effect(monkeypatch):
    reached, move = set(), RunState.move

    def note_and_move(run, step, phase, wait=None, /, **fields):
        reached.update([step.kind, phase, type(wait)])
        move(run, step, phase, wait, **fields)

    monkeypatch.setattr(RunState, "move", note_and_move)
    for seed in QUICK:
        reached.update(type(happening) for *_, happening in play(seed).history)

    from_attempts = {*inputs.FromAttempt.__subclasses__(), *inputs.Request.__subclasses__()}
    all_inputs = {*get_args(inputs.Input), *from_attempts} - {inputs.FromAttempt, inputs.Request}
    all_waits = get_args(get_args(waits.Wait)[0])
    assert {*Kind, *Phase, *all_waits, *all_inputs, *get_args(effects.Effect)} - reached == set()


@pytest.mark.wide
@pytest.mark.parametrize("seeds", WIDE, ids=str)
def test_many_histories_keep_the_rules(seeds):
    for seed in seeds:
        play(seed)


def broken_rule(seed):
    try:
        World(seed).play()
    except Broken as error:
        return error.rule
    except Exception:
        return "a fault can also make the core raise"
    return None


@pytest.mark.wide
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught_by_its_rule_and_its_seed_replays_it(name, monkeypatch):
    fault = FAULTS[name]
    fault.plant(monkeypatch)

    seed = next((seed for seed in range(WIDE[-1].stop) if broken_rule(seed) == fault.rule), None)

    assert seed is not None
    assert broken_rule(seed) == fault.rule


@pytest.mark.wide
def test_a_seed_gives_the_same_history_in_any_process():
    program = """
from simulation.telling import tell
from simulation.world import World

for world in map(World, range(40)):
    world.play()
    print(tell(world))
"""
    first, second = (python("-c", program, PYTHONHASHSEED=value) for value in "12")

    assert "skill_completed" in first
    assert first.splitlines() == second.splitlines()


def test_the_command_prints_the_history_of_a_seed():
    assert python("-m", "simulation", "--seed", "7") == tell(play(7)) + "\n"


def python(*arguments, **variables):
    environment = os.environ | variables | {"PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.check_output([sys.executable, "-P", *arguments], env=environment, text=True)
