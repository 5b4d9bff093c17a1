"""The ground around each robot, as its range sensor saw it. Odometry keeps it in place as the robot walks over it."""

from libc.math cimport M_PI, NAN, fabs, floor, hypot, remainder

from gaitd.kernels.control.rotation cimport yaw_of
from gaitd.kernels.estimation.estimate cimport Estimate
from gaitd.kernels.estimation.vectors cimport about, add, load, load_quat, rotate, scale, store, store_quat, times, vec

import numpy as np

from gaitd.kernels.schema.range_sensor import BEAM_ANGLES_RAD, SCAN

cdef double CELLS_PER_STAND = 4.5
cdef double MAX_SCAN_AGE_S = 0.15  # the body has moved on from where an older one was taken
cdef int MAX_HITS = 8  # a cell is the mean of about this many, so that a new look overrules an old one
# In cells walked. Odometry's height drifts with each step, so an older cell would stand out beside a new one.
cdef int MAX_AGE = REACH_CELLS + 14  # by then the rear feet have passed it
cdef double JUMP_M = 0.03  # beyond noise: the beam is climbing a face, and a mean would hide how high that is
cdef double RIM_STANDS = 1.7  # below the body, like the next
cdef double DEEP_STANDS = 3.5  # this is no far slope, and must stop a robot that never saw the edge
cdef double MAX_POSITION_M = 1e6

cdef Place a_place
PLACE = np.asarray(<Place[:1]>&a_place).dtype


def beams_in_body(sensor):
    """A unit vector for each beam."""
    roll_rad, pitch_rad, yaw_rad = sensor.mount_rpy_rad
    cdef Quat mount = times(about(vec(0, 1, 0), pitch_rad), about(vec(1, 0, 0), roll_rad))
    cdef Vec beam
    mount, beams = times(about(vec(0, 0, 1), yaw_rad), mount), []
    for angle_rad in BEAM_ANGLES_RAD:
        beam = rotate(times(mount, about(vec(0, 0, 1), angle_rad)), vec(1, 0, 0))
        beams.append((beam.x, beam.y, beam.z))
    return np.array(beams)


