"""Decide which sensor samples to trust, and what is wrong with the robot. docs/safety.md states the thresholds."""

from libc.math cimport acos, fabs, isfinite, sqrt
from libc.string cimport memcmp, memcpy

from gaitd.kernels.control.channel_gate cimport ChannelGate
from gaitd.kernels.control.headway cimport Headway
from gaitd.kernels.control.state cimport (
    Body, Gait, Intent, JointCommand, JointSample, RobotState, clamp, gravity_in_body
)
from gaitd.kernels.control.strain cimport Finding, Strain
from gaitd.kernels.control.supply cimport Supply
from gaitd.kernels.control.sway cimport Sway

import numpy as np

from gaitd.kernels.control.headway import HEADWAY
from gaitd.kernels.control.strain import STRAIN
from gaitd.kernels.control.supply import SUPPLY
from gaitd.kernels.control.sway import SWAY


cpdef enum Response:
    NONE = 0
    STOP = 1  # stand, and refuse to walk
    LOWER = 2  # stand, lower the robot, then power down
    CUT = 3  # the driver's safe state, now


cpdef enum Cause:
    HEALTHY, TILT, IMU_STALE, IMU_IMPLAUSIBLE, IMU_FROZEN, JOINT_STALE, JOINT_IMPLAUSIBLE, JOINT_FROZEN
    ACTUATOR, HOT, LOW_VOLTAGE, OVERRUNS, CHANNEL_STALE, JOINT_MOVING
    JOINT_MOTIONLESS, JOINT_JAMMED, JOINT_STRAINED, JOINT_SLACK, BLOCKED


cdef double CONFIRM_TICKS = 2  # one sample alone never trips anything
cdef double FROZEN_TICKS = 25
cdef double AT_REST_RAD_S = 0.1  # these two are no more than zero, on a scale that has no code for it
cdef double NO_TORQUE = 0.005  # of max_torque_nm, like the next
cdef double STALL_TORQUE = 0.4  # a motor can saturate well below its rating
cdef double RANGE_MARGIN_RAD = 0.35
cdef double FLOPPED_RAD = 0.8  # the same for a head or an arm, which the floor can push well past its working range
cdef double JUMP_MARGIN_RAD = 0.3
cdef double UNPOWERED_JUMP_RAD = 0.1
cdef double STILL_RAD = 0.03  # positions, since velocities are noisy and some networks tremble while they stand
cdef double STILL_S = 0.5
cdef double MAX_GYRO_RAD_S = 35  # 2000 degrees a second, the full scale of common gyros
cdef double MAX_TILT_RATE_RAD_S = 6
cdef double HOT_S = 0.5
cdef double LOW_VOLTAGE_S = 1.0  # a battery sags for a moment on each hard step
cdef double MAX_OVERRUNS = 5  # one is forgiven each second
cdef double FAR = 1e4  # beyond any real reading, and small enough for float32 arithmetic


cdef struct Sensor:
    double last[10]  # the previous raw reading
    double same_ticks
    double old_ticks
    double rejected  # whether the latest reading was implausible
    double gap_s  # how long the sensor was silent since the trusted reading
    double target_low_rad
    double target_high_rad
    double hot_s
    double low_voltage_s
    double still_at_rad


cdef struct Totals:
    double tilt_rad
    double tilt_ticks
    double overruns
    double still_s


cdef Sensor a_sensor
cdef Totals some_totals
SENSOR = np.asarray(<Sensor[:1]>&a_sensor).dtype
TOTALS = np.asarray(<Totals[:1]>&some_totals).dtype


cdef inline bint within(const double* values, int count, double limit) noexcept:
    cdef int i
    for i in range(count):
        if not fabs(values[i]) <= limit:  # also false for NaN
            return False
    return True


cdef inline void count_repeats(Sensor* sensor, const double* reading, int count) noexcept:
    sensor.same_ticks = sensor.same_ticks + 1 if memcmp(sensor.last, reading, count * sizeof(double)) == 0 else 1
    memcpy(sensor.last, reading, count * sizeof(double))


