"""Sweeps any command through every fault, and judges what each leaves in its home."""

from harness.sweep.running import replay, sweep

__all__ = ["replay", "sweep"]
