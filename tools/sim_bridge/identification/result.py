"""What identification found, and the forms that it is shown in."""

from dataclasses import dataclass

import numpy as np

from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.identification.values import OF_JOINTS, Values
from gaitd.sim_bridge.world.readout import Floats

# A value is determined if its margin is within these.
SHARE, DELAY_S, CENTRE_M = 0.2, 0.003, 0.01
HEADINGS = ("joint", "armature, kg m^2", "damping, N m s", "friction loss, N m", "strength")


@dataclass(frozen=True)
class Check:
    """Joint positions in a stretch that was held out."""

    hanging: bool
    measured_rad: Floats
    before_rad: Floats
    after_rad: Floats


@dataclass(frozen=True)
class Identified:
    robot: Robot
    period_s: float
    sweep_s: float
    walk_s: float
    before: Values
    after: Values
    margins: Values
    checks: list[Check]
    files: dict[str, bytes]  # the fitted model, and any meshes that must lie beside it

    @property
    def added_kg(self) -> float:
        return self.after.torso_kg - self.before.torso_kg

    @property
    def undetermined(self) -> list[str]:
        """By their paths in `figures`."""
        after, margins = self.after, self.margins
        known = {
            "delay_s": margins.delay_s <= DELAY_S,
            "torso.added_mass_kg": margins.torso_kg <= SHARE * abs(self.added_kg),
            **{
                f"torso.centre_m.{axis}": off_m <= CENTRE_M for axis, off_m in zip("xyz", margins.centre_m, strict=True)
            },
        }
        for place, name in enumerate(self.robot.joints):
            for key in OF_JOINTS:
                known[f"joints.{name}.{key}"] = getattr(margins, key)[place] <= SHARE * getattr(after, key)[place]
        return [path for path, is_known in known.items() if not is_known]

    @property
    def advice(self) -> str:
        if not self.sweep_s:
            return "A sweep would determine more of the joints' values."
        return "" if self.walk_s else "Only a walk shows the torso's mass and centre."

    def errors_rad(self, hanging: bool | None = None) -> Floats:
        """Before and after, by joint, as RMS over the checks of one kind, or of both."""
        checks = [each for each in self.checks if hanging in (None, each.hanging)]
        errors = np.hstack([np.subtract([each.before_rad, each.after_rad], each.measured_rad) for each in checks])
        rms: Floats = np.sqrt(np.mean(errors**2, axis=1))
        return rms

    @property
    def error_rad(self) -> list[float]:
        return over_joints(self.errors_rad())

    def figures(self) -> dict[str, object]:
        before, after = self.error_rad
        return self._table_of(self.after, self.added_kg) | {
            "margins": self._table_of(self.margins, self.margins.torso_kg),
            "undetermined": self.undetermined,
            "error_before": _rounded(before),
            "error_after": _rounded(after),
            "sweep_s": _rounded(self.sweep_s),
            "walk_s": _rounded(self.walk_s),
        }

    def table(self) -> list[tuple[str, ...]]:
        """With its headings first."""
        unknown = self.undetermined

        def cell(name: str, place: int, key: str) -> str:
            value, margin = (getattr(each, key)[place] for each in (self.after, self.margins))
            digits = 4 if key == "armature" else 2
            return f"{value:.{digits}f} ±{margin:.{digits}f}{' ?' * (f'joints.{name}.{key}' in unknown)}"

        joints = enumerate(self.robot.joints)
        return [HEADINGS, *((name, *(cell(name, place, key) for key in OF_JOINTS)) for place, name in joints)]

    def of_body(self) -> dict[str, str]:
        after, margins, unknown = self.after, self.margins, self.undetermined
        texts = {
            ("delay", "delay_s"): f"{after.delay_s * 1e3:.1f} ±{margins.delay_s * 1e3:.1f} ms",
            ("added mass", "torso.added_mass_kg"): f"{self.added_kg:.2f} ±{margins.torso_kg:.2f} kg",
        }
        for axis, moved_m, off_m in zip("xyz", after.centre_m - self.before.centre_m, margins.centre_m, strict=True):
            texts[f"centre {axis}", f"torso.centre_m.{axis}"] = f"{moved_m * 1e3:+.0f} ±{off_m * 1e3:.0f} mm"
        return {name: text + " ?" * (path in unknown) for (name, path), text in texts.items()}

    def _table_of(self, values: Values, added_kg: float) -> dict[str, object]:
        return {
            "delay_s": _rounded(values.delay_s),
            "joints": {
                name: {key: _rounded(getattr(values, key)[place]) for key in OF_JOINTS}
                for place, name in enumerate(self.robot.joints)
            },
            "torso": {"added_mass_kg": _rounded(added_kg), "centre_m": list(map(_rounded, values.centre_m))},
        }


def over_joints(errors_rad: Floats) -> list[float]:
    """Before and after."""
    return [float(np.sqrt(np.mean(each**2))) for each in errors_rad]


def _rounded(value: float) -> float:
    return round(float(value), 6)
