"""Runs TensorZero's gateway before the scripted model, and prints its URL."""

import signal
import sys
from importlib import import_module
from pathlib import Path

CONFIG = """
[gateway]
disable_pseudonymous_usage_analytics = true
observability.enabled = false

[models.mock]
routing = ["scripted"]

[models.mock.providers.scripted]
type = "openai"
model_name = "{model}"
api_base = "{url}"
api_key_location = "none"
"""

config = Path("tensorzero.toml")
config.write_text(CONFIG.format(model=sys.argv[1], url=sys.argv[2]))
gateway = import_module("tensorzero")._start_http_gateway(
    config_file=str(config),
    clickhouse_url=None,
    postgres_url=None,
    valkey_url=None,
    async_setup=False,
)
print(gateway.base_url, flush=True)
signal.pause()
