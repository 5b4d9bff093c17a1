from typing import Any

from gaitd.kernels.state import JointCommand
from gaitd.kernels.stream import MotorStream

class Exchange:
    stream: MotorStream
    link: Any
    errand: Any
    targets: JointCommand
    powered: bool
    driving: bool
    checking: bool
    on_errand: bool
    sound: bool
    read_s: float
    give_up_s: float
    def attach(self, link: object, stream: MotorStream, errand: object) -> None: ...
    def fileno(self) -> int: ...
    def begin_read(self) -> None: ...
    def poll(self) -> bool: ...
    def healthy(self) -> bool: ...
    def write(self, targets: JointCommand) -> None: ...
