"""The real binary, which can be killed and started again on the same port and data."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

BINARY = Path(os.environ.get("TEST_BINARY", "target/debug/turnwire")).resolve()


class Server:
    def __init__(
        self,
        flags: Sequence[str],
        files: Mapping[str, str],
        environment: Mapping[str, str],
        address: str = "127.0.0.1:0",
    ) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        for name, content in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(content)
        self._flags = flags
        self._environment = {"RUST_LOG": "error", "TURNWIRE_LEASE_SECS": "1", **environment}
        self.url = f"http://{address}"
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen(
            [BINARY, "--listen", self.url.removeprefix("http://"), *self._flags],
            cwd=self.folder,
            env=self._environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        address = re.search(r"http://127\.0\.0\.1:\d+", self.next_line())
        assert address, "the server did not start"
        self.url = address[0]

    def next_line(self) -> str:
        assert self._process.stdout
        return str(self._process.stdout.readline())

    def token(self, *flags: str) -> str:
        command: list[str | Path] = [BINARY, "token", *flags]
        return subprocess.check_output(command, env=self._environment, text=True).strip()

    def kill(self) -> None:
        with self._process:
            self._process.kill()

    def close(self) -> None:
        self.kill()
        self._folder.cleanup()
