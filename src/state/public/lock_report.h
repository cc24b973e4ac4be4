/* SPDX-License-Identifier: MIT */
#pragma once

struct lock_report;

void lock_report_free(struct lock_report *report);
