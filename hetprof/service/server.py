"""Listening, on loopback unless there is a token."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.profiler import Profiler


@contextmanager
def listening(host: str, port: int, token: str | None) -> Iterator[socket.socket]:
    """A socket on this address. It is opened before the run is loaded, so that a mistake shows at once."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError(
            "The service needs FastAPI and uvicorn. Install hetprof with its extra: pip install '.[serve]'"
        )
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if token is None and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(f"Other machines could reach {host}, so it needs a token. Set HETPROF_TOKEN to a secret.")
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}.") from None
    with listener:
        # Without this, a small answer may wait 40 ms for the client's acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener


def serve(profiler: Profiler, listener: socket.socket, token: str | None, max_body: int) -> None:
    """Until it is interrupted."""
    import uvicorn

    from hetprof.service.app import create_app

    config = uvicorn.Config(create_app(profiler, token, max_body), log_level="warning", access_log=False)
    host, port = listener.getsockname()[:2]
    host = f"[{host}]" if ":" in host else host
    logger.info(f"Serving {profiler.model} at http://{host}:{port}, which /openapi.json describes.")
    uvicorn.Server(config).run([listener])
