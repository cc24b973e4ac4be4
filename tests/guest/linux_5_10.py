"""Debian 11's kernel, which is too old for the BPF source."""
import guest

guest.main("5.10", "exact", "no_bpf")
