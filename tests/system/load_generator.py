"""Simulates concurrent clients, each with its own connection, that verify every response."""

import asyncio
import base64
import collections
import functools
import itertools
import random
import re
import socket
import time
from urllib.parse import urlsplit

from lxml import etree

from daemons import build_operation
from stream_helpers import count_by_brute_force

TIMEOUT_S = 60
REFRESH = "<options><refresh>true</refresh></options>"
SCRIPT = 'print(#fedmine.itemsets{dataset = "shop", min_count = 100}.itemsets)'


def build_elements(**values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


def find_text(reply, name):
    return reply.findtext(f".//{{*}}{name}")


def parse_itemsets(reply):
    return {
        " ".join(sorted(item.text for item in entry.iterfind("{*}item"))): int(
            find_text(entry, "count")
        )
        for entry in reply.iterfind(".//{*}itemset")
    }


class PersistentConnection:
    """A persistent HTTP connection that does not reconnect if the proxy closes it."""

    def __init__(self, load_generator):
        self.load_generator = load_generator

    async def __aenter__(self):
        tcp_socket = socket.socket()
        # Both options keep the kernel's buffers small, so that a slow reader blocks the proxy's
        # writes.
        tcp_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1024)
        tcp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        tcp_socket.setblocking(False)
        await asyncio.get_running_loop().sock_connect(tcp_socket, self.load_generator.address)
        self.reader, self.writer = await asyncio.open_connection(sock=tcp_socket, limit=4096)
        return self

    async def __aexit__(self, *_):
        self.writer.close()

    def build_request(self, name, content):
        body = build_operation(name, content).encode()
        return self.load_generator.head + f"Content-Length: {len(body)}\r\n\r\n".encode() + body

    async def read_body(self, head):
        if length := re.search(rb"(?i)content-length: (\d+)", head):
            return await self.reader.readexactly(int(length[1]))
        chunks = []
        while size := int((await self.reader.readline()).strip(), 16):
            chunks.append((await self.reader.readexactly(size + 2))[:-2])
        await self.reader.readline()
        return b"".join(chunks)

    async def call(self, name, content="", sending_s=0, stalling_s=0):
        async with asyncio.timeout(TIMEOUT_S):
            request = self.build_request(name, content)
            step = len(request) // 4 if sending_s else len(request)
            for start in range(0, len(request), step):
                await asyncio.sleep(sending_s / 4 if start else 0)
                self.writer.write(request[start : start + step])
            head = await self.reader.readuntil(b"\r\n\r\n")
            await asyncio.sleep(stalling_s)
            body = await self.read_body(head)
        assert head.startswith(b"HTTP/1.1 200"), body
        self.load_generator.calls[name] += 1
        return etree.fromstring(body)


class LoadGenerator:
    """Client scenarios. Each coroutine is one iteration, which a client repeats after a pause."""

    def __init__(self, deployment, baskets):
        url = urlsplit(deployment.url)
        self.address = url.hostname, url.port
        credentials = base64.b64encode(":".join(deployment.credentials).encode()).decode()
        self.head = (
            f"POST / HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Type: text/xml\r\n"
            f"Authorization: Basic {credentials}\r\n"
        ).encode()
        self.counts = {items: n for items, n in count_by_brute_force(baskets).items() if n > 1}
        self.random = random.Random(1)
        self.serial = itertools.count()
        self.calls = collections.Counter()
        self.latencies_s = []
        self.sent = self.acknowledged = 0

    @functools.cache
    def get_frequent_itemsets(self, min_count):
        return {items: count for items, count in self.counts.items() if count >= min_count}

    async def mine(self, connection, min_count, options="", **delays):
        content = build_elements(dataset="shop", minCount=min_count) + options
        assert parse_itemsets(
            await connection.call("MineItemsets", content, **delays)
        ) == self.get_frequent_itemsets(min_count)

    async def query_cached(self, connection):
        started = time.monotonic()
        await self.mine(connection, 200)
        self.latencies_s.append(time.monotonic() - started)

    async def query_uncached(self, connection):
        await self.mine(connection, self.random.randrange(40, 200), REFRESH)

    async def send_throttled(self, connection):
        await self.mine(connection, 200, sending_s=3)

    async def read_throttled(self, connection):
        await self.mine(connection, 4, build_elements(pageSize=10000), stalling_s=3)

    async def wait_for_events(self, connection):
        assert (
            find_text(await connection.call("PollEvents", build_elements(waitSeconds=3)), "cursor")
            == "0"
        )

    async def disconnect_early(self, connection):
        """In the middle of a request, or before its answer."""
        async with PersistentConnection(self) as temporary_connection:
            request = temporary_connection.build_request(
                "MineItemsets", build_elements(dataset="shop", minCount=2) + REFRESH
            )
            temporary_connection.writer.write(request[: self.random.choice([20, -20, None])])
        await self.mine(connection, 200)

    async def append(self, connection):
        self.sent += 10
        events = build_elements(event=build_elements(item="tick")) * 10
        receipt = await connection.call(
            "Append", build_elements(dataset="ticks", site="north") + events
        )
        assert find_text(receipt, "accepted") == "10"
        min_count = self.acknowledged = self.acknowledged + 10
        reply = await connection.call(
            "CountItemsets", build_elements(dataset="ticks", itemset=build_elements(item="tick"))
        )
        assert min_count <= parse_itemsets(reply)["tick"] <= self.sent

    async def submit(self, connection):
        min_count = self.random.randrange(40, 200)
        query = build_elements(
            MineItemsets=build_elements(dataset="shop", minCount=min_count) + REFRESH
        )
        job = build_elements(id=find_text(await connection.call("SubmitJob", query), "id"))
        assert (
            find_text(
                await connection.call("GetJob", job + build_elements(waitSeconds=50)), "state"
            )
            == "done"
        )
        assert parse_itemsets(
            await connection.call("GetJobResult", job)
        ) == self.get_frequent_itemsets(min_count)
        await connection.call("DeleteJob", job)

    async def save(self, connection):
        path = f"saved/{next(self.serial)}"
        await self.mine(connection, 100, build_elements(options=build_elements(save=path)))
        assert parse_itemsets(
            await connection.call("GetKnowledge", build_elements(path=path))
        ) == self.get_frequent_itemsets(100)
        await connection.call("DeleteKnowledge", build_elements(path=path))

    async def run_process(self, connection):
        run = build_elements(
            id=find_text(await connection.call("RunProcess", build_elements(name="count")), "id")
        )
        reply = await connection.call("GetProcessRun", run + build_elements(waitSeconds=20))
        while find_text(reply, "state") in ("queued", "running"):
            await asyncio.sleep(0.05)
            reply = await connection.call("GetProcessRun", run + build_elements(waitSeconds=20))
        assert find_text(reply, "state") == "done"
        assert find_text(reply, "output") == f"{len(self.get_frequent_itemsets(100))}\n"
