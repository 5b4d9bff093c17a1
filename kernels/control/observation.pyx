"""Build a network's input from a compiled plan, for one robot or a batch.

Each row is first laid out as one flat vector of signals: `Signals`, then a `JointSignals` for each joint, the last
network outputs, the channels, and the external values. A `Gather` then says where each input number comes from and
where it goes.
"""

from libc.math cimport M_PI, NAN, cos, isfinite, remainder, sin, sqrt
from libc.string cimport memcpy, memset

from gaitd.kernels.control.clock cimport MOST_PHASES, Clock
from gaitd.kernels.control.rotation cimport pitch_of, roll_of, yaw_of
from gaitd.kernels.control.site cimport Hinge, Motion, see_from_site
from gaitd.kernels.control.state cimport Body, Gait, Intent, JointSample, RobotState, IntentRow, clamp, gravity_in_body

import numpy as np


cpdef enum Wave:
    PLAIN, SINE, COSINE  # what is taken of a signal that may be an angle


cdef struct Signals:
    double zero
    double gravity[3]
    double gyro[3]
    double linear_velocity[3]
    double origin[3]  # these four are a Motion, and so are the next four
    double site_gravity[3]
    double site_gyro[3]
    double site_velocity[3]
    double site_origin[3]
    double accelerometer[3]
    double roll_pitch[2]
    double yaw[1]
    double quaternion[4]
    double command[3]
    double clock_cos[MOST_PHASES]
    double clock_sin[MOST_PHASES]


cdef struct JointSignals:
    double pos_rad
    double vel_rad_s
    double torque_nm
    double last_target_rad


cdef struct Gather:
    Py_ssize_t source  # in the signals
    Py_ssize_t newest  # in the observation
    Py_ssize_t stride  # from one frame to the next older one
    Py_ssize_t frames
    Py_ssize_t wave
    Py_ssize_t fills  # the first value stands for those before it
    Py_ssize_t delayed  # by one tick
    Py_ssize_t place  # among its term's numbers
    Py_ssize_t width  # of its term
    double max_norm  # of its term's signals, or 0
    double offset
    double low  # the bounds apply between the offset and the scale
    double high
    double scale


cdef Signals a_signals
cdef Gather a_gather
cdef Hinge a_hinge
SIGNALS = np.asarray(<Signals[:1]>&a_signals).dtype
GATHER = np.asarray(<Gather[:1]>&a_gather).dtype
HINGE = np.asarray(<Hinge[:1]>&a_hinge).dtype
JOINT_SIGNALS = ("joint_pos", "joint_vel", "joint_torque", "last_target")


