include src/base/local.mk
include src/cli/local.mk
include src/core/local.mk
include src/ctf/local.mk
include src/event/local.mk
include src/export/local.mk
include src/findings/local.mk
include src/history/local.mk
include src/ingest/local.mk
include src/state/local.mk
include src/symbols/local.mk
include src/views/local.mk

bin_PROGRAMS += tracetop
tracetop_SOURCES = src/main.c
tracetop_LDFLAGS = $(LTO)
