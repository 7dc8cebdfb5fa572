"""Runs schemathesis on spec/openapi.json, against the real binary with its demo model."""

import subprocess
import sys
import tempfile

from servers import REPOSITORY, program

# Whether a request that fits its schema is taken also depends on what is stored, and attachments
# are taken fail-soft by design. So these two judge nothing here.
EXCLUDED_CHECKS = "positive_data_acceptance,negative_data_rejection"


def main(binary: str) -> int:
    with program([binary]) as port, tempfile.TemporaryDirectory() as folder:
        command = [
            "schemathesis",
            "run",
            str(REPOSITORY / "spec/openapi.json"),
            f"--url=http://127.0.0.1:{port}",
            "--checks=all",
            f"--exclude-checks={EXCLUDED_CHECKS}",
            "--max-examples=25",
            "--seed=1",
            *sys.argv[2:],
        ]
        return subprocess.run(command, cwd=folder, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
