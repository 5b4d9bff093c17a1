"""Which calls are fresh, and who holds the walk. It has no clock and no I/O."""

import secrets

from gaitd.runtime.messages import LEASE_S
from gaitd.runtime.wire import OLD_TICKET, TICKET_LIFE_S, Call

MAX_CLIENTS = 1024  # heard from within one ticket's life
ENDS_WALK = ("stop", "stand", "playdead", "penalize", "reset")


class Admission:
    """A ticket is the gateway's own time, handed out with every state and reply, so clients need no shared clock."""

    def __init__(self, now_s: float) -> None:
        # Random, so that no ticket of an earlier gateway is valid. It stays exact in a double, for JavaScript.
        self._ticket_at_zero = secrets.randbelow(1 << 48)
        self._estop_ticket = self.ticket(now_s)
        self._last_seq: dict[str, tuple[int, float]] = {}  # oldest first
        self._walker: str | None = None
        self._walked_s = 0.0
        self._overruled: dict[str, tuple[str, float]] = {}  # by which op, and when the client last asked to walk

    def ticket(self, now_s: float) -> int:
        return self._ticket_at_zero + int(now_s * 1e6)

    def admit(self, call: Call, now_s: float) -> str | None:
        """Returns why the call is refused, if it is."""
        if call.client is None or call.seq is None or call.ticket is None:
            return f"{call.op} needs client, seq and ticket"
        if not 0 <= self.ticket(now_s) - call.ticket <= TICKET_LIFE_S * 1e6:
            return OLD_TICKET
        self._forget(now_s)
        if call.client in self._last_seq:
            if call.seq <= (last := self._last_seq[call.client][0]):
                return f"replayed request: seq must be above {last}"
            del self._last_seq[call.client]
        elif len(self._last_seq) >= MAX_CLIENTS:
            return f"more than {MAX_CLIENTS} clients at once"
        self._last_seq[call.client] = call.seq, now_s
        if call.op == "reset" and call.ticket < self._estop_ticket:
            return "old request: it was sent before the emergency stop"
        if call.op in ENDS_WALK:
            self._end_walk(call.op, now_s)
            self._overruled.pop(call.client, None)
        return self._admit_walk(call.client, now_s) if call.op == "walk" else None

    def note_estop(self, now_s: float) -> None:
        self._estop_ticket = self.ticket(now_s)
        self._end_walk("estop", now_s)

    def _admit_walk(self, client: str, now_s: float) -> str | None:
        # Otherwise a client that keeps renewing its walk would undo another's stop within a tick.
        op, asked_s = self._overruled.pop(client, (None, 0.0))
        if op and now_s - asked_s < LEASE_S:
            self._overruled[client] = op, now_s
            return f"the walk was ended by {op}. Send stop, then walk again"
        if self._walker not in (None, client) and now_s - self._walked_s < LEASE_S:
            return f"client {self._walker!r} holds the walk. Send stop to take it over"
        self._walker, self._walked_s = client, now_s
        return None

    def _end_walk(self, op: str, now_s: float) -> None:
        self._overruled = {client: entry for client, entry in self._overruled.items() if now_s - entry[1] < LEASE_S}
        if self._walker is not None:
            self._overruled[self._walker], self._walker = (op, self._walked_s), None

    def _forget(self, now_s: float) -> None:
        """A replay of anything older is caught by its ticket."""
        while self._last_seq:
            client, (_, heard_s) = next(iter(self._last_seq.items()))
            if now_s - heard_s <= TICKET_LIFE_S:
                return
            del self._last_seq[client]
