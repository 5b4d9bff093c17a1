"""Which calls are fresh, and who holds the walk. It has no clock and no I/O."""

import copy
import math
import secrets
from dataclasses import dataclass

from gaitd.runtime.protocol.messages import LEASE_S
from gaitd.runtime.protocol.wire import OLD_TICKET, TICKET_LIFE_S, Call

MAX_CLIENTS = 1024  # heard from within one ticket's life
WALKS = ("walk", "steps")
ENDS_WALK = ("stop", "stand", "playdead", "penalize", "reset")


@dataclass
class _Client:
    seq: int = 0
    heard_s: float = 0.0
    asked_to_walk_s: float = -math.inf
    overruled_by: str | None = None  # what another client has sent since


class Admission:
    """A ticket is the gateway's own time, handed out with every state and reply, so clients need no shared clock."""

    def __init__(self, now_s: float, restarted: bool = False) -> None:
        # A new gateway cannot know whose walk was ended, so it takes up none that is still being renewed.
        self._stranger = _Client(0, 0.0, now_s, "a restart of the gateway") if restarted else _Client()
        # Random, so that no ticket of an earlier gateway is valid. It stays exact in a double, for JavaScript.
        self._ticket_at_zero = secrets.randbelow(1 << 48)
        self._estop_ticket = self.ticket(now_s)
        self._clients: dict[str, _Client] = {}  # the longest silent first
        self._walker: str | None = None
        self._walked_s = 0.0

    def ticket(self, now_s: float) -> int:
        return self._ticket_at_zero + int(now_s * 1e6)

    def admit(self, call: Call, now_s: float) -> str | None:
        """Returns why the call is refused, if it is."""
        if call.client is None or call.seq is None or call.ticket is None:
            return f"{call.op} needs client, seq and ticket"
        if not 0 <= self.ticket(now_s) - call.ticket <= TICKET_LIFE_S * 1e6:
            return OLD_TICKET
        self._forget(now_s)
        client = self._clients.get(call.client)
        if client and call.seq <= client.seq:
            return f"replayed request: seq must be above {client.seq}"
        if client is None and len(self._clients) >= MAX_CLIENTS:
            return f"more than {MAX_CLIENTS} clients at once"
        client = self._clients.pop(call.client) if client else copy.copy(self._stranger)
        self._clients[call.client] = client
        client.seq, client.heard_s = call.seq, now_s
        if call.op == "reset" and call.ticket < self._estop_ticket:
            return "old request: it was sent before the emergency stop"
        if call.op in ENDS_WALK:
            self._end_walk(call.op)
            client.overruled_by = None
        return self._admit_walk(client, call.client, now_s) if call.op in WALKS else None

    def note_estop(self, now_s: float) -> None:
        self._estop_ticket = self.ticket(now_s)
        self._end_walk("estop")

    def note_walking(self, name: str, now_s: float) -> None:
        """The control process has accepted this client's walk. A refused one holds nothing."""
        if name in self._clients and not self._clients[name].overruled_by:
            self._walker, self._walked_s = name, now_s

    def note_plan_ended(self) -> None:
        self._walker = None

    def _admit_walk(self, client: _Client, name: str, now_s: float) -> str | None:
        # Otherwise a client that keeps renewing its walk would undo another's stop within a tick.
        still_asking, client.asked_to_walk_s = now_s - client.asked_to_walk_s < LEASE_S, now_s
        if client.overruled_by and still_asking:
            return f"the walk was ended by {client.overruled_by}. Send stop, then walk again"
        client.overruled_by = None
        if self._walker not in (None, name) and now_s - self._walked_s < LEASE_S:
            return f"client {self._walker!r} holds the walk. Send stop to take it over"
        return None

    def _end_walk(self, op: str) -> None:
        self._walker = None
        for client in self._clients.values():
            client.overruled_by = op

    def _forget(self, now_s: float) -> None:
        """A replay of anything older is caught by its ticket."""
        while self._clients:
            name, client = next(iter(self._clients.items()))
            if now_s - client.heard_s <= max(TICKET_LIFE_S, LEASE_S):
                return
            del self._clients[name]
