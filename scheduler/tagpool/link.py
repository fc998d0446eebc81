"""A connection to the broker that carries validated messages."""

import logging
import queue
import secrets
import socket
import ssl
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import Field, ValidationError

from tagpool.errors import PoolError
from tagpool.protocol import MAX_BYTES, MESSAGE, Message, Value

log = logging.getLogger(__name__)

ANSWER_SECONDS = 20  # How long to wait for the broker's first answer.


class BrokerAccess(Value):
    """The address of a broker, and how to log in there."""

    host: str
    port: int = Field(gt=0, lt=2**16)
    username: str
    password: str = Field(repr=False)
    tls: bool = False
    ca: str | None = Field(None, repr=False)  # PEM. Without it, the system's authorities are trusted.


class BrokerConnection:
    """A connection that receives the messages of one topic, and can send to any. It reconnects by itself.

    paho calls the `_on_` methods in its network thread, where an exception or a delay would cost the connection.
    So they only put what they learn in a queue.
    """

    def __init__(self, access: BrokerAccess, topic: str) -> None:
        """Connect and subscribe, or raise a `PoolError` that says why that failed."""
        self._topic = topic
        self._inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # How each try at connecting ended: with a problem, or with None once the topic is subscribed.
        self._problems: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._client = self._new_client(access)
        self._connect(access)

    def _new_client(self, access: BrokerAccess) -> Client:
        # A client id is never reused, because amqtt then loses messages.
        client = Client(CallbackAPIVersion.VERSION2, f"tagpool-{secrets.token_hex(7)}")
        client.username_pw_set(access.username, access.password)
        client.reconnect_delay_set(min_delay=1, max_delay=4)
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message
        return client

    def _connect(self, access: BrokerAccess) -> None:
        broker = f"the broker at {access.host}:{access.port}"
        try:
            if access.tls:
                self._client.tls_set_context(ssl.create_default_context(cadata=access.ca))
            self._client.connect(access.host, access.port, keepalive=20)
        except OSError as error:
            raise PoolError(f"{broker} cannot be reached: {error}") from None
        self._client.loop_start()
        try:
            problem = self._problems.get(timeout=ANSWER_SECONDS)
        except queue.Empty:
            problem = "it does not answer"
        if problem:
            self.close()
            raise PoolError(f"{broker} cannot be used: {problem}")

    @staticmethod
    def _on_socket_open(client: Client, userdata: object, connection: Any) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each round trip waits 40 ms.

    def _on_connect(self, client: Client, userdata: object, flags: object, reason: Any, properties: object) -> None:
        if reason.is_failure:
            self._problems.put(f"it refused the user name or password ({reason})")
        else:
            client.subscribe(self._topic)  # The broker forgets a subscription when its connection ends.

    def _on_subscribe(self, client: Client, userdata: object, mid: int, reasons: Any, properties: object) -> None:
        if reasons[0].is_failure:
            self._problems.put(f"it does not allow reading {self._topic}")
        else:
            self._problems.put(None)

    def _on_disconnect(self, *details: object) -> None:
        self._problems.put("it closed the connection; check the password and TLS")

    def _on_message(self, client: Client, userdata: object, message: MQTTMessage) -> None:
        self._inbox.put(bytes(message.payload[: MAX_BYTES + 1]))  # One more byte shows that it is too long.

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    def send(self, topic: str, message: Message) -> None:
        """Publish a message. It may be lost, which is why the protocol repeats whatever matters."""
        self._client.publish(topic, message.model_dump_json())

    def receive(self, timeout: float) -> Message | None:
        """The next message. None if there was none in time, or only a malformed one."""
        try:
            payload = self._inbox.get(timeout=max(0, timeout))
        except queue.Empty:
            return None
        return _parse(payload)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()


def _parse(payload: bytes) -> Message | None:
    """The message in a payload. One that is too long or malformed is logged, and gives None."""
    if len(payload) > MAX_BYTES:
        log.warning("Dropped a message of over %d bytes", MAX_BYTES)
        return None
    try:
        return MESSAGE.validate_json(payload)
    except ValidationError as error:
        detail = error.errors()[0]
        if detail["loc"][-1:] == ("protocol",):
            log.warning("Dropped a message of protocol %.20r: install one version everywhere", detail["input"])
        else:
            log.warning("Dropped a malformed message: %s at %.100r", detail["type"], detail["loc"])
        return None
