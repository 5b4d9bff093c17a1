"""Tell from its widths what a humanoid's network means, when its file says nothing."""

from itertools import product

from gaitd.kernels.schema.errors import InputError
from gaitd.policies.network.bhuman_2026 import Layout2026
from gaitd.policies.network.bhuman_get_up import GAINS, GetUpLayout
from gaitd.policies.network.graph import Graph
from gaitd.policies.network.signature import Signature
from gaitd.policies.network.walking import Layout

AnyLayout = Layout | Layout2026 | GetUpLayout
LAYOUTS: tuple[AnyLayout, ...] = (
    *(Layout(*flags) for flags in product((False, True), repeat=3)),
    *(Layout2026(*flags) for flags in product((False, True), repeat=2)),
    *map(GetUpLayout, GAINS),
)


def unmistakable_widths() -> list[tuple[int, int]]:
    widths = [layout.widths for layout in LAYOUTS]
    return sorted(pair for pair in widths if widths.count(pair) == 1)


def layout_of(graph: Graph, name: str | None = None) -> AnyLayout | None:
    """None of these is recurrent, and other trainers' recurrent networks share their widths."""
    widths = Signature(graph).widths if len(graph.inputs) == 1 else None
    fitting = [layout for layout in LAYOUTS if layout.widths == widths]
    chosen = [layout for layout in fitting if name in (None, layout.name)]
    if fitting and len(chosen) != 1:
        raise InputError(
            f"{graph.source}: its widths are those of the layout {' and of '.join(layout.name for layout in fitting)}, "
            "and the wrong inputs would topple the robot. Say which it is, with "
            f"`gaitd import {graph.source} --out DIR --set layout={fitting[0].name}`, and use DIR/policy.toml."
        )
    return chosen[0] if chosen else None
