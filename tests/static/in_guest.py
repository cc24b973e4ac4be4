"""The cases of empty_root.py, on the guest's kernel that KERNEL names."""
import os

import guest

guest.main(os.environ.get("KERNEL"), "empty_root", machine=("-c", "2"))
