"""When an adapting network decides, and what its nine actions do to a hexapod's gait.

Action 3 * (dh + 1) + (dc + 1) moves step height by dh and the body's shift by dc millimetres on each tick it is held.
On a smaller robot the millimetres shrink in proportion.
"""

from libc.math cimport NAN, fabs, floor, isfinite

from gaitd.kernels.hexapod.cpg cimport Cpg, Rhythm, approach
from gaitd.kernels.hexapod.gait_senses cimport Senses
from gaitd.kernels.hexapod.leg_ik cimport N_LEGS
from gaitd.kernels.control.state cimport Gait, Rows, IntentRow, clamp

import numpy as np

from gaitd.kernels.hexapod.gait_senses import FEATURES

cdef enum:
    ACTIONS = 9
    HOLD = 4

# While the network is not steering, the count of its decisions is 0.
PARAMETERS = ("step_height_m", "shift_m", "unreachable_targets", "action", "decisions")

cdef double STEP_M = 0.001
cdef double TOP_STEPS = 10.5


cdef struct Memory:
    double active
    double countdown  # ticks until the next decision
    double action
    double decisions  # in this walk


cdef Memory a_memory
MEMORY = np.asarray(<Memory[:1]>&a_memory).dtype


cdef class Adapter(Rows):
    """On each tick: `sense()`; if it returns True, fill `values` from `observation`; then `act()`."""

    cdef Cpg cpg
    cdef readonly Senses senses
    cdef int repeat
    cdef bint masked, height_first
    cdef double step_m, min_speed_m_s
    cdef double base_height_m, base_shift_m, low_height_m, high_height_m, low_shift_m, high_shift_m
    cdef double[:, ::1] ceilings_m  # for each increment of shift: walking straight, and in any direction
    cdef float[:, ::1] scores
    cdef double[:, ::1] report
    cdef readonly object observation, values, parameters
    cdef readonly bint starting  # whether a walk began in the last `sense`, so that a network must forget

    def __init__(self, Cpg cpg, settings, observation=None, values=None, ground=None):
        """`observation` and `values` may be a network's own float32 buffers. `ground` is the robots' height map."""
        self.cpg, self.step_m, self.min_speed_m_s = cpg, STEP_M * settings.size, settings.min_speed_m_s
        self.repeat, self.masked = settings.action_repeat, settings.mask_unreachable
        self.height_first = settings.height_first
        self.base_height_m, self.base_shift_m = cpg.settings.step_height_m, cpg.settings.shift_m
        self.low_height_m, self.high_height_m = settings.step_height_range_m
        self.low_shift_m, self.high_shift_m = settings.shift_range_m
        self.ceilings_m = np.array([
            cpg.highest_steps_m(self.low_shift_m + self.step_m * k)
            for k in range(round((self.high_shift_m - self.low_shift_m) / self.step_m) + 1)
        ])
        self.allocate(MEMORY, cpg.batch if cpg.batched else None)
        self.expose(self.records, "")
        shape = (self.batch, len(FEATURES[settings.sensing]))
        self.observation = np.zeros(shape, np.float32) if observation is None else observation.reshape(shape)
        self.values = np.zeros((self.batch, ACTIONS), np.float32) if values is None else values.reshape(self.batch, 9)
        self.parameters = np.zeros((self.batch, len(PARAMETERS)))
        self.scores, self.report = self.values, self.parameters
        self.senses = Senses(cpg, settings, self.observation, ground)

    cdef inline Memory* memory(self, Py_ssize_t row) noexcept nogil:
        return <Memory*>(self.start + row * self.row_bytes)

    def reset(self, rows=None):
        for array in (self.data, self.senses.data, self.observation, self.values, self.parameters):
            array[slice(None) if rows is None else rows] = 0

    def sense(self, Py_ssize_t only=-1):
        """Take in this tick's readings, for every row or only one. True when a decision is due."""
        cdef bint due = False
        cdef Py_ssize_t row
        self.starting = False
        for row in range(self.batch):
            if only < 0 or row == only:
                due |= self.sense_row(row)
        return due

    def act(self):
        """Move the gait's parameters, and step it."""
        cdef Py_ssize_t row
        cdef Rhythm* rhythm
        for row in range(self.batch):
            self.act_row(row)
            self.cpg.step_row(row)
            rhythm = self.cpg.rhythm(row)
            self.report[row, 0], self.report[row, 1] = rhythm.height_m, rhythm.shift_m
            self.report[row, 2] = rhythm.unreachable
            self.report[row, 3], self.report[row, 4] = self.memory(row).action, self.memory(row).decisions

    cdef bint sense_row(self, Py_ssize_t row) noexcept:
        cdef Memory* memory = self.memory(row)
        cdef IntentRow* intent = self.cpg.intent.at(row)
        # Networks learn to walk forward. In any other motion the parameters go back to their settings.
        cdef bint forward = intent.gait == <int>Gait.WALK and intent.velocity_body[0] > fabs(intent.velocity_body[1])
        cdef Rhythm* rhythm = self.cpg.rhythm(row)
        # While the legs are first lifting, every walk is still slow.
        if not forward or (intent.velocity_body[0] < self.min_speed_m_s and rhythm.lift[0] == 1):
            memory.active, memory.action, memory.decisions = 0, HOLD, 0
            return False
        if not memory.active:
            memory.active, memory.countdown, self.starting = 1, 0, True
            self.senses.begin(row)
        self.senses.take_in(row)
        if memory.countdown > 0:
            return False
        self.senses.observe(row, self.ceiling_m(rhythm, rhythm.shift_m) - rhythm.height_m)
        return True

    cdef double ceiling_m(self, Rhythm* rhythm, double shift_m) noexcept nogil:
        cdef double place = floor((shift_m - self.low_shift_m) / self.step_m + 0.5), sideways_m = 0
        cdef Py_ssize_t i, k = <Py_ssize_t>min(place, self.ceilings_m.shape[0] - 1) if place > 0 else 0
        for i in range(N_LEGS):
            sideways_m = max(sideways_m, fabs(rhythm.reach_y_m[i]))
        cdef double turned = min(3 * sideways_m / rhythm.goal_length_m, 1.0)
        return self.ceilings_m[k, 0] + turned * (self.ceilings_m[k, 1] - self.ceilings_m[k, 0])

    cdef void act_row(self, Py_ssize_t row) noexcept nogil:
        cdef Memory* memory = self.memory(row)
        cdef Rhythm* rhythm = self.cpg.rhythm(row)
        rhythm.topped = self.cpg.rise_share > 0 and rhythm.height_m > self.high_height_m - TOP_STEPS * self.step_m
        if not memory.active:
            rhythm.goal_height_m, rhythm.goal_shift_m = self.base_height_m, self.base_shift_m
            return
        if memory.countdown <= 0:
            memory.action, memory.countdown = best_action(&self.scores[row, 0]), self.repeat
            memory.decisions += 1
        memory.countdown -= 1
        if not isfinite(memory.action):
            rhythm.goal_height_m = rhythm.goal_shift_m = NAN
            return
        cdef int dh = <int>memory.action // 3 - 1, dc = <int>memory.action % 3 - 1
        cdef double height_m = nudge(rhythm.height_m, dh * self.step_m, self.low_height_m, self.high_height_m)
        cdef double shift_m = nudge(rhythm.shift_m, dc * self.step_m, self.low_shift_m, self.high_shift_m)
        if self.masked:
            if self.height_first and height_m > self.ceiling_m(rhythm, shift_m):
                shift_m = approach(rhythm.shift_m, 0, self.step_m)
            if min(height_m, rhythm.height_m) > self.ceiling_m(rhythm, shift_m):
                shift_m = approach(rhythm.shift_m, shift_m, 0 if fabs(shift_m) > fabs(rhythm.shift_m) else 1)
            if height_m > self.ceiling_m(rhythm, shift_m):
                dh = -1 if rhythm.height_m > self.ceiling_m(rhythm, shift_m) else 0
                height_m = nudge(rhythm.height_m, dh * self.step_m, 0, self.high_height_m)
        rhythm.goal_height_m, rhythm.goal_shift_m = height_m, shift_m


cdef inline double nudge(double value_m, double by_m, double low_m, double high_m) noexcept nogil:
    """One increment, rounded to the micrometre so that going up and back down ends where it began."""
    return clamp(floor((value_m + by_m) * 1e6 + 0.5) / 1e6, low_m, high_m)


cdef inline double best_action(const float* values) noexcept nogil:
    cdef int action, best = HOLD
    for action in range(ACTIONS):
        if not isfinite(values[action]):
            return NAN
        if values[action] > values[best]:
            best = action
    return best
