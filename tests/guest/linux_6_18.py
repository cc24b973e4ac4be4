"""A kernel whose task_rename tracepoint does not say which thread was renamed."""
import guest

guest.main("6.18", "exact")
