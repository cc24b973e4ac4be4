"""The BPF probes under heavy preemption, on the newest kernel."""
import guest

guest.main("7", "preemption", machine=("-c", "2"))
