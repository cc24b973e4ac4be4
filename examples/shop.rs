// SPDX-License-Identifier: MIT
//! A shop that takes orders for a while, and counts them.
//!
//!     rustc shop.rs $(pkg-config --libs-only-L tracetop-counter)
//!     tracetop -T counters -b -- ./shop 10
use std::ffi::CString;
use std::os::raw::{c_char, c_void};
use std::{env, io, thread, time::Duration};

#[link(name = "tracetop-counter")]
extern "C" {
    fn tracetop_counter_create(
        provider: *const c_char,
        name: *const c_char,
        initial: i64,
    ) -> *mut c_void;
    fn tracetop_counter_increment(counter: *mut c_void, amount: i64);
    fn tracetop_counter_set(counter: *mut c_void, value: i64);
}

struct Counter(*mut c_void);

// SAFETY: a counter is never freed, and any thread may use it at any time.
unsafe impl Send for Counter {}
unsafe impl Sync for Counter {}

impl Counter {
    fn new(provider: &str, name: &str, initial: i64) -> io::Result<Counter> {
        let (provider, name) = (CString::new(provider)?, CString::new(name)?);
        let handle = unsafe { tracetop_counter_create(provider.as_ptr(), name.as_ptr(), initial) };
        if handle.is_null() {
            return Err(io::Error::last_os_error());
        }
        Ok(Counter(handle))
    }

    fn increment(&self, amount: i64) {
        unsafe { tracetop_counter_increment(self.0, amount) }
    }

    fn set(&self, value: i64) {
        unsafe { tracetop_counter_set(self.0, value) }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let seconds: u64 = env::args().nth(1).map_or(Ok(10), |text| text.parse())?;
    let orders = Counter::new("shop", "orders", 0)?;
    let stock = Counter::new("shop", "stock", 500)?;
    for order in 1..=seconds * 100 {
        orders.increment(1);
        stock.increment(-2);
        if order % 250 == 0 {
            stock.set(500);
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
