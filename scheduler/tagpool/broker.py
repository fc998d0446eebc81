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

from tagpool.link import BrokerAccess
from tagpool.services import LOOPBACK, free_port


class OnePassword(BaseAuthPlugin):  # type: ignore[misc]
    """An amqtt plugin that admits the clients who know one password.

    amqtt's own plugin needs a password file, and computes a slow hash at every connection.
    """

    @dataclass
    class Config:
        password: str = field(repr=False)

    async def authenticate(self, *, session: Session) -> bool:
        given = "" if session.password is None else session.password
        expected = self._get_config_option("password")
        return secrets.compare_digest(given.encode(), expected.encode())


@contextmanager
def embedded_broker() -> Iterator[BrokerAccess]:
    """Run a broker on a free loopback port, with a random password, and give what a client needs to connect."""
    access = BrokerAccess(host=LOOPBACK, port=free_port(), username="tagpool", password=secrets.token_urlsafe())
    for name in ("amqtt", "transitions"):  # They log every client that leaves as a fault.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with _event_loop_in_a_thread() as loop:
        broker = asyncio.run_coroutine_threadsafe(_start(access), loop).result()
        try:
            yield access
        finally:
            asyncio.run_coroutine_threadsafe(_stop(broker), loop).result(timeout=10)


@contextmanager
def _event_loop_in_a_thread() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _start(access: BrokerAccess) -> Broker:
    config = {
        "listeners": {"default": {"bind": f"{access.host}:{access.port}"}},
        "plugins": {f"{__name__}.{OnePassword.__name__}": {"password": access.password}},
    }
    broker = Broker(config)
    await broker.start()
    return broker


async def _stop(broker: Broker) -> None:
    """Shut the broker down, and end the tasks that it leaves on its event loop."""
    await broker.shutdown()
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
