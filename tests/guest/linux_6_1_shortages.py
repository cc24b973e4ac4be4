"""Shortages get a boot of their own, since they run the OOM killer and change the swap."""
import guest

guest.main("6.1", "memory", "exhaustion")
