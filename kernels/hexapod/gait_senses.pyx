"""What an adapting network sees of a hexapod."""

from libc.math cimport M_PI, cos, hypot, isnan, sin
from libc.string cimport memset

from gaitd.kernels.hexapod.cpg cimport Rhythm
from gaitd.kernels.control.rotation cimport pitch_of, roll_of
from gaitd.kernels.control.state cimport Body, JointSample, clamp, gravity_in_body
from gaitd.kernels.estimation.vectors cimport Vec

import numpy as np

cdef enum:
    LOOKS = 6

cdef double[LOOKS] LOOK_AHEAD_M = [-0.04, 0, 0.04, 0.08, 0.14, 0.22]  # along a stride, from its middle
cdef double LEAST_HITS = 0.5
cdef double RISE_UNIT_M = 0.05
RISE_M = RISE_UNIT_M  # of a feature of 1, at full size

_LEGS = [f"{pair}_{role}" for pair in ("front", "middle", "rear") for role in ("swing", "stance")]
_PER_LEG = [f"{leg}_{what}" for leg in _LEGS for what in ("force_x", "force_z", "height")]
_GROUND = [f"{leg}_{what}" for leg in _LEGS for what in [f"rise_{k}" for k in range(LOOKS)] + ["seen"]]
_TRACKED = ("tracked", "progress_now", "progress_step", "progress_cycle", "behind_best", "stalled")
_ONBOARD = ("step_height", "shift", "headroom", "phase_sin", "phase_cos", "speed", "roll", "pitch")
_ONBOARD += ("roll_rate", "pitch_rate", "yaw_rate", *_PER_LEG)
FEATURES = {
    "paper": ("step_height_cm", "shift_cm", "roll_rad", "pitch_rad", "distance_m"),
    "onboard": _ONBOARD,
    "tracked": (*_ONBOARD, *_TRACKED),
    "ranging": (*_ONBOARD, *_GROUND),
    "all": (*_ONBOARD, *_TRACKED, *_GROUND),
}

cdef double[3] PROGRESS_WINDOW_S = [0.15, 0.7, 2.0]
cdef double STALL_M = 0.03
cdef double SHIPPED_KG = 8
cdef double MAX_FEATURE = 5

cdef Memory a_memory
MEMORY = np.asarray(<Memory[:1]>&a_memory).dtype


