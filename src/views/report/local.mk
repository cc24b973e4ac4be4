libtracetop_a_SOURCES += \
	src/views/report/finding_metrics.c src/views/report/finding_metrics.h \
	src/views/report/format.c src/views/report/format.h \
	src/views/report/format_csv.c \
	src/views/report/format_findings.c \
	src/views/report/format_json.c \
	src/views/report/format_prometheus.c \
	src/views/report/format_text.c \
	src/views/report/metrics.c src/views/report/metrics.h \
	src/views/report/report.c
