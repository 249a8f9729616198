"""`python -m crewline.sdk`: serves an agent where the `crewline` command is not installed."""

from __future__ import annotations

import argparse
import asyncio
import sys

from crewline.protocol.errors import CrewlineError
from crewline.sdk.hosting import serve_agent


def main() -> None:
    options = _parser().parse_args()
    try:
        asyncio.run(serve_agent(**vars(options), announce=lambda text: print(text, flush=True)))
    except CrewlineError as error:
        print(f"Error: {error.message}\n{error.suggested_fix}".rstrip(), file=sys.stderr)
        sys.exit(2)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m crewline.sdk",
        description="Serve one agent, until SIGTERM or Ctrl-C. Callers need the token in CREWLINE_AGENT_TOKEN.",
    )
    parser.add_argument("name", help="The agent's name.")
    parser.add_argument(
        "--module", default="", metavar="FILE.py:NAME", help="The agent, if crewline.toml lacks it."
    )
    parser.add_argument(
        "--listen",
        default="",
        metavar="HOST:PORT",
        help="By default its `address` in crewline.toml, or else a free loopback port.",
    )
    parser.add_argument(
        "--metrics-port",
        type=port,
        default=0,
        metavar="PORT",
        help="The Prometheus port. 0 picks a free one.",
    )
    parser.add_argument(
        "--health-port", type=port, metavar="PORT", help="A plaintext port that serves only health checks."
    )
    return parser


def port(text: str) -> int:
    """argparse shows this function's name in its message for a bad value."""
    if not 0 <= int(text) <= 65535:
        raise ValueError(text)
    return int(text)


if __name__ == "__main__":
    main()
