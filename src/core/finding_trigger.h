/* SPDX-License-Identifier: MIT */
/*
 * Has the recorder save the seconds around each finding of the kinds that --trigger names. The
 * pipeline owns it, and uses it on the capture thread.
 */
#pragma once

#include "export/record/recorder.h"
#include "state/public/snapshot.h"

struct finding_trigger;

/* The kinds must outlive it. */
struct finding_trigger *finding_trigger_new(char *const *kinds);
void finding_trigger_free(struct finding_trigger *trigger);

/* Takes each interval in turn, with its findings. */
void finding_trigger_examine(struct finding_trigger *trigger, const struct snapshot *interval,
			     struct recorder *recorder);
