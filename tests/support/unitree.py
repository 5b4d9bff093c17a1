"""Published Unitree networks and models, imported as a user would."""

from gaitd.cli.main import main
from gaitd.policies.manifest_text import document, plain
from tests.support import graphs
from tests.support.vendors import shipped

GYM = "published/unitree_rl_gym/resources/robots"
TERMS = ("gyro", "gravity", "command", "joint_pos_rel", "joint_vel", "last_action")


def imported(source, model, example, folder):
    """With no wait for support, which a daemon would sit through in real time whenever it is lowered."""
    words = (source, "--model", model, "--hardware", example, "--set", "lie_down=false", "--out", folder)
    assert main(["import", *map(str, words)]) == 0
    (folder / "robot.toml").write_text((folder / "robot.toml").read_text().replace("needs_support = true\n", ""))
    return folder / "robot.toml"


def import_g1(reference, folder):
    return imported(reference / "foreign/unitree_g1", reference / "robots/unitree_g1.xml", "g1-unitree", folder)


def import_go2(reference, folder):
    source = reference / "published/rl_sar/policy/go2/robot_lab"
    return imported(source, reference / GYM / "go2/urdf/go2.urdf", "go2-unitree", folder)


def legs_of_h1(reference, folder):
    """A robot file without devices, for unitree_rl_gym's model, whose waist and arms are rigid."""
    legs = {name: plain(joint) for name, joint in list(shipped("h1-unitree").joints.items())[:10]}
    for joint in legs.values():
        del joint["id"]
    table = {"version": 1, "name": "h1", "model": str(reference / GYM / "h1/scene.xml"), "joints": legs}
    (path := folder / "robot.toml").write_text(document(table))
    return path


def write_policy(folder, joints, *hidden):
    """A random network with the inputs of unitree_rl_lab's."""
    (folder / "policy.onnx").write_bytes(graphs.mlp(5 * (9 + 3 * len(joints)), *hidden, len(joints)))
    driven = ", ".join(f'{{ name = "{name}", default_rad = {joint.rise_rad} }}' for name, joint in joints.items())
    (path := folder / "policy.toml").write_text(f"""
        kind = "network"
        version = 1
        network = "policy.onnx"
        period_s = 0.02
        joints = [{driven}]
        observations = [{", ".join(f'{{ term = "{term}" }}' for term in TERMS)}]
        commands = {{ forward_m_s = [-1, 1], left_m_s = [-1, 1], yaw_rad_s = [-1, 1] }}
        action = {{ scale = 0.05 }}
        history = {{ layout = "per_term", order = "oldest_first", fill = "first_frame", frames = 5 }}
    """)
    return path
