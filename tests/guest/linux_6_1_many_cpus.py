"""More CPUs than one word of a mask has bits. Few are online, so that it boots quickly."""
import guest

guest.main("6.1", "high_cpus", machine=("-c", "66", "-a", "maxcpus=1"))
