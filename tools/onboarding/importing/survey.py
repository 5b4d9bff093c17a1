"""What a compiled model tells the importers: its joints and their order, gains, keyframes and sensors."""

from typing import Any

import mujoco
import numpy as np

from gaitd.policies.importers.model_joints import ModelJoints
from gaitd.policies.manifest import Hinge, Site


def survey(model: mujoco.MjModel, hinges: dict[int, str]) -> ModelJoints:
    """`hinges` are the robot's, by id."""
    root = model.body_rootid[model.jnt_bodyid[min(hinges)]]
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[list(hinges)]] = 0
    mujoco.mj_kinematics(model, data)
    axes = data.xmat[root].reshape(3, 3)

    def path_to(body: int) -> list[int]:
        own = [hinge for hinge in hinges if model.jnt_bodyid[hinge] == body]
        return [*path_to(model.body_parentid[body]), *own] if body else []

    def place(position_m: Any) -> Any:
        return _rounded((position_m - data.xpos[root]) @ axes)

    def frame(body: int, position_m: Any, matrix: Any) -> Site:
        mujoco.mju_mat2Quat(quat := np.empty(4), (axes.T @ matrix.reshape(3, 3)).ravel())
        return Site(
            position_m=place(position_m),
            quat_wxyz=_rounded(quat),
            hinges=tuple(
                Hinge(joint=hinges[own], axis=_rounded(data.xaxis[own] @ axes), anchor_m=place(data.xanchor[own]))
                for own in path_to(body)
            ),
        )

    def sites(kind: mujoco.mjtSensor) -> dict[str, Site]:
        return {
            model.sensor(sensor).name: frame(model.site_bodyid[site], data.site_xpos[site], data.site_xmat[site])
            for sensor, site in enumerate(model.sensor_objid)
            if model.sensor_type[sensor] == kind
        }

    parents: dict[str, str] = {}
    for hinge, name in hinges.items():
        path = path_to(model.jnt_bodyid[hinge])
        parents |= {name: hinges[path[path.index(hinge) - 1]]} if path[0] != hinge else {}
    on_joints = np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT)
    actuators = [(hinges[hinge], index) for index in on_joints if (hinge := model.actuator_trnid[index, 0]) in hinges]
    return ModelJoints(
        hinges=list(hinges.values()),
        actuated=list(dict.fromkeys(name for name, _ in actuators)),
        parents=parents,
        mass_kg=float(model.body_subtreemass[root]),
        gains={
            name: _rounded(-model.actuator_biasprm[index, 1:3] * model.actuator_gear[index, 0] ** 2)
            for name, index in actuators
            if model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE and model.actuator_biasprm[index, 1] < 0
        },
        keyframes={
            model.key(key).name: dict(
                zip(hinges.values(), _rounded(model.key_qpos[key, model.jnt_qposadr[list(hinges)]]), strict=True)
            )
            for key in range(model.nkey)
        },
        gyros=sites(mujoco.mjtSensor.mjSENS_GYRO),
        velocimeters=sites(mujoco.mjtSensor.mjSENS_VELOCIMETER),
        links={
            model.body(body).name: frame(body, data.xpos[body], data.xmat[body])
            for body in np.flatnonzero(model.body_rootid == root).tolist()
        },
    )


def _rounded(numbers: Any) -> Any:
    return tuple((np.round(numbers, 6) + 0.0).tolist())
