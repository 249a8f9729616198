"""Decides what a recording is enough to say, and what it leaves open."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from crewline.findings import Finding, counted

from ._models import Function, Import, Line, Result, Wait
from ._recorder.order import RATE
from ._recording import Recording, Samples

# Fewer samples than these rank nothing: in the project as a whole, and in one row.
_MIN_SAMPLES, _MIN_ROW_SAMPLES = 20, 5
_MIN_IMPORT_SECONDS = 0.005
# A finding is a cost of at least this share of the run, and this long.
_NOTABLE_PERCENT, _NOTABLE_SECONDS = 10, 0.1


def report(recording: Recording, command: str, title: str, python: str) -> Result:
    samples = recording.samples
    lines, functions = _ranked(samples) if samples and samples.own >= _MIN_SAMPLES else ([], [])
    waits = [
        Wait(file=x.file, line=x.line, function=x.function, seconds=round(x.samples / RATE, 2))
        for x in (samples.waits if samples and _kept_up(samples, recording) else ())
    ]
    imports = [
        x.model_copy(update={"seconds": round(x.seconds, 3)})
        for x in (recording.imports.slowest if recording.imports else ())
        if x.seconds >= _MIN_IMPORT_SECONDS
    ]
    figures = [
        f"{recording.seconds:.2f} s",
        f"{recording.cpu_seconds:.2f} s of CPU",
        *([f"{recording.imports.seconds:.2f} s in imports"] if recording.imports else []),
        f"peak memory {recording.peak_memory_bytes / 2**20:,.0f} MiB",
    ]
    return Result.of(
        [*_findings(recording, lines, functions, waits, imports), *_contention(recording)],
        f"Profiled {title} ({', '.join(figures)})",
        command=command,
        python=python,
        exit_code=recording.exit_code,
        seconds=round(recording.seconds, 2),
        cpu_seconds=round(recording.cpu_seconds, 2),
        peak_memory_bytes=recording.peak_memory_bytes,
        import_seconds=round(recording.imports.seconds, 3) if recording.imports else None,
        samples=samples.total if samples else None,
        project_percent=_percent(samples.own, samples) if samples and samples.total >= _MIN_SAMPLES else None,
        lines=lines,
        functions=functions,
        waits=waits,
        imports=imports,
    )


def find_gaps(recording: Recording) -> Iterator[str]:
    if recording.exit_code is None:
        yield f"The command was stopped after {recording.seconds:.1f} s, so the profile covers only that time."
    if recording.imports is None:
        yield "Import time was not measured: Python started without its `site` module."
    if (samples := recording.samples) is None:
        yield f"Hot spots and waits were not measured, as the process could not be sampled: {recording.refusal}"
        return
    if samples.own < _MIN_SAMPLES:
        yield (
            f"CPU hot spots were not ranked: the project's code was running in {samples.own} of "
            f"{counted(samples.total, 'sample')}, and {_MIN_SAMPLES} are needed."
        )
    unseen = recording.cpu_seconds - samples.total / RATE
    if not _kept_up(samples, recording):
        yield (
            f"Waits were not measured, and hot spots may be missing: the sampler looked {samples.rounds:,} times "
            f"of the {recording.seconds * RATE:,.0f} planned. Many threads slow it, and `os.exec` ends it."
        )
    elif unseen > max(1, recording.cpu_seconds / 2):
        yield (
            f"About {unseen:.1f} s of the {recording.cpu_seconds:.1f} s of CPU is in no sample. The sampler sees "
            "neither native threads, nor programs other than Python, nor a subprocess's first moments."
        )


def _kept_up(samples: Samples, recording: Recording) -> bool:
    """Only then is a count of samples a time. Half a second is spared for a Python that is shutting down."""
    return samples.rounds >= 0.6 * RATE * (recording.seconds - 0.5)


def _percent(count: int, samples: Samples) -> float:
    return round(100 * count / samples.total, 1)


def _ranked(samples: Samples) -> tuple[list[Line], list[Function]]:
    lines = [
        Line(**x.model_dump(), percent=_percent(x.samples, samples))
        for x in samples.lines
        if x.samples >= _MIN_ROW_SAMPLES
    ]
    functions = [
        Function(
            file=x.file,
            function=x.function,
            samples=x.samples,
            percent=_percent(x.samples, samples),
            total_percent=_percent(x.within, samples),
        )
        for x in sorted(samples.functions, key=lambda x: (-x.samples, -x.within))
        if x.within >= _MIN_ROW_SAMPLES
    ]
    return lines, functions


def _findings(
    recording: Recording,
    lines: Sequence[Line],
    functions: Sequence[Function],
    waits: Sequence[Wait],
    imports: Sequence[Import],
) -> list[Finding]:
    """The costliest first. A cost is no fault, and measuring it tells nothing about a fix."""
    found: list[tuple[float, Finding]] = []

    def add(rule: str, seconds: float, file: str, line: int | None, message: str) -> None:
        # CPU has been weighed against the samples already.
        share = 0 if rule.startswith("hot-") else _NOTABLE_PERCENT / 100
        if seconds >= max(_NOTABLE_SECONDS, share * recording.seconds):
            finding = Finding(
                rule=f"optimizer/{rule}", severity="info", file=file, line=line, message=message
            )
            found.append((seconds, finding))

    run = f"in a run of {recording.seconds:.2f} s"
    for x in imports:
        add("slow-import", x.seconds, x.file, x.line, f"Importing {x.module} took {x.seconds:.2f} s {run}.")
    slow = {(finding.file, finding.line) for _, finding in found}
    for wait in waits:
        if (wait.file, wait.line) not in slow:
            message = (
                f"This line of {wait.function} waited about {wait.seconds:.1f} s, summed over threads, {run}. "
                "It slept, or waited for I/O, a process, a lock or the GIL."
            )
            add("wait", wait.seconds, wait.file, wait.line, message)
    hot = [line for line in lines if line.percent >= _NOTABLE_PERCENT]
    for line in hot:
        if (line.file, line.line) not in slow:
            callee = f", mostly in {line.calls}" if line.calls else ""
            message = f"This line of {line.function} took {line.percent:.0f}% of the CPU samples{callee}."
            add("hot-line", line.samples / RATE, line.file, line.line, message)
    named = {(line.file, line.function) for line in hot}
    for function in functions:
        if function.percent >= _NOTABLE_PERCENT and (function.file, function.function) not in named:
            own = (x.line for x in lines if (x.file, x.function) == (function.file, function.function))
            message = (
                f"{function.function} took {function.percent:.0f}% of the CPU samples, over several lines."
            )
            add("hot-function", function.samples / RATE, function.file, next(own, None), message)
    return [finding for _, finding in sorted(found, key=lambda pair: -pair[0])]


def _contention(recording: Recording) -> Iterator[Finding]:
    """A thread that is queued for a core is sampled as running, but gains no CPU time."""
    ready = recording.samples.total / RATE if recording.samples else 0
    if ready > 1.5 * recording.cpu_seconds + 0.5:
        yield Finding(
            rule="optimizer/busy-machine",
            severity="info",
            message=f"The command was ready to run for about {ready:.1f} s and got {recording.cpu_seconds:.1f} s "
            "of CPU. Its times and samples include that queueing, which gathers on lines that make system calls.",
            fix="Profile it again when the machine has a free core for each of its running threads.",
        )
