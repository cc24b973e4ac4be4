"""Debian 12's kernel, and everything that must not be done to a real machine."""
import guest

guest.main("6.1", "exact", "capabilities", "cgroups", "cpus", "perf_rings", "disks")
