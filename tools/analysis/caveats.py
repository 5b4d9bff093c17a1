"""What a reader must know before trusting a picture of a robot."""

from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.setup import Setup

HARNESS = "a harness catches the robot when it falls or loses power, and holds it upright. That is no recovery"


def of_world(setup: Setup) -> list[str]:
    return ["this is a simulation" + f", in which {HARNESS}" * setup.has_harness] * setup.simulated


def of_file(recording: Recording) -> list[str]:
    """After a whole pass."""
    notes = [f"damaged places, which were skipped: {recording.damaged_places}"] * bool(recording.damaged_places)
    return notes + ["the file was not closed: it is still being written, or was cut short"] * (not recording.closed)


def as_sentences(notes: list[str]) -> str:
    return " ".join(f"{note[0].upper()}{note[1:]}." for note in notes)
