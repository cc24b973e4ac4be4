# SPDX-License-Identifier: MIT
"""A shop that takes orders for a while, and counts them.

    tracetop -T counters -b -- python3 shop.py 10
"""
import ctypes
import os
import sys
import time

library = ctypes.CDLL("libtracetop-counter.so.1", use_errno=True)
library.tracetop_counter_create.argtypes = ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64
library.tracetop_counter_create.restype = ctypes.c_void_p
library.tracetop_counter_increment.argtypes = ctypes.c_void_p, ctypes.c_int64
library.tracetop_counter_set.argtypes = ctypes.c_void_p, ctypes.c_int64


class Counter:
    def __init__(self, provider: str, name: str, initial: int = 0) -> None:
        self.handle = library.tracetop_counter_create(provider.encode(), name.encode(), initial)
        if not self.handle:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), name)

    def increment(self, amount: int = 1) -> None:
        library.tracetop_counter_increment(self.handle, amount)

    def set(self, value: int) -> None:
        library.tracetop_counter_set(self.handle, value)


def main(seconds: int) -> None:
    orders, stock = Counter("shop", "orders"), Counter("shop", "stock", 500)
    for order in range(1, seconds * 100 + 1):
        orders.increment()
        stock.increment(-2)
        if order % 250 == 0:
            stock.set(500)
        time.sleep(0.01)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
