"""`crewline up`, `down`, `status` and `serve`."""

from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli._command import AsJson, Exit, command, group, orchestrator_command
from crewline.cli.output.terminal import columns, note, print_json, say
from crewline.cli.platform import tokens

if TYPE_CHECKING:
    from crewline.config.settings import Settings
    from crewline.local import StackInfo

app = group()
app.add_typer(tokens.app, name="token")
serve = group("Run one service in the foreground, as a deployment does.")

_Listen = Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to listen. Port 0 picks a free one.")]
_MetricsPort = Annotated[int, typer.Option(min=0, max=65535, help="The Prometheus port. 0 picks a free one.")]
_HealthPort = Annotated[
    int | None,
    typer.Option(min=1, max=65535, help="A plaintext port that serves only gRPC health checks, for probes."),
]


@app.command()
@orchestrator_command
async def up(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The gRPC port. 0 picks a free one.")] = 0,
    metrics_port: _MetricsPort = 0,
) -> None:
    """Keep the local stack in the foreground, until Ctrl-C."""
    await _run_stack(_settings().for_local_stack(), f"127.0.0.1:{port}", metrics_port)


@app.command()
@command
async def down(as_json: AsJson = False) -> None:
    """Stop the local stack and its gateway. Open runs go on at its next start."""
    from crewline.gateway.process.control import stop_gateway
    from crewline.local import stop_stack

    settings = _settings()
    if settings.address:
        note(f"This stops only the local stack, whatever CREWLINE_ADDRESS names ({settings.address}).")
    # The gateway goes first, or a browser's open tab would have it start the stack again.
    stopped = any([await stop_gateway(settings), await stop_stack(settings)])
    print_json({"stopped": stopped}) if as_json else say("Stopped." if stopped else "No stack is running.")


@app.command()
@command
async def status(as_json: AsJson = False) -> Exit:
    """Report on the running stack and gateway, without starting either. Exits 4 if there is no stack."""
    from crewline import local
    from crewline.client import Client, State
    from crewline.gateway.process import discovery

    settings = _settings()
    info = None if settings.address else local.find_stack(settings.home)
    facts: dict[str, object] = {
        "running": bool(info or settings.address),
        "address": info.address if info else settings.address,
        "pid": info.pid if info else None,
        "metrics_url": info.metrics_url if info else None,
        "home": settings.home,
    }
    if settings.project != settings.home:
        facts["project"] = settings.project
    if info:
        facts["out_of_date"] = local.is_stale(info, settings)
    elif settings.address:
        async with Client() as client:
            await anext(client.runs(states=[State.RUNNING]), None)
    running = discovery.find_gateway(settings.home)
    facts |= {"gateway_url": running and running.url, "gateway_pid": running and running.pid}
    if running:
        facts["gateway_out_of_date"] = discovery.is_stale(running, settings)
    if as_json:
        print_json(facts)
    else:
        shown = {key: {True: "yes", False: "no"}[x] if isinstance(x, bool) else x for key, x in facts.items()}
        say(columns([(key.replace("_", " "), str(x)) for key, x in shown.items() if x is not None]))
    return Exit.DONE if facts["running"] else Exit.UNREACHABLE


@serve.command()
@orchestrator_command
async def orchestrator(
    listen: _Listen = "127.0.0.1:7420", metrics_port: _MetricsPort = 0, health_port: _HealthPort = None
) -> None:
    """Serve the orchestrator. It calls the agents that have an `address`, and starts the others."""
    from crewline.server import answer_probes

    settings = _settings()
    with answer_probes(listen, settings.health_port if health_port is None else health_port):
        await _run_stack(settings, listen, metrics_port)


@serve.command()
@command
async def agent(
    name: str,
    module: Annotated[
        str,
        typer.Option(
            metavar="FILE.py:NAME", help="The agent, if crewline.toml lacks it. FILE is relative to here."
        ),
    ] = "",
    listen: _Listen = "",
    metrics_port: _MetricsPort = 0,
    health_port: _HealthPort = None,
) -> None:
    """Serve one agent: at its `address` in crewline.toml if it has one, and otherwise on a free loopback port."""
    from crewline.config.configuration import find_agent
    from crewline.sdk.hosting import serve_agent

    settings = _settings()
    if not module and ((entry := find_agent(name, settings.project)).command or entry.has_own_python):
        from crewline.orchestrator.launcher.foreground import become_agent

        await become_agent(name, entry, settings, listen, metrics_port, health_port, announce=say)
    await serve_agent(name, module, listen, metrics_port, health_port, announce=say)


@serve.command()
@orchestrator_command
async def gateway(
    listen: _Listen = "127.0.0.1:7422", metrics_port: _MetricsPort = 0, health_port: _HealthPort = None
) -> None:
    """Serve the web console, the HTTP API and webhooks, for CREWLINE_ADDRESS or else the local stack."""
    from crewline.gateway.server import run_gateway
    from crewline.local import never_replace_stack
    from crewline.server import answer_probes, observe_process, stop_signal

    settings, stop = _settings(), stop_signal()
    observe_process("gateway")
    never_replace_stack({})
    with answer_probes(listen, settings.health_port if health_port is None else health_port):
        async with run_gateway(settings, listen, metrics_port) as serving:
            say(f"The gateway is listening on {serving.url}, with metrics at {serving.metrics_url}")
            await stop.wait()


async def _run_stack(settings: "Settings", listen: str, metrics_port: int) -> None:
    from crewline.local import take_over
    from crewline.orchestrator.main import run_stack

    def on_ready(info: "StackInfo") -> None:
        say(f"The orchestrator is listening on {info.address}, with metrics at {info.metrics_url}")

    await run_stack(settings, listen, metrics_port, on_ready, start_lock=take_over(settings))


def _settings() -> "Settings":
    from crewline.config.settings import Settings

    return Settings.load()
