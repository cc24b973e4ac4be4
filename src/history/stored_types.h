/* SPDX-License-Identifier: MIT */
/* The stored types that the tables of several files share. */
#pragma once

#include "history/stored_type.h"

/* stored_threads.c */
extern const struct stored_type stored_actor, stored_hist, stored_callstack, stored_stat_table;
extern const struct stored_type stored_thread_record, stored_idle_thread;
/* stored_stalls.c */
extern const struct stored_type stored_stall, stored_finding, stored_logged_finding;
/* stored_reports.c */
extern const struct stored_type stored_process_report, stored_profile_report, stored_lock_report;
extern const struct stored_type stored_net_report, stored_exit_report, stored_memory_report;
/* stored_apps.c */
extern const struct stored_type stored_app_report;
/* stored_snapshot.c */
extern const struct stored_type stored_interval, stored_interval_outline;
