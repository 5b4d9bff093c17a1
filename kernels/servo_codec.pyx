"""Dynamixel Protocol 2.0 and Feetech STS. A packet is (id, body), where the body lies between length and checksum."""

from libc.math cimport M_PI, isfinite, lround
from libc.string cimport memcpy, memmove

from gaitd.kernels.state cimport JointCommand, clamp
from gaitd.kernels.stream cimport MAX_MOTORS, MotorStream, errors_of, little16, little32
from gaitd.kernels.wiring cimport MotorReading

from gaitd.kernels.body import ActuatorError

cdef enum:
    BROADCAST = 0xFE
    READ = 0x02
    STATUS = 0x55
    SYNC_READ = 0x82
    SYNC_WRITE = 0x83
    FAST_SYNC_READ = 0x8A
    MAX_BODY = 1536  # holds a goal for every id
    CENTRE = 2048
    MAX_ALERTS = 3
    DYNAMIXEL_SAMPLE_BYTES = 21  # from the current (126) to the temperature (146)
    FEETECH_SAMPLE_BYTES = 8  # from the position (56) to the temperature (63)
    DYNAMIXEL_HEALTH_BYTES = 35  # from the torque switch (64), past the hardware error (70), to the watchdog (98)
    FEETECH_HEALTH_BYTES = 4  # from the torque switch (40)

cdef double STEP_RAD = 2 * M_PI / 4096
cdef int OVERHEATED = ActuatorError.OVERHEATED, OVERLOADED = ActuatorError.OVERLOADED, VOLTAGE = ActuatorError.VOLTAGE
cdef int ENCODER = ActuatorError.ENCODER, ELECTRICAL = ActuatorError.ELECTRICAL, TIMED_OUT = ActuatorError.TIMED_OUT
cdef int DISABLED = ActuatorError.DISABLED, OTHER = ActuatorError.OTHER
cdef int DYNAMIXEL_ERRORS[7]  # by bit
cdef int FEETECH_ERRORS[7]
DYNAMIXEL_ERRORS[:] = [VOLTAGE, OTHER, OVERHEATED, ENCODER, ELECTRICAL, OVERLOADED, OTHER]
FEETECH_ERRORS[:] = [VOLTAGE, ENCODER, OVERHEATED, ELECTRICAL, OTHER, OVERLOADED, OTHER]
cdef unsigned short CRC_OF_BYTE[256]


cdef void fill_crc_table() noexcept:
    cdef unsigned short crc
    cdef int byte, _bit
    for byte in range(256):
        crc = byte << 8
        for _bit in range(8):
            crc = (crc << 1) ^ (0x8005 if crc & 0x8000 else 0)
        CRC_OF_BYTE[byte] = crc


fill_crc_table()


cdef inline unsigned short crc16(unsigned short crc, const unsigned char* data, Py_ssize_t size) noexcept:
    cdef Py_ssize_t i
    for i in range(size):
        crc = (crc << 8) ^ CRC_OF_BYTE[(crc >> 8) ^ data[i]]
    return crc


def dynamixel_crc(bytes data not None):
    return crc16(0, data, len(data))


def dynamixel_errors(unsigned char hardware_error):
    return errors_of(hardware_error, DYNAMIXEL_ERRORS, 7)


cpdef int from_sign_magnitude(int raw, int sign_bit) noexcept:
    cdef int magnitude = raw & ((1 << sign_bit) - 1)
    return -magnitude if raw >> sign_bit & 1 else magnitude


cpdef int to_sign_magnitude(int value, int sign_bit) noexcept:
    return min(abs(value), (1 << sign_bit) - 1) | (value < 0) << sign_bit


cpdef long goal_steps(double pos_rad) noexcept:
    return lround(clamp(pos_rad / STEP_RAD + CENTRE, 0, 4095))


