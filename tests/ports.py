"""Ports on loopback for the servers that tests start."""

import socket


def free_port() -> int:
    """Returns a port in TIME_WAIT: bindable, but not automatically assigned for a minute."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()):
            listener.accept()[0].close()
        return int(listener.getsockname()[1])
