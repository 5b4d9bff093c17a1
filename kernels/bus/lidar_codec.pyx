"""The packets of LDROBOT's LD06 and LD19: twelve distances each, between two angles that grow clockwise."""

from libc.math cimport INFINITY, M_PI, fabs, floor, remainder

from gaitd.kernels.bus.stream cimport Stream, little16

from gaitd.kernels.schema.range_sensor import BEAM_ANGLES_RAD, BEAM_STEP_RAD

cdef enum:
    PACKET_BYTES = 47
    POINTS = 12
    TURN = 36000  # in the packets' hundredths of a degree
    MAX_SPAN = 2000  # of one packet. At the fastest spin it is 1,150
    MAX_BEAMS = 256


cdef unsigned char crc8(const unsigned char* data, Py_ssize_t size) noexcept nogil:
    cdef unsigned char crc = 0
    cdef Py_ssize_t i
    cdef int _
    for i in range(size):
        crc ^= data[i]
        for _ in range(8):
            crc = (crc << 1) ^ (0x4D if crc & 0x80 else 0)
    return crc


def lidar_crc(bytes data not None):
    return crc8(data, len(data))


cdef class Ld19Stream(Stream):
    """Each turn adds a scan to `scans`: for each beam, the echo nearest to it in angle, in metres, or else 0.

    `ahead_rad` is the angle, as the lidar counts it, of the middle beam.
    """

    cdef double ahead_rad, step_rad
    cdef int n_beams, last_beam
    cdef double[MAX_BEAMS] ranges_m, misses
    cdef readonly list scans
    cdef readonly double turns_per_s

    def __init__(self, double ahead_rad=0):
        self.ahead_rad, self.step_rad, self.n_beams = ahead_rad, BEAM_STEP_RAD, len(BEAM_ANGLES_RAD)
        self.scans = []
        self.begin_scan()

    cdef void begin_scan(self) noexcept:
        cdef int beam
        self.last_beam = self.n_beams
        for beam in range(self.n_beams):
            self.ranges_m[beam], self.misses[beam] = 0, INFINITY

    cdef Py_ssize_t scan(self, const unsigned char* data, Py_ssize_t size) except -1:
        if data[0] != 0x54:
            return 1
        if size < PACKET_BYTES:
            return 0
        if data[1] != 0x2C or crc8(data, PACKET_BYTES):
            return 1
        cdef int point, first = little16(data + 4), span = (little16(data + 42) - first + 2 * TURN) % TURN
        if span > MAX_SPAN:  # eight bits of checksum let some damage through
            return 1
        self.turns_per_s = little16(data + 2) / 360.0
        for point in range(POINTS):
            self.add((first + span * point / (POINTS - 1.0)) * 2 * M_PI / TURN, little16(data + 6 + 3 * point) / 1000.0)
        return PACKET_BYTES

    cdef void add(self, double clockwise_rad, double range_m) except *:
        cdef double place = remainder(self.ahead_rad - clockwise_rad, 2 * M_PI) / self.step_rad + self.n_beams // 2
        cdef int beam = <int>floor(place + 0.5)
        # The sweep goes from the last beam to the first, so it has ended once it is past that, or is further back.
        if self.last_beam < self.n_beams and not 0 <= beam <= self.last_beam + 1:
            self.scans.append([self.ranges_m[each] for each in range(self.n_beams)])
            self.begin_scan()
        if 0 <= beam < self.n_beams:
            self.last_beam = beam
            if range_m > 0 and fabs(place - beam) < self.misses[beam]:
                self.ranges_m[beam], self.misses[beam] = range_m, fabs(place - beam)
