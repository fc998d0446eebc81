"""A worker process whose jobs double a number. Its settings come on standard input."""

import json
import sys
import time

from tagpool.link import BrokerAccess
from tagpool.protocol import Profile
from tagpool.worker import Pace, Worker

settings = json.load(sys.stdin)


def handle(job, attempt):
    if settings["broken"]:
        raise RuntimeError("no driver")
    time.sleep(job.payload.get("seconds", 0.02))
    return {"double": 2 * job.payload["number"], "by": settings["name"]}


profile = Profile(name=settings["name"], machine=settings["name"], version="v")
Worker(BrokerAccess(**settings["access"]), profile, handle, Pace(heartbeat=0.1, hang=settings["hang"])).serve()
