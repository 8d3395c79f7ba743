"""A relay between a test's proxy and one of its agents that delays or corrupts messages."""

import asyncio
import collections
import contextlib
import re
import ssl
import struct
import threading
from urllib.parse import urlsplit

DISCONNECT_ERRORS = (OSError, asyncio.IncompleteReadError, asyncio.CancelledError)


def create_tls_context(stem, protocol):
    context = ssl.SSLContext(protocol)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(f"{stem}.crt", f"{stem}.key")
    return context


def encode_control_message(*arguments):
    body = b"".join(argument.encode() + b"\0" for argument in arguments)
    return struct.pack(">I", len(body)) + body


async def read_control_message(reader):
    size = await reader.readexactly(4)
    return size + await reader.readexactly(struct.unpack(">I", size)[0])


async def read_http(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    return head + await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))


class FaultInjectionProxy:
    """Relays messages, numbering the jobs and each job's messages from zero.

    Each request and reply of a job is passed to the coroutine `intercept(job, number, message)`,
    which returns the message to forward, or None to close the connection.
    """

    def __init__(self, deployment, site, is_reverse):
        self.is_reverse = is_reverse
        node, section = (site, "home") if is_reverse else ("proxy", f"site {site}")
        self.upstream_port = urlsplit(deployment.config(node)[section]["url"]).port
        stems = [deployment.root / site / "site", deployment.root / "proxy/proxy"]
        downstream, upstream = reversed(stems) if is_reverse else stems
        self.upstream_tls = create_tls_context(upstream, ssl.PROTOCOL_TLS_CLIENT)
        self.reset()
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        downstream_tls = create_tls_context(downstream, ssl.PROTOCOL_TLS_SERVER)
        self.server = self.call(
            asyncio.start_server(self.relay, "127.0.0.1", 0, ssl=downstream_tls)
        )
        port = self.server.sockets[0].getsockname()[1]
        deployment.edit(node, section, {"url": f"https://127.0.0.1:{port}/"})

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(30)

    def reset(self, intercept=None):
        self.intercept, self.jobs, self.counts = intercept, {}, collections.Counter()

    def close(self):
        async def finish():
            self.server.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self.call(finish())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    async def process_message(self, job, message):
        if job is None:
            return message
        number = self.counts[job]
        self.counts[job] += 1
        return await self.intercept(job, number, message) if self.intercept else message

    def get_job_index(self, request):
        name = re.search(rb"<site:(?:OpenJob|Step)\b.*?job>(.*?)<", request, re.DOTALL)
        return self.jobs.setdefault(name[1], len(self.jobs)) if name else None

    async def forward_messages(self, reader, writer, has_control_message, get_job):
        if has_control_message:
            writer.write(await read_control_message(reader))
        while True:
            message = await read_http(reader)
            message = await self.process_message(get_job(message), message)
            if message is None:
                return
            writer.write(message)

    async def relay(self, *downstream):
        with contextlib.suppress(*DISCONNECT_ERRORS), contextlib.closing(downstream[1]):
            upstream = await asyncio.open_connection(
                "127.0.0.1", self.upstream_port, ssl=self.upstream_tls
            )
            proxy, agent = (upstream, downstream) if self.is_reverse else (downstream, upstream)
            request_jobs = []

            def record_job(request):
                request_jobs.append(self.get_job_index(request))
                return request_jobs[-1]

            request_relay = self.forward_messages(proxy[0], agent[1], self.is_reverse, record_job)
            reply_relay = self.forward_messages(
                agent[0], proxy[1], self.is_reverse, lambda _: request_jobs[-1]
            )
            tasks = [asyncio.create_task(request_relay), asyncio.create_task(reply_relay)]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                upstream[1].close()
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
