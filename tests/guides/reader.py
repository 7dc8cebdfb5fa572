"""Follows a page as its reader would: in an empty folder, with one shell and the real binary.

- A block that begins with its file's name is saved.
- An `sh` block is run, and must succeed. An `sh not-run` block is left out.
- A `json output` or `text output` block must fit what the commands before it printed.

The ports that the page names are replaced by free ones.
"""

import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from outputs import json_fits, text_fits
from pages import ROOT, blocks

BINARY = Path(os.environ.get("TEST_BINARY", ROOT / "target/debug/turnwire")).resolve()
PATIENCE_SECS = 120
TURNWIRE_PORT, APP_PORT = 8787, 8000
PORTS = re.compile(r"(?<=:)(8787|8000|9000)\b")
BACKGROUND_COMMAND = re.compile(r"^(\w+).* &$", re.MULTILINE)
# A person waits for a server's start-up message before they type the next command.
SHELL_SETUP = """
set -eo pipefail
await_port() { until (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do kill -0 $!; sleep 0.05; done; }
"""


class Reader(ExitStack):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._transcripts = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._ports: dict[int, int] = {}
        self.markdown = (ROOT / page).read_text()
        self.blocks = blocks(PORTS.sub(lambda port: str(self.port(int(port[0]))), self.markdown))
        for block in self.blocks:
            if block.file_name:
                (self.folder / block.file_name).write_text(block.text)
        self._shell = self._start_shell()
        self.run(SHELL_SETUP)

    def port(self, named: int) -> int:
        """Stays bound, so that no other test is given it. A server may still listen on it."""
        if named not in self._ports:
            holder = self.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            self._ports[named] = holder.getsockname()[1]
        return self._ports[named]

    def follow(self) -> int:
        """Runs the page's commands, and gives the number of outputs that it checked."""
        printed, checked = "", 0
        for block in self.blocks:
            if block.info == "sh":
                printed = self.run(block.text)
            elif block.info.endswith(" output"):
                if block.info.startswith("json"):
                    fits = json_fits(json.loads(block.text), json.loads(printed))
                else:
                    fits = text_fits(block.text, printed)
                assert fits, f"The page shows:\n{block.text}\nThe commands printed:\n{printed}"
                checked += 1
        return checked

    def run(self, commands: str) -> str:
        """Gives what the commands printed."""
        step = Path(tempfile.mkdtemp(dir=self._transcripts))
        (step / "sh").write_text(BACKGROUND_COMMAND.sub(self._awaited, commands))
        assert self._shell.stdin and self._shell.stdout
        line = f"source {step}/sh </dev/null >{step}/out 2>>{self._transcripts}/log; echo done\n"
        self._shell.stdin.write(line.encode())
        has_ended = select.select([self._shell.stdout], [], [], PATIENCE_SECS)[0]
        is_done = has_ended and self._shell.stdout.readline() == b"done\n"
        assert is_done, f"These failed:\n{commands}\n{(self._transcripts / 'log').read_text()}"
        return (step / "out").read_text()

    def _awaited(self, command: re.Match[str]) -> str:
        port = self.port(TURNWIRE_PORT if command[1] == "turnwire" else APP_PORT)
        return f"{command[0].removesuffix('&')}>&2 & await_port {port}"

    def _start_shell(self) -> subprocess.Popen[bytes]:
        path = [BINARY.parent, Path(sys.executable).parent, os.environ["PATH"]]
        address = f"127.0.0.1:{self.port(TURNWIRE_PORT)}"
        shell = subprocess.Popen(
            ["bash"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self.folder,
            env={
                "PATH": os.pathsep.join(map(str, path)),
                "HOME": str(self.folder),
                "TURNWIRE_LISTEN": address,
                "TURNWIRE_URL": f"ws://{address}/ws",
                "UVICORN_PORT": str(self.port(APP_PORT)),
            },
            start_new_session=True,
        )
        self.enter_context(shell)
        self.callback(kill_group, shell.pid)
        return shell


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
