EXTRA_DIST += $(filter-out %/local.mk,$(wildcard $(srcdir)/tools/*))

# The generated headers, which the linters need too.
.PHONY: built-sources
built-sources: $(BUILT_SOURCES)
