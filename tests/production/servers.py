"""Real servers on the loopback address, which last as long as a test needs them."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest


@contextmanager
def service(*arguments, **variables):
    """Yields its port."""
    command = [sys.executable, "-m", "hetprof", "serve", *map(str, arguments), "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | variables) as process:
        try:
            said = ""
            while not (address := re.search(r"http://127\.0\.0\.1:(\d+)", said)):
                said += (line := process.stderr.readline())
                assert line, said
            yield int(address[1])
        finally:
            process.terminate()


def ask(port, path, body=None, **headers):
    """The status, and the answer's JSON."""
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    content = json.dumps(body).encode() if isinstance(body, dict | list) else body
    connection.request("GET" if body is None else "POST", path, content, {"Content-Type": "application/json"} | headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


@contextmanager
def postgresql():
    """Yields its URI. It listens on a socket in a folder of its own."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("needs a PostgreSQL server: apt install postgresql, or conda install postgresql")
    programs = Path(found).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=hetprof", "--no-sync", "--encoding=UTF8", "--locale=C")
        run("pg_ctl", "start", "--wait", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses=''")
        try:
            yield f"postgresql:///postgres?host={folder}&user=hetprof"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
