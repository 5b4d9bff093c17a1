"""Find a wall or a drop in a robot's way, by following lanes of its height map."""

from libc.math cimport INFINITY, ceil, fabs, hypot, isnan

from gaitd.kernels.estimation.vectors cimport Vec, add, scale, sub
from gaitd.kernels.terrain.height_map cimport REACH_CELLS, HeightMap

cdef enum:
    BLUR_CELLS = 3  # over which noise spreads an edge
    WIDE_LANES = 3

cdef double LEAST_HITS = 1.5
cdef double MARGIN_M = 0.015  # for the noise that is left in a wide edge
cdef double NARROW_MARGIN_M = 0.06  # and in a single lane
cdef double LEAST_SLOPE = 0.38  # across ground that was not seen. The shadow behind a drop is as steep as the beam
cdef double THICK_CELLS = 8  # of a wall, at most
cdef double BRAKING_S = 0.7
cdef double CLEAR_CELLS = 3.5  # from the front feet's rest: half a stride, and room for the body to lean back


cdef struct Edge:
    double rise_m  # negative for a drop
    double ahead_m  # of the feet


def edge_ahead(HeightMap ground not None, const double[:, ::1] soles_m, double vx, double vy, double limit_m):
    """The rise and the distance of an edge of over `limit_m` that a walk at this velocity must stop for, or None."""
    cdef double speed = hypot(vx, vy), front_m = 0, side_m = 0, cell_m = ground.cell_m
    if not speed > 0:
        return None
    cdef double dx = vx / speed, dy = vy / speed, within_m = CLEAR_CELLS * cell_m + BRAKING_S * speed
    cdef int foot, lane, wide = 0
    for foot in range(soles_m.shape[0]):
        front_m = max(front_m, soles_m[foot, 0] * dx + soles_m[foot, 1] * dy)
        side_m = max(side_m, fabs(soles_m[foot, 1] * dx - soles_m[foot, 0] * dy))
    cdef Vec start_m, step_m = sub(ground.underfoot(0, cell_m * dx, cell_m * dy), ground.underfoot(0, 0, 0))
    cdef Edge edge
    cdef int lanes = <int>ceil(side_m / cell_m)
    for lane in range(-lanes, lanes + 1):
        start_m = ground.underfoot(0, -lane * cell_m * dy, lane * cell_m * dx)
        edge = tallest_edge(ground, start_m, step_m, front_m, within_m)
        wide = wide + 1 if fabs(edge.rise_m) > limit_m + MARGIN_M else 0
        if wide >= WIDE_LANES or fabs(edge.rise_m) > limit_m + NARROW_MARGIN_M:
            return edge.rise_m, max(edge.ahead_m, 0.0)
    return None


cdef Edge tallest_edge(HeightMap ground, Vec start_m, Vec step_m, double front_m, double within_m) noexcept:
    """Each place that was seen is compared with the last few. Where none was, the feet stand for the ground."""
    cdef double[REACH_CELLS + 1] heights_m, aheads_m
    cdef double height_m, ahead_m, rise_m, at_m
    cdef Edge tallest = Edge(0, INFINITY)
    cdef Vec point_m
    cdef int step, before, seen = 0
    for step in range(REACH_CELLS + 1):
        point_m, ahead_m = add(start_m, scale(step, step_m)), step * ground.cell_m - front_m
        height_m = ground.height_at(0, point_m, LEAST_HITS)
        if isnan(height_m):
            if seen or ahead_m < 0:
                continue
            height_m = point_m.z
        for before in range(max(seen - BLUR_CELLS, 0), seen):
            rise_m = height_m - heights_m[before]
            at_m = ahead_m if rise_m > 0 else aheads_m[before]
            if ahead_m > 0 and fabs(rise_m) > LEAST_SLOPE * (ahead_m - aheads_m[before]):
                # A wall's far side shows its height better than its face does.
                if 0 < -rise_m < 2 * tallest.rise_m and at_m < tallest.ahead_m + THICK_CELLS * ground.cell_m:
                    tallest.rise_m = max(tallest.rise_m, -rise_m)
                elif at_m < within_m and fabs(rise_m) > fabs(tallest.rise_m):
                    tallest = Edge(rise_m, at_m)
        heights_m[seen], aheads_m[seen] = height_m, ahead_m
        seen += 1
    return tallest
