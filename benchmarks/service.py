"""The service's latency for one user, and its rate under a bounded load.

python -m benchmarks.service [--events 20] [--clients 4]
"""

import argparse
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import hetprof
from hetprof.messages import quiet

_REQUESTS = 500


def latencies(port: int, bodies: list[bytes]) -> list[float]:
    """In milliseconds, of one request after another on one connection."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    measured = []
    for body in bodies:
        start = time.perf_counter()
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        answer = connection.getresponse()
        text = answer.read()
        measured.append(1_000 * (time.perf_counter() - start))
        if answer.status != 200:
            sys.exit(text.decode())
    return measured


def measure(port: int, bodies: list[bytes], clients: int) -> None:
    latencies(port, bodies[:20])
    for count in (1, clients):
        start = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            shares = pool.map(latencies, [port] * count, [bodies[client::count] for client in range(count)])
            median, slow = np.percentile(np.concatenate(list(shares)), [50, 99])
        rate = len(bodies) / (time.perf_counter() - start)
        print(f"{count} at a time: median {median:.1f} ms, 99th percentile {slow:.1f} ms, {rate:.0f} requests a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", type=int, default=20, help="of each user")
    parser.add_argument("--clients", type=int, default=4)
    options = parser.parse_args()
    tables = hetprof.datasets.example()
    histories = tables["events"].groupby("user_id").tail(options.events).groupby("user_id")
    rows = [json.loads(own.to_json(orient="records", date_format="iso")) for _, own in histories]
    bodies = [json.dumps({"events": events}).encode() for events in rows[:_REQUESTS]]
    with tempfile.TemporaryDirectory() as folder, quiet():
        hetprof.Profiler(test_size=0.125).fit(hetprof.prepare(**tables)).save(Path(folder) / "run")
        command = [sys.executable, "-m", "hetprof", "serve", f"{folder}/run", "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                port = next(int(found[1]) for line in server.stderr if (found := re.search(r":(\d+),", line)))
                measure(port, bodies, options.clients)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
