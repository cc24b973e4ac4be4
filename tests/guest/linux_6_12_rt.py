"""PREEMPT_RT, where interrupt handlers are threads and spinlocks sleep."""
import guest

guest.main("6.12-rt", "exact")
