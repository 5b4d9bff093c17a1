"""`gaitd train` for a robot whose network gives joint targets."""

from argparse import Namespace

from gaitd.cli.by_robot import count
from gaitd.cli.command import OptionGroup, Outcome, number
from gaitd.cli.commands.train import report, shared_options
from gaitd.runtime.robot import Robot


def configure(group: OptionGroup) -> None:
    group.add_argument("--envs", metavar="N", type=count, help="robots simulated at once (default: 128 a worker)")
    group.add_argument("--imu-lag", metavar="S", type=number, help="the most that the IMU is late (default: 0.015)")
    group.add_argument("--keep", metavar="SHARE", type=number, help="export this share of --start-from's weights")
    group.add_argument("--ray", metavar="ADDRESS", help="run the rollout workers on the Ray cluster at HOST:PORT")


def run(args: Namespace, robot: Robot) -> Outcome:
    from gaitd.sim_bridge.training.ppo.ppo_trainer import PpoTrainer
    from gaitd.sim_bridge.training.run import train

    trainer = PpoTrainer(shared_options(args, robot), args.task, args.envs, args.ray, args.imu_lag, args.keep)
    return report(args, train(trainer))
