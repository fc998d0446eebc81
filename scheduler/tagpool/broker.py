"""An MQTT broker inside this process, for a pool of one machine."""

import asyncio
import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from amqtt.broker import Broker
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session

from tagpool.link import Access
from tagpool.services import LOOPBACK, free_port


class OnePassword(BaseAuthPlugin):  # type: ignore[misc]
    """amqtt's own plugin wants a password file, and a slow hash at every connection."""

    @dataclass
    class Config:
        password: str = field(repr=False)

    async def authenticate(self, *, session: Session) -> bool:
        return secrets.compare_digest((session.password or "").encode(), self._get_config_option("password").encode())


@contextmanager
def embedded_broker() -> Iterator[Access]:
    """Serve on loopback, with a password made for the occasion."""
    access = Access(host=LOOPBACK, port=free_port(), username="tagpool", password=secrets.token_urlsafe())
    for name in ("amqtt", "transitions"):  # They log every client that leaves as a fault.
        logging.getLogger(name).setLevel(logging.CRITICAL)

    async def start() -> Broker:
        broker = Broker(
            {
                "listeners": {"default": {"bind": f"{access.host}:{access.port}"}},
                "plugins": {f"{__name__}.{OnePassword.__name__}": {"password": access.password}},
            }
        )
        await broker.start()
        return broker

    async def stop(broker: Broker) -> None:
        await broker.shutdown()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
        try:
            yield access
        finally:
            asyncio.run_coroutine_threadsafe(stop(broker), loop).result(timeout=10)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
