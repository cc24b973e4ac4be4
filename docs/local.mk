DOC_PAGES = $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/dev/*.md))
nobase_dist_doc_DATA += $(DOC_PAGES) docs/screen.svg
