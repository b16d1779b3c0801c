"""What both Mem0 adapters take from Mem0's own benchmark."""

from membench.adapters.protocol import VendorPreset

PRESET = VendorPreset("Mem0's LoCoMo harness (mem0ai/memory-benchmarks)", {"batch_turns": 1}, hits=200)
