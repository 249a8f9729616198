"""The `crewline` command.

Most of a quick command's time goes to imports. So only the module of the command that is run is loaded, and no
module here imports gRPC, pydantic or rich until a command runs.
"""

import gc

__all__ = ["main"]


def main() -> None:
    # Looking for garbage among new modules, and again at the exit, would take a fifth of a quick command.
    gc.set_threshold(200_000)
    from crewline.cli._app import run

    try:
        run()
    finally:
        gc.freeze()
