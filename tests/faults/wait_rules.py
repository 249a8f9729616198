"""The checker's rules for timers, signals, races, child workflows and limits."""

from collections import Counter, defaultdict

# An event's time is rounded to a microsecond.
_ROUNDING = 1e-5


def _time(event):
    return event.time.timestamp()


def _first(case, kind, step_id):
    return next((x for x in case.of_type(kind) if x.step_id == step_id), None)


def _no_timer_early(case):
    for step_id, seconds in case.script.sleeps.items():
        began, caller = _first(case, "skill_waiting", step_id), step_id.rpartition("/")[0]
        due = _time(began) + seconds - _ROUNDING if began else float("inf")
        if step_id in case.completions and _time(case.completions[step_id]) < due:
            yield f"{step_id} completed before its {seconds} s were over"
        followers = [x for x, node in case.script.steps.items() if step_id in node["needs"]]
        for effect in [*case.noted("end", caller), *(x for y in followers for x in case.noted("begin", y))]:
            if effect["time"] < due:
                yield f"{effect['step']} went ahead before the {seconds} s of {step_id} were over"


def _signals_once_in_order(case):
    if not (case.ended and case.observed.followed):
        return
    script = case.script
    accepted = Counter(name for name, _ in script.signals)
    accepted.update(
        race.name for x, race in script.races.items() if race.name and x in case.observed.accepted_at
    )
    if (received := Counter(x.data["name"] for x in case.of_type("signal_received"))) != accepted:
        yield f"it received {dict(received)}, and accepted {dict(accepted)}"
    results = {x.id: x.result for x in case.final.steps}
    if (read := [results.get(x) for x in script.listeners]) != [value for _, value in script.signals]:
        yield f"its steps read the signals as {read}"


def _races_end_one_way(case):
    if case.ended and case.observed.followed:
        for step_id, race in case.script.races.items():
            yield from (_signal_race if race.command == "signal" else _cancel_race)(case, step_id, race)


def _signal_race(case, step_id, race):
    """A signal that came in time wins. Otherwise the time-out does, and not before its time."""
    began, timeout = _first(case, "skill_waiting", step_id), _first(case, "skill_failed", step_id)
    if began is None or (timeout is None) != (step_id in case.completions):
        yield f"{step_id} did not end in exactly one way"
        return
    due = _time(began) + case.script.steps[step_id]["timeout"]
    arrivals = (_time(x) for x in case.of_type("signal_received") if x.data["name"] == race.name)
    arrived = min(arrivals, default=float("inf"))
    if timeout is None and arrived > due + _ROUNDING:
        yield f"{step_id} completed with no signal in time"
    if timeout and arrived < due - _ROUNDING:
        yield f"{step_id} timed out, though its signal came in time"
    if timeout and _time(timeout) < due - _ROUNDING:
        yield f"{step_id} timed out early"


def _cancel_race(case, step_id, _):
    """After a cancel is accepted only undos start. "Ends as scripted" checks the state that it ends in."""
    cancelled = case.observed.accepted_at.get(step_id, float("inf"))
    for event in case.of_type("skill_started"):
        if _time(event) > cancelled and not event.step_id.endswith(":undo"):
            yield f"{event.step_id} started after the cancel was accepted"
    if case.final.state == "COMPLETED" and "last" not in case.completions:
        yield "it completed without its last step"


def children_cut_short(request):
    """The ids of the children that were cancelled with a skill's lost attempt. The next attempt runs them anew."""
    latest, found = {}, set()
    for event in request.stored_history:
        if event.type == "skill_started" and "/" in event.step_id and "run_id" in event.data:
            latest[event.step_id] = event.data["run_id"]
        elif event.type == "skill_cancelled" and event.step_id in latest:
            found.add(latest[event.step_id])
    return found


def _no_child_outlives(case):
    if not case.ended:
        return
    children = case.observed.children
    cut_short = children_cut_short(case.observed)
    if not len(children) - len(cut_short) <= len(case.script.child_steps) <= len(children):
        yield f"it has {len(children)} children, for the steps {case.script.child_steps}"
    for child in children:
        if not (child.final and child.final.state.ended):
            yield f"the child {child.run_ids[0]} is still open"
        elif _time(child.stored_history[-1]) > _time(case.observed.stored_history[-1]):
            yield f"the child {child.run_ids[0]} ended after its parent"


def exceeded_limits(cases):
    """Yields each run that began while its key's places were all taken, with the runs that had them."""
    spans = defaultdict(list)
    for case in cases:
        if (limit := case.script.keys.get("limit")) and (started := case.of_type("skill_started")):
            ended = _time(case.events[-1]) if case.ended else float("inf")
            spans[limit["key"], limit["runs"]].append((_time(started[0]), ended, case.name))
    for (_, places), runs in spans.items():
        for began, _, name in runs:
            holders = [other for start, end, other in runs if other != name and start <= began < end]
            if len(holders) >= places:
                yield name, holders


RULES = {
    "no timer early": _no_timer_early,
    "signals once and in order": _signals_once_in_order,
    "races end one way": _races_end_one_way,
    "no child outlives its parent": _no_child_outlives,
}
