"""Host names under a test's control: processes that see a hosts file of the test's own, by bubblewrap."""

import asyncio


class Names:
    def __init__(self, stack):
        self._stack = stack
        self._file = stack.folder / "hosts"
        self._file.touch()

    def point(self, name, *hosts):
        # In place, as the mount follows the file; and never empty, or the name would go on to a real server.
        with self._file.open("r+") as file:
            file.write("".join(f"{host} {name}\n" for host in hosts).ljust(500))

    def command(self, *arguments, **environment):
        sandbox = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/"]
        hosts = ["--ro-bind", self._file, "/etc/hosts"]
        return self._stack.command(*arguments, within=sandbox + hosts, stderr=None, **environment)


async def next_line(process):
    return await asyncio.to_thread(process.stdout.readline)
