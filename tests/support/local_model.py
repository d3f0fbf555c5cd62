"""A small real chat model, served on loopback."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

import httpx


@contextmanager
def local_model(script):
    """Start the server with this script, and give its base URL once it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with tempfile.NamedTemporaryFile(prefix="local-model-", suffix=".log", delete=False) as log:
        server = subprocess.Popen(["bash", script, str(port)], stdout=log, stderr=log, start_new_session=True)
    try:
        while server.poll() is None:
            with suppress(httpx.TransportError):
                if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                    break
            time.sleep(0.5)
        assert server.poll() is None, f"the model server ended; see {log.name}"
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
