"""Turn the control process's ticks into published states, and into the figures of `status`."""

import os

import numpy as np

from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.kernels.estimation.estimate import WHY_LOST, Estimate
from gaitd.runtime.protocol.ipc import Intro
from gaitd.runtime.protocol.messages import PolicyInfo, Status, Tick
from gaitd.runtime.protocol.wire import VERSION, DaemonStatus, Estimated, Percentiles, State
from gaitd.runtime.setup import Setup

WINDOW_TICKS = 3000


class Publisher:
    def __init__(self, intro: Intro, setup: Setup) -> None:
        self.introduce(intro, setup)
        self.latest = Status()
        self.min_voltages_v: list[float] = []
        self._command = JointCommand(len(setup.robot.joints))
        self._times_ns, self._max_ns = np.zeros((WINDOW_TICKS, 3), np.int64), [0, 0, 0]
        self._seen = self._ticks = self._missed_ticks = 0
        self._estimate, self._estimate_bytes = Estimate(len(setup.robot.feet)), b""
        self._percentiles: list[Percentiles] | None = None

    def introduce(self, intro: Intro, setup: Setup) -> None:
        self.intro, self.setup, self.channels = intro, setup, setup.channels()
        self._names = {name: bundle.name for name, bundle in setup.bundles.items()}
        self._sensed = RobotState(len(setup.robot.joints), channels=self.channels)

    @property
    def active(self) -> PolicyInfo:
        return self.intro.policies[self.latest.active]

    @property
    def gait(self) -> PolicyInfo:
        return self.intro.policies[self.latest.gait]

    def take(self, tick: Tick, missed_ticks: int) -> None:
        """For every tick, whether or not anyone is listening."""
        self.latest, self._ticks, self._missed_ticks = tick.status, tick.index + 1, missed_ticks
        self._times_ns[self._seen % WINDOW_TICKS] = times_ns = tick.compute_ns, tick.late_ns, tick.cpu_ns
        self._max_ns, self._percentiles = list(map(max, self._max_ns, times_ns)), None
        self._estimate_bytes, self._seen = tick.estimate, self._seen + 1

    def state(self, tick: Tick, record: bytes, ticket: int) -> State:
        """Of the tick that was taken last."""
        status, (contacts, estimated) = tick.status, self._estimated()
        sensed, command = self._sensed, self._command
        sensed.data[0], command.data[0] = np.frombuffer(tick.state), np.frombuffer(tick.command)
        sensed.channel_data[0] = np.frombuffer(tick.channels)
        fresh = {
            name: view[:-1].tolist() for name, view in sensed.channels.items() if self.channels[name].is_fresh(view[-1])
        }
        position, velocity = fresh.pop("position", None), fresh.pop("velocity", None)
        return State(
            version=VERSION,
            seq=tick.index,
            ticket=ticket,
            control_pid=self.intro.control_pid,
            policy=self._names[status.active],
            time_s=float(sensed.time_s),
            mode=status.mode,
            transition=status.transition,
            fault=status.fault,
            estop=status.estop,
            penalized=status.penalized,
            quat_wxyz=sensed.quat_wxyz.tolist(),
            gyro_body_rad_s=sensed.gyro_body_rad_s.tolist(),
            accel_body_m_s2=sensed.accel_body_m_s2.tolist(),
            position_world_m=position[:3] if position else None,
            heading_world_rad=position[3] if position else None,
            velocity_body_m_s=velocity,
            joint_pos_rad=sensed.joint_pos_rad.tolist(),
            joint_vel_rad_s=sensed.joint_vel_rad_s.tolist(),
            joint_torque_nm=sensed.joint_torque_nm.tolist(),
            joint_temperature_c=sensed.joint_temperature_c.tolist(),
            powered=command.powered,
            target_rad=command.pos_rad.tolist(),
            observation=np.frombuffer(tick.observation, np.float32).tolist(),
            output=np.frombuffer(tick.output, np.float32).tolist(),
            parameters=dict(zip(self.active.parameter_names, np.frombuffer(tick.parameters).tolist(), strict=True)),
            compute_us=tick.compute_ns / 1e3,
            late_us=tick.late_ns / 1e3,
            missed_ticks=self._missed_ticks,
            record=record,
            skill=status.skill,
            recovering=status.recovering,
            airborne=status.airborne,
            contacts=contacts,
            estimate=estimated,
            channels=fresh,
            step=status.step,
        )

    def _estimated(self) -> tuple[list[bool], Estimated | None]:
        if not self._estimate_bytes:
            return [], None
        found = self._estimate
        found.data[0] = np.frombuffer(self._estimate_bytes)
        return (found.foot_contact != 0).tolist(), Estimated(
            found.position_m.tolist(),
            float(found.heading_rad),
            found.velocity_body_m_s.tolist(),
            found.quat_wxyz.tolist(),
            found.foot_load.tolist(),
            WHY_LOST.get(int(found.lost)),
        )

    def status(self, recording: str | None, recording_problem: str | None) -> DaemonStatus:
        if self._percentiles is None:  # once a tick, however often clients ask
            ordered = np.sort(self._times_ns[: min(self._seen, WINDOW_TICKS) or 1], axis=0)
            columns = ordered[len(ordered) // 2], ordered[len(ordered) * 99 // 100], self._max_ns
            self._percentiles = [Percentiles(*row) for row in (np.array(columns) / 1e3).round(1).T.tolist()]
        contacts, estimated = self._estimated()
        status, intro, (compute_us, late_us, cpu_us) = self.latest, self.intro, self._percentiles
        return DaemonStatus(
            mode=status.mode,
            transition=status.transition,
            fault=status.fault,
            estop=status.estop,
            penalized=status.penalized,
            reason=status.reason,
            ticks=self._ticks,
            missed_ticks=self._missed_ticks,
            realtime=intro.realtime,
            compute_us=compute_us,
            late_us=late_us,
            cpu_us=cpu_us,
            control_pid=intro.control_pid,
            gateway_pid=os.getpid(),
            robot=self.setup.robot.name,
            policy=self._names[status.gait],
            joints=list(self.setup.robot.joints),
            period_s=self.active.period_s,
            velocity_ranges=list(self.gait.velocity_ranges),
            usual_ranges=list(self.gait.usual_ranges),
            safe_state=intro.safe_state,
            recording=recording,
            recording_problem=recording_problem,
            min_voltage_v=max(self.min_voltages_v, default=None),
            skill=status.skill,
            recovering=status.recovering,
            airborne=status.airborne,
            contacts=contacts,
            estimate=estimated,
            policies=self._names,
            channels=self.channels,
            feet=[*self.setup.robot.feet],
            unfinished=status.unfinished,
            speed_share=status.speed_share,
            step=status.step,
        )
