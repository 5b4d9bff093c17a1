RISE_M: float
FEATURES: dict[str, tuple[str, ...]]
