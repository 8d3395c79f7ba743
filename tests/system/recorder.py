"""A relay between a test's proxy and one of its agents that records the decrypted responses."""

import contextlib
import http.client
import io
import select
import socket
import ssl
import threading


class NonClosingBuffer(io.BytesIO):
    def close(self):
        pass

    def makefile(self, _mode):
        return self


class Recorder:
    def __init__(self, deployment, site):
        self.deployment, self.site = deployment, site
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        stem = deployment.root / site / "site"
        self.tls.load_cert_chain(f"{stem}.crt", f"{stem}.key")
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://127.0.0.1:{self.listener.getsockname()[1]}/"
        self.streams = []
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection = self.listener.accept()[0]
                threading.Thread(target=self.relay, args=[connection], daemon=True).start()

    def relay(self, connection):
        received = bytearray()
        self.streams.append(received)
        with (
            contextlib.suppress(OSError),
            self.tls.wrap_socket(connection, server_side=True) as proxy,
            self.deployment.tls().wrap_socket(self.deployment.connect(self.site)) as agent,
        ):
            while True:
                for source in select.select([proxy, agent], [], [])[0]:
                    # A readable socket may contain only a TLS session ticket and no application
                    # data.
                    source.setblocking(False)
                    try:
                        data = source.recv(1 << 16)
                    except ssl.SSLWantReadError:
                        continue
                    finally:
                        source.setblocking(True)
                    if not data:
                        return
                    if source is agent:
                        received += data
                    (proxy if source is agent else agent).sendall(data)

    def responses(self):
        """Yields (xml, attachment) for each complete response. The attachment may be empty."""
        for received in self.streams:
            stream = NonClosingBuffer(bytes(received))
            with contextlib.suppress(http.client.HTTPException):
                while True:
                    response = http.client.HTTPResponse(stream)
                    response.begin()
                    body, boundary = response.read(), response.headers.get_boundary()
                    if boundary is None:
                        yield body, b""
                        continue
                    parts = body.split(b"\r\n--" + boundary.encode())
                    contents = [part.partition(b"\r\n\r\n")[2] for part in parts]
                    yield contents[-3], contents[-2]