cdef class Observer:
    """Fills `observation` from the state, the intent, `output`, `targets_rad` and `external`.

    History lives in `observation`. The site lies beyond `hinges`, and `site_pose` is its position and quaternion.
    """

    cdef readonly object observation, fresh, memory
    cdef RobotState state
    cdef Intent intent
    cdef Clock clock
    cdef Gather[::1] plan
    cdef float[:, ::1] inputs, output
    cdef Hinge[::1] hinges
    cdef double[:, ::1] external, targets_rad, waiting
    cdef double[::1] signals, output_low, output_high, site_pose, start_yaw_rad
    cdef unsigned char[::1] is_fresh
    cdef bint uses_angles, uses_yaw, uses_site

    def __init__(
        self, RobotState state not None, Intent intent not None, plan, observation, output, output_bounds, external,
        Clock clock, targets_rad, hinges, site_pose
    ):
        self.state, self.intent, self.clock, self.targets_rad = state, intent, clock, targets_rad
        self.plan, self.hinges, self.site_pose = plan.copy(), hinges.copy(), np.array(site_pose, np.float64)
        self.observation = self.inputs = observation
        self.output, self.external = output, external
        self.output_low, self.output_high = np.array(np.transpose(output_bounds), np.float64, order="C")
        self.signals = np.zeros(signal_starts(state, output.shape[1])["external"] + external.shape[1])
        self.fresh = self.is_fresh = np.ones(state.batch, np.uint8)
        slots = np.concatenate([plan["newest"], plan["newest"] + plan["stride"] * (plan["frames"] - 1)])
        firsts = np.arange(len(plan)) - plan["place"]
        if not (
            state.batch == intent.batch == len(observation) == len(output) == len(external)
            and (clock is None or clock.intent.batch == state.batch)
            and len(output_bounds) == output.shape[1]
            and targets_rad.shape == (state.batch, state.n_joints)
            and len(site_pose) == 7
            and all(0 <= joint < state.n_joints for joint in hinges["joint"])
            and 0 <= firsts.min() and (firsts + plan["width"]).max() <= len(plan)
            and plan["frames"].min() >= 1
            and 0 <= slots.min() <= slots.max() < observation.shape[1]
            and 0 <= plan["source"].min() <= plan["source"].max() < len(self.signals)
        ):
            raise ValueError("the plan does not fit its buffers")
        self.uses_angles, self.uses_yaw = reads(plan, "roll_pitch"), reads(plan, "yaw")
        self.uses_site = reads(plan, "site_gravity") or reads(plan, "site_gyro") or reads(plan, "site_velocity")
        self.start_yaw_rad = start_yaw_rad = np.zeros(state.batch)
        self.waiting = waiting = np.zeros((state.batch, np.count_nonzero(plan["delayed"])))
        self.memory = {"observation": observation, "fresh": self.fresh}
        if self.uses_yaw:
            self.memory["start_yaw_rad"] = start_yaw_rad
        if waiting.size:
            self.memory["delayed"] = waiting

    def reset(self, rows=slice(None)):
        for array in self.memory.values():
            array[rows] = 0
        self.fresh[rows] = 1

    def observe(self):
        cdef Py_ssize_t row
        for row in range(self.state.batch):
            self.lay_out(row)
            self.gather(row)
            self.is_fresh[row] = 0

    cdef void lay_out(self, Py_ssize_t row) noexcept:
        cdef Body* body = self.state.body(row)
        cdef JointSample* samples = self.state.joints(row)
        cdef IntentRow* intent = self.intent.at(row)
        cdef Signals* signals = <Signals*>&self.signals[0]
        cdef Motion* site = <Motion*>signals.site_gravity
        cdef JointSignals* joints = <JointSignals*>(signals + 1)
        cdef double* outputs = <double*>(joints + self.state.n_joints)
        cdef double* channels = outputs + self.output.shape[1]
        cdef Py_ssize_t i

        gravity_in_body(body.quat_wxyz, signals.gravity)
        memcpy(signals.gyro, body.gyro_body_rad_s, sizeof(signals.gyro))
        memcpy(signals.accelerometer, body.accel_body_m_s2, sizeof(signals.accelerometer))
        memcpy(signals.linear_velocity, body.velocity_body_m_s, sizeof(signals.linear_velocity))
        memcpy(signals.quaternion, body.quat_wxyz, sizeof(signals.quaternion))
        if intent.gait == <double>Gait.STAND:
            memset(signals.command, 0, sizeof(signals.command))
        else:
            memcpy(signals.command, intent.velocity_body, sizeof(signals.command))
        if self.uses_angles:
            signals.roll_pitch[0], signals.roll_pitch[1] = roll_of(body.quat_wxyz), pitch_of(body.quat_wxyz)
        if self.uses_yaw:
            if self.is_fresh[row]:
                self.start_yaw_rad[row] = yaw_of(body.quat_wxyz)
            signals.yaw[0] = remainder(yaw_of(body.quat_wxyz) - self.start_yaw_rad[row], 2 * M_PI)
        if self.uses_site:
            site[0] = (<Motion*>signals.gravity)[0]
            see_from_site(site, self.hinges, self.site_pose, samples)
        if self.clock is not None:
            self.clock.show(row, signals.clock_cos, signals.clock_sin)
        for i in range(self.state.n_joints):
            joints[i] = JointSignals(
                samples[i].pos_rad, samples[i].vel_rad_s, samples[i].torque_nm, self.targets_rad[row, i]
            )
        for i in range(self.output.shape[1]):
            outputs[i] = clamp(self.output[row, i], self.output_low[i], self.output_high[i])
        memcpy(channels, self.state.channel_values(row), self.state.channel_width * sizeof(double))
        for i in range(self.external.shape[1]):
            channels[self.state.channel_width + i] = self.external[row, i]

    cdef void gather(self, Py_ssize_t row) noexcept:
        cdef Py_ssize_t i, age, n_waiting = 0
        cdef bint fill
        cdef Gather* step
        cdef float* newest
        cdef double signal
        cdef float value
        for i in range(self.plan.shape[0]):
            step = &self.plan[i]
            fill = self.is_fresh[row] and step.fills
            signal = self.signals[step.source]
            if step.max_norm:
                signal *= self.shrinkage(step)
            if step.delayed:
                signal, self.waiting[row, n_waiting] = signal if fill else self.waiting[row, n_waiting], signal
                n_waiting += 1
            if step.wave != PLAIN:
                signal = sin(signal) if step.wave == SINE else cos(signal)
            # A bound must not make an infinite reading look sound.
            value = clamp(signal - step.offset, step.low, step.high) * step.scale if isfinite(signal) else NAN
            newest = &self.inputs[row, step.newest]
            for age in range(step.frames - 1, 0, -1):
                newest[age * step.stride] = value if fill else newest[(age - 1) * step.stride]
            newest[0] = value

    cdef double shrinkage(self, Gather* step) noexcept:
        cdef Py_ssize_t i
        cdef double squares = 0
        for i in range(step.width):
            squares += self.signals[step[i - step.place].source] ** 2
        return step.max_norm / sqrt(squares) if squares > step.max_norm ** 2 else 1


def reads(plan, name):
    kind, start = SIGNALS.fields[name]
    return np.isin(plan["source"] - start // sizeof(double), range(kind.shape[0])).any()


def signal_starts(RobotState state not None, n_outputs):
    """Where each signal begins. A joint's signal repeats every len(JOINT_SIGNALS) places."""
    starts = {name: SIGNALS.fields[name][1] // sizeof(double) for name in SIGNALS.names}
    joints = sizeof(Signals) // sizeof(double)
    starts.update({name: joints + place for place, name in enumerate(JOINT_SIGNALS)})
    starts["output"] = joints + len(JOINT_SIGNALS) * state.n_joints
    starts["channels"] = starts["output"] + n_outputs
    starts["external"] = starts["channels"] + state.channel_width
    return starts
