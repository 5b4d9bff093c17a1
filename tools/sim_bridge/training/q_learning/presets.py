"""The two ways to train: the paper's, and ours."""

from dataclasses import dataclass

from gaitd.kernels.schema.hexapod_body import AdaptationSettings, Sensing


@dataclass(frozen=True, kw_only=True)
class Preset:
    name: str
    adaptation: AdaptationSettings
    exports: dict[str, Sensing]  # by file name
    steps: int  # control steps in a whole run
    robots: int
    levels_cm: tuple[float, ...]
    learning_rate: float
    discount: float  # for each decision
    batch: int  # sequences in an update
    sequence: int  # decisions in each
    replay_decisions: int
    burn_in: int = 0
    trace: float = 0.0  # the lambda that blends n-step returns; 0 is one step
    gap: float = 0.0  # advantage learning's alpha
    target_rate: float = 1.0  # at which the target network follows; 1 is no target network
    hint_weight: float = 0.0


# The paper gives no activation, optimiser, replay size or bounds. Those here are the usual ones for its method.
PAPER = Preset(
    name="paper",
    adaptation=AdaptationSettings(sensing="paper", action_repeat=1, mask_unreachable=False),
    exports={"policy": "paper"},
    steps=700_000,
    robots=8,  # side by side only for speed: exploration and updates go by their steps and episodes in all
    levels_cm=(5, 7),
    learning_rate=0.016,
    discount=0.88,
    batch=32,
    sequence=32,
    replay_decisions=300_000,
)
PAPER_EXPLORATION_STEPS = 256_000

DEFAULT = Preset(
    name="default",
    adaptation=AdaptationSettings(
        sensing="all", action_repeat=10, step_height_range_m=(0.05, 0.14), height_first=True, min_speed_m_s=0.025
    ),
    exports={"policy": "onboard", "tracked": "tracked", "ranging": "ranging"},
    steps=20_000_000,
    robots=64,
    levels_cm=(5, 7, 9, 11),
    learning_rate=1e-3,
    discount=0.985,
    batch=32,
    sequence=28,
    replay_decisions=400_000,
    burn_in=4,
    trace=0.85,
    gap=0.5,
    target_rate=0.02,
    hint_weight=0.2,
)

PRESETS = {preset.name: preset for preset in (DEFAULT, PAPER)}
