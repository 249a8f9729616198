import os
import pty
import select
import subprocess

from harness.stacks import CREWLINE


def on_a_terminal(stack, arguments, answers, **variables):
    """Run a command on a pseudo-terminal, answering each prompt in turn."""
    ours, theirs = pty.openpty()
    screen, answered, answers = b"", 0, list(answers)
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        [CREWLINE, *map(str, arguments)], env=stack.variables(**variables), **streams
    ) as process:
        while process.poll() is None or select.select([ours], [], [], 0)[0]:
            if select.select([ours], [], [], 0.1)[0]:
                screen += os.read(ours, 65536)
            if answers and (at := screen.find(answers[0][0].encode(), answered)) >= 0:
                prompt, answer = answers.pop(0)
                answered = at + len(prompt.encode())
                os.write(ours, answer.encode() + b"\n")
    os.close(ours)
    os.close(theirs)
    return process.returncode, screen.decode()
