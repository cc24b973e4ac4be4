"""Debian 13's kernel."""
import guest

guest.main("6.12", "exact")