cdef class Senses(Rows):
    """Takes in every tick's readings, and sums them up in `observation` when a decision is due."""

    def __init__(self, Cpg cpg, settings, observation, HeightMap ground=None):
        """Without a `ground`, none of it has been seen."""
        if ground is not None and ground.batch != cpg.batch:
            raise ValueError("the height map is of other robots")
        names = FEATURES[settings.sensing]
        self.cpg, self.ground, self.size, self.weight = cpg, ground, settings.size, settings.mass_kg / SHIPPED_KG
        self.paper, self.looks = settings.sensing == "paper", _GROUND[0] in names and ground is not None
        self.tracks = self.paper or "tracked" in names
        self.features = observation.reshape(cpg.batch, len(names))
        self.allocate(MEMORY, cpg.batch)

    cdef void begin(self, Py_ssize_t row) noexcept nogil:
        cdef Memory* memory = self.memory(row)
        cdef Body* body = self.cpg.state.body(row)
        cdef int k
        memset(memory, 0, sizeof(Memory))
        if not self.tracks:
            return
        memory.shift_m = self.cpg.rhythm(row).shift_m
        memory.course[0], memory.course[1] = cos(body.heading_world_rad), sin(body.heading_world_rad)
        memory.progress[0] = memory.progress[1] = memory.progress[2] = 1
        for k in range(2):
            memory.origin_m[k] = memory.position_m[k] = body.position_world_m[k]

    cdef void take_in(self, Py_ssize_t row) noexcept nogil:
        if self.tracks:
            self.track(row)
        if not self.paper:
            self.feel(row)

    cdef void observe(self, Py_ssize_t row, double headroom_m) noexcept nogil:
        cdef Body* body = self.cpg.state.body(row)
        cdef double roll_rad = roll_of(body.quat_wxyz), pitch_rad = pitch_of(body.quat_wxyz)
        cdef float* out = &self.features[row, 0]
        if self.paper:
            out[0], out[1] = 100 * self.cpg.rhythm(row).height_m, 100 * self.cpg.rhythm(row).shift_m
            out[2], out[3], out[4] = roll_rad, pitch_rad, self.memory(row).distance_m
        else:
            self.describe(row, roll_rad, pitch_rad, headroom_m)

    cdef void track(self, Py_ssize_t row) noexcept nogil:
        cdef Memory* memory = self.memory(row)
        cdef Body* body = self.cpg.state.body(row)
        cdef double x_m = body.position_world_m[0], y_m = body.position_world_m[1], dt = self.cpg.period_s
        cdef double shift_m = self.cpg.rhythm(row).shift_m
        cdef double moved_m = (x_m - memory.position_m[0]) * cos(body.heading_world_rad)
        moved_m += (y_m - memory.position_m[1]) * sin(body.heading_world_rad)
        # Shifting the body is not progress.
        cdef double share = (moved_m - (shift_m - memory.shift_m)) / dt
        share /= max(self.cpg.intent.at(row).velocity_body[0], 0.02 * self.size)
        cdef int k
        for k in range(3):
            memory.progress[k] += (share - memory.progress[k]) * dt / PROGRESS_WINDOW_S[k]
        memory.position_m[0], memory.position_m[1], memory.shift_m = x_m, y_m, shift_m
        memory.distance_m = (x_m - memory.origin_m[0]) * memory.course[0]
        memory.distance_m += (y_m - memory.origin_m[1]) * memory.course[1]
        memory.travel_m += moved_m
        memory.best_m = max(memory.best_m, memory.travel_m)
        memory.stalled_s += dt
        if memory.best_m >= memory.milestone_m + STALL_M * self.size:
            memory.milestone_m, memory.stalled_s = memory.best_m, 0

    cdef void feel(self, Py_ssize_t row) noexcept nogil:
        cdef Memory* memory = self.memory(row)
        cdef double[3] foot_m, force_n
        cdef int i
        for i in range(N_LEGS):
            self.measure_leg(row, i, foot_m, force_n)
            memory.force_x_sum[i] += force_n[0]
            memory.force_z_sum[i] += force_n[2]
        for i in range(3):
            memory.gyro_sum[i] += self.cpg.state.body(row).gyro_body_rad_s[i]
        memory.samples += 1

    cdef void measure_leg(self, Py_ssize_t row, int leg, double* foot_m, double* force_n) noexcept nogil:
        cdef double[3] angles_rad, load_nm
        cdef JointSample* joint
        cdef int k
        for k in range(3):
            joint = &self.cpg.state.joints(row)[self.cpg.legs.leg[leg].joint[k]]
            angles_rad[k] = joint.pos_rad
            load_nm[k] = joint.torque_nm - self.cpg.legs.damping_nm_s_rad * joint.vel_rad_s
        self.cpg.legs.locate(leg, angles_rad, load_nm, foot_m, force_n)

    cdef void look(self, Py_ssize_t row, int leg, float* out) noexcept nogil:
        """How high this foot must be lifted to clear the ground along its way, and how much of that was seen."""
        cdef Rhythm* rhythm = self.cpg.rhythm(row)
        cdef double* neutral_m = self.cpg.legs.leg[leg].neutral_m
        cdef double x_m = rhythm.reach_x_m[leg], y_m = rhythm.reach_y_m[leg], stride_m = hypot(x_m, y_m), rise_m
        cdef double dx = x_m / stride_m if stride_m > 0 else 1, dy = y_m / stride_m if stride_m > 0 else 0, way_m
        cdef Vec foot_m
        cdef int k, seen = 0
        for k in range(LOOKS):
            way_m = self.size * LOOK_AHEAD_M[k]
            foot_m = self.ground.underfoot(row, neutral_m[0] - rhythm.shift_m + way_m * dx, neutral_m[1] + way_m * dy)
            rise_m = self.ground.height_at(row, foot_m, LEAST_HITS) - foot_m.z + self.cpg.rise_m(rhythm.height_m)
            out[k] = 0 if isnan(rise_m) else rise_m / self.size / RISE_UNIT_M
            seen += not isnan(rise_m)
        out[LOOKS] = seen / <double>LOOKS

    cdef void describe(self, Py_ssize_t row, double roll_rad, double pitch_rad, double headroom_m) noexcept nogil:
        """Features near unit size. Every second step is mirrored, so that one lesson serves both tripods."""
        cdef Memory* memory = self.memory(row)
        cdef Rhythm* rhythm = self.cpg.rhythm(row)
        cdef float* out = &self.features[row, 0]
        cdef double phase = rhythm.phase[0] if rhythm.stepping else rhythm.start_phase
        # The nudge puts a decision that falls on a change of tripod on the same side whatever the rounding.
        cdef int mirrored = 0.5 <= phase + 1e-6 < 1
        cdef double flip = 1 - 2 * mirrored, mean = 1 / memory.samples, size = self.size
        out[0], out[1] = (rhythm.height_m / size - 0.05) / 0.03, rhythm.shift_m / size / 0.05
        out[2] = min(headroom_m / size, 0.04) / 0.02 - 1
        out[3], out[4] = sin(4 * M_PI * phase), cos(4 * M_PI * phase)
        out[5] = self.cpg.intent.at(row).velocity_body[0] / size / 0.08 - 1
        out[6], out[7] = flip * roll_rad / 0.08, pitch_rad / 0.1
        out[8], out[9] = flip * memory.gyro_sum[0] * mean / 0.2, memory.gyro_sum[1] * mean / 0.15
        out[10] = flip * memory.gyro_sum[2] * mean / 0.1
        cdef double[N_LEGS] depth_m
        cdef double[3] foot_m, force_n, down
        cdef double deepest_m = -1
        cdef int i, leg
        gravity_in_body(self.cpg.state.body(row).quat_wxyz, down)
        for i in range(N_LEGS):
            self.measure_leg(row, i, foot_m, force_n)
            depth_m[i] = foot_m[0] * down[0] + foot_m[1] * down[1] + foot_m[2] * down[2]
            deepest_m = max(deepest_m, depth_m[i])
        for i in range(N_LEGS):
            leg = i ^ mirrored ^ (i // 2 == 1)  # the right front swings with the left middle
            out[11 + 3 * i] = memory.force_x_sum[leg] * mean / self.weight / 10
            out[12 + 3 * i] = memory.force_z_sum[leg] * mean / self.weight / 15
            out[13 + 3 * i] = (deepest_m - depth_m[leg]) / size / 0.04
            memory.force_x_sum[leg] = memory.force_z_sum[leg] = 0
            if self.looks:
                self.look(row, leg, out + self.features.shape[1] - (N_LEGS - i) * (LOOKS + 1))
        memory.samples = memory.gyro_sum[0] = memory.gyro_sum[1] = memory.gyro_sum[2] = 0
        if self.tracks:
            out[29] = 1
            for i in range(3):
                out[30 + i] = memory.progress[i] - 1
            out[33], out[34] = (memory.best_m - memory.travel_m) / size / 0.08, memory.stalled_s / 4
        for i in range(self.features.shape[1]):
            out[i] = clamp(out[i], -MAX_FEATURE, MAX_FEATURE)
