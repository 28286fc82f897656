"""What this machine's CPU can do. It sets how fast the host works, and decides nothing for a board."""

from functools import cache
from pathlib import Path


def has_bfloat16() -> bool:
    """Without instructions for it, bfloat16 is emulated, and slower than float32."""
    return "avx512_bf16" in _description()


def clips_int8_sums() -> bool:
    """x86 without VNNI does."""
    return "avx2" in _description() and "vnni" not in _description()


@cache
def _description() -> str:
    cpu = Path("/proc/cpuinfo")
    return cpu.read_text() if cpu.exists() else ""
