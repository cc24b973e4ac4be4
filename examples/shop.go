// SPDX-License-Identifier: MIT

// A shop that takes orders for a while, and counts them.
//
//	go build shop.go
//	tracetop -T counters -b -- ./shop 10
package main

// #cgo pkg-config: tracetop-counter
// #include <stdlib.h>
// #include <tracetop/counter.h>
import "C"

import (
	"log"
	"os"
	"strconv"
	"time"
	"unsafe"
)

type counter struct{ handle *C.struct_tracetop_counter }

func newCounter(provider, name string, initial int64) counter {
	cProvider, cName := C.CString(provider), C.CString(name)
	defer C.free(unsafe.Pointer(cProvider))
	defer C.free(unsafe.Pointer(cName))

	handle, err := C.tracetop_counter_create(cProvider, cName, C.int64_t(initial))
	if handle == nil {
		log.Fatalf("cannot create %s:%s: %v", provider, name, err)
	}
	return counter{handle}
}

func (c counter) increment(amount int64) { C.tracetop_counter_increment(c.handle, C.int64_t(amount)) }
func (c counter) set(value int64)        { C.tracetop_counter_set(c.handle, C.int64_t(value)) }

func main() {
	seconds := 10
	if len(os.Args) > 1 {
		var err error
		if seconds, err = strconv.Atoi(os.Args[1]); err != nil {
			log.Fatal(err)
		}
	}
	orders, stock := newCounter("shop", "orders", 0), newCounter("shop", "stock", 500)
	for order := 1; order <= seconds*100; order++ {
		orders.increment(1)
		stock.increment(-2)
		if order%250 == 0 {
			stock.set(500)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
