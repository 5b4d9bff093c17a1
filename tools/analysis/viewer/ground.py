"""The ground as the robot remembers it, and its latest scan, drawn around the figure."""

import msgspec
import numpy as np
import trimesh
import viser

from gaitd.analysis.signals import Array
from gaitd.kernels.control.state import RobotState
from gaitd.kernels.estimation.estimate import Estimate
from gaitd.kernels.schema.range_sensor import SCAN, SCAN_CHANNEL, RangeSensor
from gaitd.runtime.control.lookout import Lookout
from gaitd.runtime.control.snapshot import Memory, Snapshot
from gaitd.runtime.protocol.messages import Tick
from gaitd.runtime.recording.format import Header
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.world.range_finder import aimed, rays_of

BEAM, ECHO = (255, 176, 160), (230, 60, 30)
LOW, LEVEL, HIGH = (15, 40, 150), (70, 105, 85), (190, 50, 5)  # dark, since the lights wash them out
FULL_COLOUR_CELLS = 2  # above or below the feet


class Ground:
    """The map is the controller's own, from the snapshot that a tick carries once a second."""

    def __init__(self, scene: viser.SceneApi, header: Header, robot: Robot, sensor: RangeSensor) -> None:
        self._scene, self._rays, self._estimate = scene, rays_of(sensor), Estimate(len(header.feet))
        self._scan_at = header.arrays["channels"].columns.index(f"{SCAN}.0")
        lookout = Lookout(robot, sensor, RobotState(len(robot.joints), channels={SCAN: SCAN_CHANNEL}))
        self._map, self._memory, self._snapshot = lookout.ground, Memory(lookout.memory), b""
        self._odometry = self._scene.add_frame("/ground", show_axes=False)

    def show(self, tick: Tick, snapshot: bytes, torso_qpos: Array) -> None:
        """`torso_qpos` is the position and the attitude at which the figure is drawn."""
        self._estimate.data[0] = np.frombuffer(tick.estimate)
        if not np.isfinite(self._estimate.data).all():
            return
        if snapshot and snapshot != self._snapshot:
            self._snapshot = snapshot
            self._draw_map(snapshot)
        to_view = trimesh.transformations.quaternion_matrix(torso_qpos[3:])
        yaw_rad = np.arctan2(to_view[1, 0], to_view[0, 0]) - self._estimate.heading_rad
        turn = trimesh.transformations.rotation_matrix(yaw_rad, (0, 0, 1))[:3, :3]
        self._odometry.wxyz = (np.cos(yaw_rad / 2), 0, 0, np.sin(yaw_rad / 2))
        self._odometry.position = torso_qpos[:3] - turn @ self._estimate.position_m
        self._draw_scan(np.frombuffer(tick.channels)[self._scan_at :][: SCAN_CHANNEL.width + 1], torso_qpos)

    def _draw_map(self, snapshot: bytes) -> None:
        try:
            self._memory.load(msgspec.msgpack.decode(snapshot, type=Snapshot).fields)
        except ValueError:  # a damaged file
            return
        cells_m, side_m = self._map.known_m(), self._map.cell_m
        cells_m = cells_m[np.isfinite(cells_m).all(axis=1)]
        rise = (cells_m[:, 2] - self._map.position_m[2] + self._map.stand_m) / (FULL_COLOUR_CELLS * side_m)
        colours = np.transpose([np.interp(rise, (-1, 0, 1), part) for part in zip(LOW, LEVEL, HIGH, strict=True)])
        tile = trimesh.creation.box((0.92 * side_m, 0.92 * side_m, side_m / 8))
        self._scene.add_batched_meshes_simple(
            "/ground/cells",
            tile.vertices,
            tile.faces,
            batched_wxyzs=np.tile((1.0, 0, 0, 0), (len(cells_m), 1)),
            batched_positions=cells_m,
            batched_colors=colours.astype(np.uint8),
            flat_shading=True,
            cast_shadow=False,
            lod="off",
        )

    def _draw_scan(self, scan: Array, torso_qpos: Array) -> None:
        origin_m, beams = aimed(self._rays, torso_qpos)
        heard = (scan[:-1] > 0) & (scan[:-1] <= SCAN_CHANNEL.range[1]) & SCAN_CHANNEL.is_fresh(scan[-1])
        echoes_m = origin_m + beams[heard] * scan[:-1][heard, None]
        ends_m = np.stack(np.broadcast_arrays(origin_m, echoes_m), axis=1)
        self._scene.add_line_segments("/scan/beams", ends_m, BEAM, thickness=0.7, thickness_units="screen")
        self._scene.add_point_cloud("/scan/echoes", echoes_m, ECHO, point_size=0.012, point_shape="circle")