cdef class HeightMap(Rows):
    """`heights_m`, `hits` and `ages` have a square for each robot, in which cell (i, j) of odometry's grid is at (i, j)
    modulo the side. `soles_m` is where the feet touch level ground, in the body's frame.
    """

    def __init__(self, sensor, soles_m, RobotState state not None):
        self.state, self.scan_at, self.beams = state, state.channel_starts[SCAN], beams_in_body(sensor)
        if state.channel_specs[SCAN].width != len(BEAM_ANGLES_RAD):
            raise ValueError("the channel has not one value for each beam")
        self.sensor_m = vec(sensor.position_m[0], sensor.position_m[1], sensor.position_m[2])
        self.stand_m = -np.mean(soles_m[:, 2])
        self.cell_m = self.stand_m / CELLS_PER_STAND
        self.own_radius_m = np.hypot(soles_m[:, 0], soles_m[:, 1]).max() + 2 * self.cell_m
        self.allocate(PLACE, state.batch if state.batched else None)
        self.expose(self.records, "")
        self.heights_m = np.zeros((self.batch, CELLS, CELLS), np.float32)
        self.hits, self.ages = np.zeros((2, self.batch, CELLS, CELLS), np.uint8)
        self.height_cells = <float*><size_t>self.heights_m.ctypes.data
        self.hit_cells = <unsigned char*><size_t>self.hits.ctypes.data
        self.age_cells = <unsigned char*><size_t>self.ages.ctypes.data

    @property
    def memory(self):
        return {"place": self.records, "heights_m": self.heights_m, "hits": self.hits, "ages": self.ages}

    def forget(self, rows=slice(None)):
        self.hits[rows] = self.heights_m[rows] = self.ages[rows] = 0

    def step(self, Estimate estimate not None):
        """Move with the body, and take in each scan once."""
        if estimate.batch != self.batch:
            raise ValueError("the estimate is of other robots")
        cdef Py_ssize_t row
        cdef const double* ranges_m
        cdef double age_s
        for row in range(self.batch):
            self.follow(row, estimate.body(row))
            ranges_m = self.state.channel_values(row) + self.scan_at
            age_s = ranges_m[self.beams.shape[0]]
            if age_s <= min(self.place(row).scan_age_s, MAX_SCAN_AGE_S) and not estimate.body(row).lost:
                self.add_scan(row, ranges_m)
            self.place(row).scan_age_s = age_s

    def known_m(self, Py_ssize_t row=0):
        """The middle and the height of each cell that has been seen, in the odometry frame."""
        middle = self.data.view(PLACE)["middle"][row, 0]
        cells = np.argwhere(self.hits[row])
        places = (cells - middle + CELLS // 2) % CELLS + middle - CELLS // 2
        return np.column_stack([(places + 0.5) * self.cell_m, self.heights_m[row][tuple(cells.T)]])

    cdef void follow(self, Py_ssize_t row, const BodyEstimate* found) noexcept nogil:
        """Cells that fall off one side come back empty on the other."""
        cdef Place* place = self.place(row)
        cdef long axis, now, was, line, first, k
        cdef Py_ssize_t at
        if not fabs(found.position_m[0]) + fabs(found.position_m[1]) < MAX_POSITION_M:
            return
        cdef Quat drift = about(vec(0, 0, 1), found.heading_rad - yaw_of(found.quat_wxyz))
        store_quat(place.quat_wxyz, times(drift, load_quat(found.quat_wxyz)))
        store(place.position_m, load(found.position_m))
        for axis in range(2):
            was, now = <long>place.middle[axis], <long>floor(found.position_m[axis] / self.cell_m)
            place.middle[axis], first = now, min(was, now) + CELLS // 2
            for line in range(first, first + min(max(now - was, was - now), CELLS)):
                for k in range(CELLS):
                    at = self.cell(row, k, line) if axis else self.cell(row, line, k)
                    self.hit_cells[at], self.height_cells[at] = 0, 0
        self.grow_older(row, found)

    cdef void grow_older(self, Py_ssize_t row, const BodyEstimate* found) noexcept nogil:
        """Each time that the body has moved by a cell, or has turned its feet as far."""
        cdef double* mark = self.place(row).aged_at
        cdef double moved_m = hypot(found.position_m[0] - mark[0], found.position_m[1] - mark[1])
        cdef double turned_m = self.own_radius_m * fabs(remainder(found.heading_rad - mark[2], 2 * M_PI))
        cdef Py_ssize_t at
        if moved_m < self.cell_m and turned_m < self.cell_m:
            return
        mark[0], mark[1], mark[2] = found.position_m[0], found.position_m[1], found.heading_rad
        for at in range(row * CELLS * CELLS, (row + 1) * CELLS * CELLS):
            self.age_cells[at] += self.hit_cells[at] > 0
            if self.age_cells[at] > MAX_AGE:
                self.hit_cells[at], self.height_cells[at], self.age_cells[at] = 0, 0, 0

    cdef void add_scan(self, Py_ssize_t row, const double* ranges_m) noexcept nogil:
        cdef Quat attitude = load_quat(self.place(row).quat_wxyz)
        cdef Vec sensor_m = rotate(attitude, self.sensor_m), ray_m, point_m, rim_m
        cdef double away_m, reach_m = REACH_CELLS * self.cell_m - hypot(sensor_m.x, sensor_m.y)
        cdef Py_ssize_t beam
        for beam in range(self.beams.shape[0]):
            ray_m = scale(ranges_m[beam], rotate(attitude, load(&self.beams[beam, 0])))
            point_m, away_m = add(sensor_m, ray_m), hypot(ray_m.x, ray_m.y)
            # The robot's own legs, and whatever covers the sensor, are no ground.
            if not (ranges_m[beam] > 0 and hypot(point_m.x, point_m.y) > self.own_radius_m):
                continue
            if away_m > reach_m:
                # A beam that leaves the map well below the feet shows that the ground at the rim is lower still.
                rim_m = add(sensor_m, scale(reach_m / away_m, ray_m))
                if rim_m.z > -RIM_STANDS * self.stand_m:
                    continue
                point_m = vec(rim_m.x, rim_m.y, point_m.z if point_m.z < -DEEP_STANDS * self.stand_m else rim_m.z)
            self.add_point(row, add(load(self.place(row).position_m), point_m))

    cdef void add_point(self, Py_ssize_t row, Vec point_m) noexcept nogil:
        cdef Py_ssize_t at = self.cell(row, <long>floor(point_m.x / self.cell_m), <long>floor(point_m.y / self.cell_m))
        cdef double above_m = point_m.z - self.height_cells[at]
        self.hit_cells[at], self.age_cells[at] = min(self.hit_cells[at] + 1, MAX_HITS), 0
        self.height_cells[at] += above_m / (min(self.hit_cells[at], 2) if above_m > JUMP_M else self.hit_cells[at])

    cdef Vec underfoot(self, Py_ssize_t row, double forward_m, double left_m) noexcept nogil:
        """Where a foot that is not lifted would be, in the odometry frame."""
        cdef Place* place = self.place(row)
        return add(load(place.position_m), rotate(load_quat(place.quat_wxyz), vec(forward_m, left_m, -self.stand_m)))

    cdef double height_at(self, Py_ssize_t row, Vec point_m, double least_hits) noexcept nogil:
        """Between the four nearest cells, each by its nearness and its hits. NaN where too little has been seen."""
        cdef double u = point_m.x / self.cell_m - 0.5, v = point_m.y / self.cell_m - 0.5
        cdef double weight, hits = 0, sum_m = 0
        cdef const double* middle = self.place(row).middle
        if not (fabs(u - middle[0]) < CELLS // 2 - 1 and fabs(v - middle[1]) < CELLS // 2 - 1):
            return NAN
        cdef long i, j
        for i in range(<long>floor(u), <long>floor(u) + 2):
            for j in range(<long>floor(v), <long>floor(v) + 2):
                weight = (1 - fabs(u - i)) * (1 - fabs(v - j)) * self.hit_cells[self.cell(row, i, j)]
                hits += weight
                sum_m += weight * self.height_cells[self.cell(row, i, j)]
        return sum_m / hits if hits >= least_hits else NAN
