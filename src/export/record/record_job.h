/* SPDX-License-Identifier: MIT */
/*
 * A record job copies one range of time from the flight buffer into one recording: the whole
 * capture, the last seconds, or the seconds around a stall or a finding.
 *
 * The capture thread makes a job and sends it to the writer, which runs and frees it. A job is an
 * atomic GRcBox, so the capture thread can hold a reference for record_job_extend().
 */
#pragma once

#include "export/record/flight_buffer.h"
#include "export/record/store.h"

#define RECORD_JOB_FOREVER UINT64_MAX

enum record_job_kind {
	RECORD_JOB_ALL, /* into the store's own directory */
	RECORD_JOB_STALL, /* or a finding: into a new directory in the store */
	RECORD_JOB_SAVE, /* into a new directory in the working directory */
};

/* What jobs share. It outlives them. */
struct recorder_ctx {
	struct flight_buffer *buffer;
	struct store *store; /* NULL without --record */
	char *run;
	bool compress;
	/* Called on the writer. With `incomplete`, the text says why a recording lacks events. */
	void (*report)(struct recorder_ctx *ctx, const char *topic, const char *text,
		       bool incomplete);
};

struct record_job;

/* The job stays open for `linger_ns` after its end, in case it is extended. */
struct record_job *record_job_new(struct recorder_ctx *ctx, enum record_job_kind kind,
				  uint64_t from_ns, uint64_t until_ns, uint64_t linger_ns);
/* Before the job is sent: it is for a finding of this kind, a text that outlives the job. */
void record_job_set_finding(struct record_job *job, const char *kind);
/* Makes its directory now, rather than when it has something to write. */
bool record_job_prepare(struct record_job *job, GError **error);
/* For the capture thread. It has no effect once events past the lingering have been published. */
void record_job_extend(struct record_job *job, uint64_t until_ns);

enum record_job_progress {
	RECORD_JOB_BUSY,
	RECORD_JOB_WAITING, /* for more events */
	RECORD_JOB_DONE,
};

/* Writes about a chunk. `closing` says that the flight buffer will get no more events. */
enum record_job_progress record_job_step(struct record_job *job, bool closing);
void record_job_free(struct record_job *job);
