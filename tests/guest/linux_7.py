"""The newest kernel, on which a tracepoint's program can be preempted."""
import guest

guest.main("7", "exact", "stacks")
