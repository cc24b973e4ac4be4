libtracetop_a_SOURCES += \
	src/symbols/address_space.c src/symbols/address_space.h \
	src/symbols/debug_downloads.c src/symbols/debug_downloads.h \
	src/symbols/hints.c src/symbols/hints.h \
	src/symbols/kallsyms.c src/symbols/kallsyms.h \
	src/symbols/parser_process.c src/symbols/parser_process.h \
	src/symbols/parser_protocol.c src/symbols/parser_protocol.h \
	src/symbols/process_files.c src/symbols/process_files.h \
	src/symbols/python_walk.h \
	src/symbols/symbols.c src/symbols/symbols.h \
	src/symbols/unwinder.c src/symbols/unwinder.h \
	src/symbols/parser/binary.c src/symbols/parser/binary.h \
	src/symbols/parser/caller_search.c src/symbols/parser/caller_search.h \
	src/symbols/parser/cfi_rule.c src/symbols/parser/cfi_rule.h \
	src/symbols/parser/debug_info.c src/symbols/parser/debug_info.h \
	src/symbols/parser/elf_image.c src/symbols/parser/elf_image.h \
	src/symbols/parser/frame_cursor.c src/symbols/parser/frame_cursor.h \
	src/symbols/parser/function_name.c src/symbols/parser/function_name.h \
	src/symbols/parser/go_table.c src/symbols/parser/go_table.h \
	src/symbols/parser/parser_cache.c src/symbols/parser/parser_cache.h \
	src/symbols/parser/parser_main.c \
	src/symbols/parser/perf_map.c src/symbols/parser/perf_map.h \
	src/symbols/parser/probe_sites.c src/symbols/parser/probe_sites.h \
	src/symbols/parser/python_layouts.def \
	src/symbols/parser/python_lines.c src/symbols/parser/python_lines.h \
	src/symbols/parser/python_merge.c src/symbols/parser/python_merge.h \
	src/symbols/parser/python_runtime.c src/symbols/parser/python_runtime.h \
	src/symbols/parser/sandbox.c src/symbols/parser/sandbox.h \
	src/symbols/parser/source_frame.h \
	src/symbols/parser/stack_walk.c src/symbols/parser/stack_walk.h \
	src/symbols/parser/symbol_table.c src/symbols/parser/symbol_table.h \
	src/symbols/parser/usdt_operands.c src/symbols/parser/usdt_operands.h
