include src/export/dump/local.mk
include src/export/perfetto/local.mk
include src/export/record/local.mk
