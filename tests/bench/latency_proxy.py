"""Loopback TCP proxy that adds latency to simulate a wide-area network."""

import asyncio
import contextlib
import functools
import queue
import threading
import time
from collections.abc import Iterator

LOOPBACK = "127.0.0.1"


async def forward_stream(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay_s: float
) -> None:
    """Forwards data after `delay_s`. Reads are pipelined, so the delay does not limit bandwidth."""
    pending: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def write_pending() -> None:
        while True:
            deadline, data = await pending.get()
            await asyncio.sleep(deadline - time.monotonic())
            if not data or writer.is_closing():
                writer.close()
                return
            writer.write(data)

    writer_task = asyncio.create_task(write_pending())
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            pending.put_nowait((time.monotonic() + delay_s, data))
    pending.put_nowait((time.monotonic() + delay_s, b""))
    await writer_task


async def handle_connection(
    port: int, round_trip_s: float, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with contextlib.suppress(asyncio.CancelledError), contextlib.closing(writer):
        await asyncio.sleep(round_trip_s)  # the TCP handshake
        upstream_reader, upstream_writer = await asyncio.open_connection(LOOPBACK, port)
        await asyncio.gather(
            forward_stream(reader, upstream_writer, round_trip_s / 2),
            forward_stream(upstream_reader, writer, round_trip_s / 2),
        )


@contextlib.contextmanager
def start_proxy(port: int, round_trip_s: float) -> Iterator[int]:
    """Yields a loopback port that forwards to `port` with a round-trip time of `round_trip_s`."""
    port_queue: queue.Queue[int] = queue.Queue()
    stop_event = threading.Event()

    async def serve() -> None:
        handler = functools.partial(handle_connection, port, round_trip_s)
        with contextlib.closing(await asyncio.start_server(handler, LOOPBACK, 0)) as server:
            port_queue.put(server.sockets[0].getsockname()[1])
            await asyncio.to_thread(stop_event.wait)

    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    try:
        yield port_queue.get(timeout=10)
    finally:
        stop_event.set()
        thread.join()
