"""Check that a meter reads this board: its watts must rise under load, and fall again."""

import numpy as np

from offramp.devices.board import Board
from offramp.devices.meters import MeterFault
from offramp.devices.recording import MIN_SAMPLES, Recording

LEAST_STEP_W = 0.1


def check_response(board: Board, recording: Recording) -> str:
    before, loaded, after = (_watts(board, recording, busy) for busy in (False, True, False))
    seen = "{:.2f} W idle, {:.2f} W under load, {:.2f} W after".format(
        *map(np.median, (before, loaded, after))
    )
    if not _is_above(loaded, before):
        raise MeterFault(
            f"the watts do not rise with the load: {seen}. Check that the meter feeds this board and that "
            "the board is idle, and any channel or rails that you set"
        )
    if not _is_above(loaded, after):
        raise MeterFault(
            f"the watts do not fall after the load: {seen}. Check that the meter gives power and not energy, "
            "and raise trim_s if it is slow to settle"
        )
    return seen


def _watts(board: Board, recording: Recording, busy: bool) -> list[float]:
    board.link.call("load", busy=busy)
    recording.log.write(f"# {'under load' if busy else 'idle'}\n")
    recording.wait_for(0, recording.meter.trim_s)
    first = len(recording.samples)
    recording.wait_for(MIN_SAMPLES, recording.meter.trim_s)
    return [watts for _, watts in recording.samples[first:]]


def _is_above(high: list[float], low: list[float]) -> bool:
    """Quartiles keep noise from passing for a step."""
    return bool(np.quantile(high, 0.25) - np.quantile(low, 0.75) >= LEAST_STEP_W)
