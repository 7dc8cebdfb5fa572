"""Checks the built server against the protocol's schemas, its scenarios and its Python client."""

import argparse
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from chat_uis import ag_ui, ai_sdk
from example_tools import http_tool, python_client, rust_tool
from published_client import published_client
from scenarios import replay
from schemas import Schemas
from tour import every_event_was_seen, tools_that_run_elsewhere, tour


def checks(build: Path, schemas: Schemas) -> dict[str, Callable[[], None]]:
    scenarios = []
    if schemas.upstream:
        scenarios = sorted(schemas.upstream.glob("conformance/scenarios/*.json"))
        assert scenarios, f"{schemas.upstream} holds no scenarios"
    return {
        **{f"scenario {path.stem}": partial(replay, path, build, schemas) for path in scenarios},
        "frames of a plain socket": partial(tour, build, schemas, plain=True),
        "frames of a turnwire.v1 socket": partial(tour, build, schemas, plain=False),
        "frames of client and deferred tools": partial(tools_that_run_elsewhere, build, schemas),
        "every event was seen": partial(every_event_was_seen, schemas),
        "the published Python client": partial(published_client, build),
        "chunks and messages of the AI SDK": partial(ai_sdk, build),
        "events and messages of AG-UI": partial(ag_ui, build),
        "the example tool in Rust": partial(rust_tool, build, schemas),
        "the example HTTP tool": partial(http_tool, build, schemas),
        "the example client": partial(python_client, build),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="target/debug", help="cargo's output folder")
    parser.add_argument("--upstream-spec", type=Path, help="smooth-operator's spec folder")
    arguments = parser.parse_args()
    upstream = arguments.upstream_spec
    if not (upstream and upstream.is_dir()):
        print("SKIPPED smooth-operator's scenarios and schemas: no folder at --upstream-spec")
        upstream = None

    schemas = Schemas(upstream)
    passed = failed = 0
    for name, check in checks(arguments.build.resolve(), schemas).items():
        try:
            check()
        except Exception:
            failed += 1
            print(f"FAILED {name}\n{traceback.format_exc()}", flush=True)
        else:
            passed += 1
            print(f"ok     {name}", flush=True)
    print(f"{passed} passed, {failed} failed; {schemas.frames} frames checked")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
