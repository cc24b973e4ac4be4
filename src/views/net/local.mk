libtracetop_a_SOURCES += \
	src/views/net/network_view.c \
	src/views/net/peer_table.c
