"""The probes of stacks, locks, sockets and USDT under the verifier of Debian 12's kernel."""
import guest

guest.main("6.1", "stacks", "lock_probes", "socket_probes", "usdt_probes")
