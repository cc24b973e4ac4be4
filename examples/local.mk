# It runs from the build folder as itself, not through a libtool script.
noinst_PROGRAMS += examples/shop
examples_shop_LDADD = libtracetop-counter.la
examples_shop_LDFLAGS = -no-install
EXTRA_DIST += examples/shop.go examples/shop.py examples/shop.rs
