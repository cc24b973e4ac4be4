/* SPDX-License-Identifier: MIT */
/*
 * The input's first half is a ring's file, and its second half what that has become a poll later.
 */
#include "base/clock.h"
#include "ingest/ust/ust_stream.h"

static const char metadata[] =
	"/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };"
	"typealias integer { size = 8; align = 8; signed = false; } := u8;"
	"typealias integer { size = 64; align = 8; signed = false; } := u64;"
	"stream { packet.context := struct { u64 content_size; u64 events_discarded; };"
	"  event.header := struct { u8 id; u8 timestamp; };"
	"  event.context := struct { u8 _vpid; string _procname; }; };"
	"event { name = \"a:fixed\"; id = 0; fields := struct { u64 _n; }; };"
	"event { name = \"a:sized\"; id = 1; fields := struct { u8 _n; u8 _data[_n]; }; };"
	"event { name = \"b:unwanted\"; id = 2; fields := struct { string _text; }; };";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void decode_payloads(void *context G_GNUC_UNUSED, const struct event *events, uint32_t count)
{
	struct field fields[FIELD_LIMIT];

	for (const struct event *event = events; event < events + count; event++)
		if (event->payload.decoder)
			event->payload.decoder->decode(event->payload.decoder, event->payload.data,
						       event->payload.size, fields);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct source_config config = { .ust_events = (char *[]){ "a:*", NULL } };
	struct source_host host = { .config = &config, .merge = merge_new() };
	struct ust_classes *classes = ust_classes_new(&host);
	struct ctf_trace *trace = ust_classes_new_trace(classes);
	struct guarded_mmap file = { g_memdup2(data, size / 2), size / 2, false };
	struct ust_stream_context context = { .until_ns = UINT64_MAX };
	struct ust_stream *stream = ust_stream_new(&file, 0, &context, trace, NULL);

	if (!ust_classes_parse(classes, trace, metadata, sizeof(metadata), NULL))
		abort();
	if (stream) {
		merge_add(host.merge, &stream->stream);
		ust_stream_refresh(stream, clock_now_ns());
		merge_peek(host.merge);
		memcpy(file.memory, data + file.size, file.size);
		for (int poll = 0; poll < 2; poll++) {
			merge_run(host.merge, UINT64_MAX, UINT64_MAX, decode_payloads, NULL);
			ust_stream_refresh(stream, clock_now_ns());
		}
		merge_remove(host.merge, &stream->stream);
		ust_stream_free(stream);
	}
	g_free(file.memory);
	ust_classes_free(classes);
	merge_free(host.merge);
	return 0;
}