cdef class Health:
    """Copies plausible samples into `trusted`, which is always finite apart from ages, and finds the gravest fault."""

    cdef RobotState trusted
    cdef JointCommand sent
    cdef double[:, ::1] joint_limits
    cdef Sensor* sensors  # the joints, then the IMU
    cdef Totals* totals
    cdef double period_s, max_tilt_rad, max_age_s, max_temperature_c, frozen_travel_rad
    cdef bint powered, stepping, marches
    cdef Intent intent
    cdef Sway sway
    cdef Headway headway
    cdef Strain strain
    cdef Supply supply
    cdef ChannelGate gate
    cdef Py_ssize_t[:, ::1] needs  # each channel that the policy cannot do without, and the response to its loss
    cdef public bint allows_any_tilt
    cdef readonly object memory
    cdef readonly double elapsed_s  # since the last tick, and never less than a period
    cdef readonly int response, cause, cannot_walk, lost
    cdef readonly Py_ssize_t joint, silent_joints
    cdef readonly double value, limit
    cdef readonly str channel  # the one that is stale
    cdef readonly bint still  # whether the legs have come to rest, so that the robot can do without balancing
    cdef readonly bint disturbed  # whether something is upsetting the body's balance

    def __init__(self, robot, least_voltages_v, policy, RobotState trusted, Intent intent not None, JointCommand sent):
        joints, safety = robot.joints.values(), robot.safety
        self.joint_limits = np.array([
            (*joint.range_rad, joint.max_speed_rad_s, CUT, joint.max_torque_nm) for joint in joints
        ])
        if not len(self.joint_limits) == trusted.n_joints == sent.n_joints:
            raise ValueError("the monitor's buffers differ in their number of joints")
        self.trusted, self.intent, self.sent, self.period_s = trusted, intent, sent, policy.period_s
        self.max_tilt_rad, self.max_age_s = safety.max_tilt_rad, safety.max_sample_age_s
        self.max_temperature_c, self.frozen_travel_rad = safety.max_temperature_c, safety.frozen_travel_rad
        self.gate = ChannelGate(trusted)
        self.memory = np.zeros((), [
            ("totals", TOTALS), ("sensors", SENSOR, (len(joints) + 1,)),
            ("sway", SWAY), ("late_rad", float, (len(joints),)),
            ("strain", STRAIN, (len(joints),)), ("supply", SUPPLY, (len(joints),)), ("headway", HEADWAY),
        ])
        self.sway = Sway(self.memory["sway"], self.memory["late_rad"], trusted, intent, self.period_s)
        self.headway = Headway(self.memory["headway"], self.period_s)
        self.strain = Strain(self.memory["strain"], joints, self.period_s, self.frozen_travel_rad)
        self.supply = Supply(self.memory["supply"], least_voltages_v, safety.min_voltage_v is None, self.period_s)
        self.totals = <Totals*><size_t>self.memory.ctypes.data
        self.sensors = <Sensor*>(self.totals + 1)
        self.watch(policy, policy.joints)

    def watch(self, policy, legs):
        """Grade what is lost by what this policy needs. `legs` are the joints of the gait."""
        cdef Py_ssize_t j
        for j in range(self.trusted.n_joints):
            # Losing a joint that the policy does not drive, such as the head, is no reason to drop the robot.
            self.joint_limits[j, 3] = <int>(CUT if j in legs else STOP)
        self.sway.driven = np.isin(range(self.trusted.n_joints), legs).view(np.uint8)
        self.marches = policy.steps_while_standing
        self.headway.top_m_s = policy.velocity_ranges[0][1] if policy.keeps_pace else 0
        self.headway.slowed, self.headway.topped = policy.slowed, policy.topped
        self.needs = np.array([
            (index, LOWER if name in policy.needs_to_stand else NONE)
            for index, name in enumerate(self.gate.names) if name in policy.needs_to_walk
        ], np.intp).reshape(-1, 2)

    def unsettle(self):
        """A policy is taking over, which sways the body too."""
        self.sway.unsettle()

    @property
    def min_voltages_v(self):
        """The limits in force at the motors that report a voltage, each once."""
        return self.supply.limits_v()

    def stale(self, names):
        """The first of these channels that is too old, if one is."""
        for index, name in enumerate(self.gate.names):
            if name in names and self.gate.is_stale(index):
                return name

    def inspect(self, RobotState state not None):
        if state.n_joints != self.trusted.n_joints:
            raise ValueError(f"the state has {state.n_joints} joints, and the robot {self.trusted.n_joints}")
        cdef Py_ssize_t j
        self.powered = self.sent.power(0)[0] != 0
        self.response, self.cause, self.cannot_walk, self.joint = NONE, HEALTHY, HEALTHY, -1
        self.still = self.totals.still_s >= STILL_S - 1e-9  # from memory, which a rehearsal or a snapshot restores
        self.stepping = self.intent.at(0).gait != <double>Gait.STAND
        self.silent_joints = 0
        self.check_time(state.body(0))
        self.check_imu(state.body(0))
        for j in range(state.n_joints):
            self.check_joint(j, &state.joints(0)[j])
        self.gate.admit(state, self.elapsed_s)

    def assess(self, int lost):
        """After `inspect`, once the estimator has had its turn. `lost` is why its estimate is, if it is."""
        self.lost = lost
        self.check_needs()
        self.check_stillness()
        if self.headway.is_blocked(self.trusted.body(0), self.intent.at(0)):
            self.report(STOP, BLOCKED, -1, max(self.headway.share, 0))
        self.disturbed = self.sway.disturbed(self.stepping or self.marches)

    cdef void report(self, int response, int cause, Py_ssize_t joint, double value, double limit=0) noexcept:
        if response > self.response:
            self.response, self.cause, self.joint, self.value, self.limit = response, cause, joint, value, limit

    cdef bint lasted(self, double so_far, double needed) noexcept:
        # With power off, nothing is gained by waiting: any doubt blocks a rise.
        return so_far >= needed - 1e-9 if self.powered else so_far > 0

    cdef void check_time(self, Body* raw) noexcept:
        cdef Body* body = self.trusted.body(0)
        self.elapsed_s = self.period_s
        if isfinite(raw.time_s):
            self.elapsed_s = clamp(raw.time_s - body.time_s, self.period_s, FAR)
            body.time_s = raw.time_s
        self.totals.overruns = max(self.totals.overruns - self.elapsed_s, 0) + (raw.missed_ticks > 0)
        self.totals.overruns = min(self.totals.overruns, MAX_OVERRUNS + 1)
        if self.totals.overruns > MAX_OVERRUNS:
            self.report(STOP, OVERRUNS, -1, 0)

    cdef bint too_old(self, Sensor* sensor, double* age_s, bint accepted, double raw_age_s) noexcept:
        age_s[0] = raw_age_s if accepted else age_s[0] + self.elapsed_s
        if accepted:
            sensor.gap_s = raw_age_s
        sensor.old_ticks = sensor.old_ticks + 1 if age_s[0] > self.max_age_s + 1e-9 else 0
        return self.lasted(sensor.old_ticks, CONFIRM_TICKS)

    cdef bint jumped(self, Sensor* sensor, double change_rad, double max_rate_rad_s) noexcept:
        # The allowance grows while a sensor is silent but not while it disagrees, so a lasting jump is never accepted.
        if not sensor.rejected:
            sensor.gap_s += self.elapsed_s
        return self.powered and change_rad > JUMP_MARGIN_RAD + max_rate_rad_s * sensor.gap_s

    cdef void check_imu(self, Body* raw) noexcept:
        cdef Body* body = self.trusted.body(0)
        cdef Sensor* sensor = &self.sensors[self.trusted.n_joints]
        cdef double quat[4]
        cdef double down[3]
        cdef double was_down[3]
        cdef double norm = 0, cosine = 0
        cdef int i
        for i in range(4):
            norm += raw.quat_wxyz[i] * raw.quat_wxyz[i]
        norm = sqrt(norm)
        cdef bint present = 0 <= raw.imu_age_s <= FAR, plausible = fabs(norm - 1) <= 0.1
        if plausible:
            for i in range(4):
                quat[i] = raw.quat_wxyz[i] / norm
            gravity_in_body(quat, down)
            gravity_in_body(body.quat_wxyz, was_down)
            cosine = down[0] * was_down[0] + down[1] * was_down[1] + down[2] * was_down[2]
            self.totals.tilt_rad = acos(clamp(-down[2], -1, 1))
        plausible &= not self.jumped(sensor, acos(clamp(cosine, -1, 1)), MAX_TILT_RATE_RAD_S)
        plausible &= within(raw.gyro_body_rad_s, 3, MAX_GYRO_RAD_S) and within(raw.accel_body_m_s2, 3, FAR)
        sensor.rejected = present and not plausible
        if present and plausible:
            memcpy(body.quat_wxyz, quat, sizeof(quat))
            memcpy(body.gyro_body_rad_s, raw.gyro_body_rad_s, sizeof(raw.gyro_body_rad_s))
            memcpy(body.accel_body_m_s2, raw.accel_body_m_s2, sizeof(raw.accel_body_m_s2))
        if self.too_old(sensor, &body.imu_age_s, present and plausible, raw.imu_age_s):
            self.report(CUT, IMU_IMPLAUSIBLE if sensor.rejected else IMU_STALE, -1, body.imu_age_s)
        # Tilt counts even in a sample rejected as a jump: a hard fall looks like one.
        cdef bint tilted = self.totals.tilt_rad > self.max_tilt_rad and not self.allows_any_tilt
        self.totals.tilt_ticks = self.totals.tilt_ticks + 1 if tilted else 0
        if self.lasted(self.totals.tilt_ticks, CONFIRM_TICKS):
            self.report(CUT, TILT, -1, self.totals.tilt_rad)
        count_repeats(sensor, raw.quat_wxyz, 10)  # with the gyro and accelerometer, which follow it
        if sensor.same_ticks >= FROZEN_TICKS:
            self.report(CUT, IMU_FROZEN, -1, FROZEN_TICKS)

    cdef void check_joint(self, Py_ssize_t j, JointSample* raw) noexcept:
        cdef JointSample* joint = &self.trusted.joints(0)[j]
        cdef Sensor* sensor = &self.sensors[j]
        cdef double* limits = &self.joint_limits[j, 0]
        cdef double max_speed_rad_s = limits[2], age_s = joint.age_s, target_rad = self.sent.joints(0)[j].pos_rad
        cdef int if_lost = <int>limits[3]
        cdef double margin_rad = FLOPPED_RAD if self.allows_any_tilt and if_lost == STOP else RANGE_MARGIN_RAD
        cdef bint present = 0 <= raw.age_s <= FAR
        cdef bint plausible = (
            not self.jumped(sensor, fabs(raw.pos_rad - joint.pos_rad), 2 * max_speed_rad_s)
            and limits[0] - margin_rad <= raw.pos_rad <= limits[1] + margin_rad
            and fabs(raw.vel_rad_s) <= 20 + 5 * max_speed_rad_s
            and within(&raw.torque_nm, 3, FAR)  # with the temperature and voltage, which follow it
            and 0 <= raw.error <= FAR
        )
        sensor.rejected = present and not plausible
        if present and plausible:
            # A rise starts from this sample, so it must agree with the one before.
            if not self.powered and isfinite(age_s) and fabs(raw.pos_rad - joint.pos_rad) > UNPOWERED_JUMP_RAD:
                self.report(STOP, JOINT_MOVING, j, raw.pos_rad)
            joint[0] = raw[0]
        if self.too_old(sensor, &age_s, present and plausible, raw.age_s):
            if sensor.rejected:
                self.report(if_lost, JOINT_IMPLAUSIBLE, j, raw.pos_rad)
            else:
                self.silent_joints += 1
                self.report(if_lost, JOINT_STALE, j, age_s)
        joint.age_s = age_s
        if 0 < raw.error <= FAR:
            self.report(if_lost, ACTUATOR, j, raw.error)

        count_repeats(sensor, &raw.pos_rad, 3)  # with the velocity and torque
        if sensor.same_ticks == 1 or not self.powered:
            sensor.target_low_rad = sensor.target_high_rad = target_rad
        sensor.target_low_rad = min(sensor.target_low_rad, target_rad)
        sensor.target_high_rad = max(sensor.target_high_rad, target_rad)
        if sensor.target_high_rad - sensor.target_low_rad <= self.frozen_travel_rad:
            sensor.same_ticks = min(sensor.same_ticks, 2)  # the count starts once the joint should have moved
        elif sensor.same_ticks >= FROZEN_TICKS:
            self.check_repeats(j, joint, if_lost)
        self.check_strain(j, joint, if_lost)

        sensor.hot_s = sensor.hot_s + self.period_s if joint.temperature_c > self.max_temperature_c else 0
        if self.lasted(sensor.hot_s, HOT_S):
            self.report(LOWER, HOT, j, joint.temperature_c)
        cdef double limit_v = self.supply.limit_v(j, joint.voltage_v, self.powered)
        sensor.low_voltage_s = sensor.low_voltage_s + self.period_s if 0 < joint.voltage_v < limit_v else 0
        if self.lasted(sensor.low_voltage_s, LOW_VOLTAGE_S):
            self.report(LOWER, LOW_VOLTAGE, j, joint.voltage_v, limit_v)

    cdef void check_repeats(self, Py_ssize_t j, JointSample* joint, int if_lost) noexcept:
        """A jammed joint repeats its sample too, so only one that no jam could give is taken for a frozen sensor."""
        cdef double torque = fabs(joint.torque_nm) / self.joint_limits[j, 4], margin_rad = self.frozen_travel_rad / 4
        cdef Sensor* sensor = &self.sensors[j]
        cdef bint pulled_both_ways = (
            sensor.target_low_rad + margin_rad < joint.pos_rad < sensor.target_high_rad - margin_rad
        )
        cdef bint should_vary = torque > NO_TORQUE and (torque < STALL_TORQUE or pulled_both_ways)
        if should_vary or fabs(joint.vel_rad_s) > AT_REST_RAD_S:
            self.report(if_lost, JOINT_FROZEN, j, FROZEN_TICKS)
        elif torque <= NO_TORQUE:
            self.report(STOP, JOINT_MOTIONLESS, j, FROZEN_TICKS)

    cdef void check_strain(self, Py_ssize_t j, JointSample* joint, int if_lost) noexcept:
        if not self.powered:
            self.strain.relax(j)
            return
        cdef Finding found = self.strain.check(j, joint, &self.sent.joints(0)[j], self.stepping and not self.still)
        cdef double off_rad = fabs(self.sent.joints(0)[j].pos_rad - joint.pos_rad)
        if found == Finding.STUCK:
            self.report(STOP, JOINT_JAMMED, j, joint.pos_rad)
        elif found == Finding.LIMP:
            self.report(min(if_lost, LOWER), JOINT_SLACK, j, off_rad)
        elif found != Finding.FOLLOWS:
            self.report(STOP if found == Finding.STRAINED else min(if_lost, LOWER), JOINT_STRAINED, j, off_rad)

    cdef void check_stillness(self) noexcept:
        cdef JointSample* joints = self.trusted.joints(0)
        cdef Py_ssize_t j
        cdef bint moved
        self.totals.still_s += self.period_s
        for j in range(self.trusted.n_joints):
            moved = fabs(joints[j].pos_rad - self.sensors[j].still_at_rad) > STILL_RAD
            if moved and <int>self.joint_limits[j, 3] == CUT:
                self.totals.still_s = 0
        if self.totals.still_s == 0:
            for j in range(self.trusted.n_joints):
                self.sensors[j].still_at_rad = joints[j].pos_rad
        self.still = self.totals.still_s >= STILL_S - 1e-9

    cdef void check_needs(self) noexcept:
        cdef Py_ssize_t i
        for i in range(self.needs.shape[0]):
            if self.gate.is_stale(self.needs[i, 0]) and (not self.cannot_walk or self.needs[i, 1] > self.response):
                self.cannot_walk, self.channel = CHANNEL_STALE, self.gate.names[self.needs[i, 0]]
                self.report(self.needs[i, 1], CHANNEL_STALE, -1, 0)
