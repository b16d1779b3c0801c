"""Loopback stand-ins for hosted memory services, written from their SDKs and documentation.

They check what an adapter sends and how it waits. They store text as it comes and rank it by shared
words, so they say nothing about how well a vendor remembers.
"""

from tests.support.vendors.hindsight import HindsightServer
from tests.support.vendors.letta import LettaServer
from tests.support.vendors.mem0_platform import Mem0Server
from tests.support.vendors.supermemory import SupermemoryServer
from tests.support.vendors.zep import ZepServer

STAND_INS = {
    "letta": LettaServer,
    "zep": ZepServer,
    "mem0-platform": Mem0Server,
    "supermemory": SupermemoryServer,
    "hindsight": HindsightServer,
}