cdef class ServoStream(MotorStream):
    cdef unsigned char order[MAX_MOTORS]  # of the ids in a sync read
    cdef double torque_nm_per_count[MAX_MOTORS]
    cdef double speed_rad_s_per_count[MAX_MOTORS]
    cdef bytes read_prefix, goal_prefix, health_body
    cdef int goal_bytes, max_body
    cdef int checked_row, suspect_row  # the last to be asked about its health, and one to be asked out of turn or -1

    def __init__(self, ids, readings):
        super().__init__(ids, readings)
        memcpy(self.order, self.ids, MAX_MOTORS)
        self.suspect_row = -1

    cdef bytes wrap(self, int servo_id, const unsigned char* body, Py_ssize_t size):
        raise NotImplementedError

    def frame(self, unsigned char servo_id, bytes body not None):
        if len(body) > self.max_body:
            raise ValueError(f"a packet holds at most {self.max_body} bytes")
        return self.wrap(servo_id, body, len(body))

    def set_units(self, int servo_id, double torque_nm, double speed_rad_s):
        cdef int row = self.row(servo_id)
        self.torque_nm_per_count[row], self.speed_rad_s_per_count[row] = torque_nm, speed_rad_s

    cpdef bytes request(self, double now_s):
        cdef int i
        cdef unsigned char servo_id
        if self.missing:  # each servo waits for the one before it, so the first silent one moves to the end
            for i in range(self.n_motors):
                servo_id = self.order[i]
                if not self.seen[self.row_of_id[servo_id]]:
                    memmove(self.order + i, self.order + i + 1, self.n_motors - i - 1)
                    self.order[self.n_motors - 1] = servo_id
                    break
        self.expect(now_s)
        cdef bytes body = self.read_prefix + self.order[:self.n_motors]
        return self.wrap(BROADCAST, body, len(body))

    cdef bytes health_check(self):
        # Samples tell nothing of torque or of the watchdog, so one servo a tick is asked.
        self.checked_row = (self.checked_row + 1) % self.n_motors
        cdef int row = self.checked_row if self.suspect_row < 0 else self.suspect_row
        self.suspect_row = -1
        return self.wrap(self.ids[row], self.health_body, len(self.health_body))

    cpdef bytes goals(self, JointCommand targets):
        self.check(targets)
        cdef unsigned char body[MAX_BODY]
        cdef Py_ssize_t size = len(self.goal_prefix)
        cdef int row, i
        cdef long steps
        memcpy(body, <const char*>self.goal_prefix, size)
        for row in range(self.n_motors):
            if not isfinite(targets.joints(0)[row].pos_rad):
                self.flag(row, OTHER)
                return b""
            steps = goal_steps(targets.joints(0)[row].pos_rad)
            body[size] = self.ids[row]
            for i in range(self.goal_bytes):
                body[size + 1 + i] = steps >> 8 * i & 0xFF
            size += 1 + self.goal_bytes
        return self.wrap(BROADCAST, body, size)


cdef class DynamixelStream(ServoStream):
    cdef int fast_blocks  # how many servos' parts of the fast reply at the head of the buffer are done
    cdef unsigned char alerts[MAX_MOTORS]  # samples in a row that have an error whose kind is not known yet

    def __init__(self, ids, readings):
        super().__init__(ids, readings)
        self.goal_prefix, self.goal_bytes, self.max_body = bytes([SYNC_WRITE, 116, 0, 4, 0]), 4, MAX_BODY
        self.health_body = bytes([READ, 64, 0, DYNAMIXEL_HEALTH_BYTES, 0])
        self.read_fast(False)

    def read_fast(self, bint fast):
        self.read_prefix = bytes([FAST_SYNC_READ if fast else SYNC_READ, 126, 0, DYNAMIXEL_SAMPLE_BYTES, 0])

    cpdef void restart(self):
        self.held = self.fast_blocks = 0

    cdef bytes health_check(self):
        if self.fast_blocks:  # the answer must not be taken for the rest of a reply that broke off
            self.restart()
        return ServoStream.health_check(self)

    cdef bytes wrap(self, int servo_id, const unsigned char* body, Py_ssize_t size):
        cdef unsigned char packet[2 * MAX_BODY]
        cdef Py_ssize_t i, end = 7
        for i in range(size):
            packet[end] = body[i]
            end += 1
            if i >= 2 and body[i] == 0xFD and body[i - 1] == 0xFF and body[i - 2] == 0xFF:
                packet[end] = 0xFD
                end += 1
        packet[0], packet[1], packet[2], packet[3], packet[4] = 0xFF, 0xFF, 0xFD, 0, servo_id
        packet[5], packet[6] = (end - 5) & 0xFF, (end - 5) >> 8
        cdef unsigned short crc = crc16(0, packet, end)
        packet[end], packet[end + 1] = crc & 0xFF, crc >> 8
        return packet[:end + 2]

    cdef Py_ssize_t scan(self, const unsigned char* data, Py_ssize_t size) except -1:
        if data[0] != 0xFF:
            return 1
        if size < 8:
            return 0
        if little32(data) != 0x00FDFFFF:
            return 1
        cdef Py_ssize_t end = 7 + little16(data + 5), i, length = 0
        if data[4] == BROADCAST and data[7] == STATUS:
            return self.scan_fast(data, size) if end == 8 + self.n_motors * (DYNAMIXEL_SAMPLE_BYTES + 4) else 1
        if not 10 <= end <= 9 + MAX_BODY:
            return 1
        for i in range(7, min(end, size) - 5):  # stuffing keeps headers out of packets, so this length was damaged
            if little32(data + i) == 0x00FDFFFF:
                return i
        if size < end:
            return 0
        if crc16(0, data, end - 2) != little16(data + end - 2):
            return 1
        cdef unsigned char body[MAX_BODY]
        for i in range(7, end - 2):
            if i < 10 or little32(data + i - 3) != 0xFDFDFFFFU:
                body[length] = data[i]
                length += 1
        cdef int row = self.row_of_id[data[4]] if length > 1 and body[0] == STATUS else -1
        if row >= 0 and length == 2 + DYNAMIXEL_SAMPLE_BYTES:
            self.decode(row, body[1], body + 2)
        elif row >= 0 and length == 2 + DYNAMIXEL_HEALTH_BYTES:
            self.judge(row, body + 2)
        else:
            self.keep((data[4], body[:length]))
        return end

    cdef Py_ssize_t scan_fast(self, const unsigned char* data, Py_ssize_t size) except -1:
        # Each servo's CRC continues from the one before, so one damaged or absent part does not cost the others.
        cdef int block_bytes = DYNAMIXEL_SAMPLE_BYTES + 4
        cdef const unsigned char* block
        cdef unsigned short crc
        while self.fast_blocks < self.n_motors:
            block = data + 8 + self.fast_blocks * block_bytes
            if block + block_bytes > data + size:
                return 0
            crc = crc16(little16(block - 2), block - 2, 2) if self.fast_blocks else crc16(0, data, 8)
            if crc16(crc, block, block_bytes - 2) == little16(block + block_bytes - 2):
                if self.row_of_id[block[1]] >= 0:
                    self.decode(self.row_of_id[block[1]], block[0], block + 2)
            self.fast_blocks += 1
        self.fast_blocks = 0
        return 8 + self.n_motors * block_bytes

    cdef void judge(self, int row, const unsigned char* health) noexcept:
        if not self.trusted[row]:
            return
        if health[70 - 64]:
            self.flag(row, errors_of(health[70 - 64], DYNAMIXEL_ERRORS, 7))
        elif self.armed and health[98 - 64] == 0xFF:
            self.flag(row, TIMED_OUT)
        elif self.armed and not health[0]:
            self.flag(row, DISABLED)

    cdef void decode(self, int row, int error, const unsigned char* data) noexcept:
        if error & 0x7F:  # the read itself was refused
            return
        cdef MotorReading* motor = self.sample(row, 0)
        self.alerts[row] = self.alerts[row] + 1 if error and self.trusted[row] and not motor.error else 0
        if self.alerts[row] > MAX_ALERTS:
            self.flag(row, OTHER)
        elif self.alerts[row]:
            self.suspect_row = row
        motor.torque_nm = <short>little16(data) * self.torque_nm_per_count[row]
        motor.vel_rad_s = <int>little32(data + 2) * self.speed_rad_s_per_count[row]
        # A limp servo counts whole turns, and drops them when torque comes on.
        motor.pos_rad = (<int>(little32(data + 6) & 4095) - CENTRE) * STEP_RAD
        motor.voltage_v, motor.temperature_c = little16(data + 18) * 0.1, data[20]


