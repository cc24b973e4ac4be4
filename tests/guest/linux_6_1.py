"""Debian 12's kernel, and everything that must not be done to a real machine."""
import guest

guest.main("6.1", "exact", "stacks", "capabilities", "lock_probes", "socket_probes", "usdt_probes",
           "cgroups", "cpus", "perf_rings", "disks")
