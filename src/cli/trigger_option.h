/* SPDX-License-Identifier: MIT */
/* The value of --trigger: a time, kinds of finding, or both. Main thread only. */
#pragma once

#include "export/record/recorder.h"
#include "findings/rule_set.h"

/*
 * Sets `trigger_ns` and `trigger_kinds` from the values of every --trigger, or fails with
 * ERROR_USAGE. The caller frees `trigger_kinds` in either case.
 */
bool trigger_option_parse(char **values, const struct rule_set *rules,
			  struct recorder_config *config, GError **error);