cdef inline unsigned char feetech_checksum(const unsigned char* packet, Py_ssize_t end) noexcept:
    cdef unsigned char total = 0
    cdef Py_ssize_t i
    for i in range(2, end):
        total += packet[i]
    return ~total


cdef class FeetechStream(ServoStream):
    cdef unsigned char said_off[MAX_MOTORS]

    def __init__(self, ids, readings):
        super().__init__(ids, readings)
        self.read_prefix = bytes([SYNC_READ, 56, FEETECH_SAMPLE_BYTES])
        self.health_body = bytes([READ, 40, FEETECH_HEALTH_BYTES])
        self.goal_prefix, self.goal_bytes, self.max_body = bytes([SYNC_WRITE, 42, 2]), 2, 254

    cdef bytes wrap(self, int servo_id, const unsigned char* body, Py_ssize_t size):
        cdef unsigned char packet[5 + MAX_BODY]
        packet[0], packet[1], packet[2], packet[3] = 0xFF, 0xFF, servo_id, size + 1
        memcpy(packet + 4, body, size)
        packet[4 + size] = feetech_checksum(packet, 4 + size)
        return packet[:5 + size]

    cdef Py_ssize_t scan(self, const unsigned char* data, Py_ssize_t size) except -1:
        if data[0] != 0xFF:
            return 1
        if size < 4:
            return 0
        if data[1] != 0xFF or data[2] == 0xFF or data[3] < 2:
            return 1
        cdef Py_ssize_t end = 4 + data[3]
        if size < end:
            return 0
        if feetech_checksum(data, end - 1) != data[end - 1]:
            return 1
        cdef int row = self.row_of_id[data[2]]
        if row >= 0 and data[3] == 2 + FEETECH_SAMPLE_BYTES:
            self.decode(row, data[4], data + 5)
        elif row >= 0 and data[3] == 2 + FEETECH_HEALTH_BYTES:
            self.judge(row, self.armed and data[5] != 1)
        else:
            self.keep((data[2], data[4:end - 1]))
        return end

    cdef void judge(self, int row, bint off) noexcept:
        if off and self.said_off[row]:
            self.flag(row, DISABLED)
        elif off:  # the checksum is weak, so it is asked again
            self.suspect_row = row
        self.said_off[row] = off

    cdef void decode(self, int row, int status, const unsigned char* data) noexcept:
        cdef MotorReading* motor = self.sample(row, errors_of(status, FEETECH_ERRORS, 7))
        motor.pos_rad = (from_sign_magnitude(little16(data), 15) - CENTRE) * STEP_RAD
        motor.vel_rad_s = from_sign_magnitude(little16(data + 2), 15) * self.speed_rad_s_per_count[row]
        motor.torque_nm = from_sign_magnitude(little16(data + 4), 10) * self.torque_nm_per_count[row]
        motor.voltage_v, motor.temperature_c = data[6] * 0.1, data[7]
