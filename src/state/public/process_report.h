/* SPDX-License-Identifier: MIT */
#pragma once

struct process_report;

void process_report_free(struct process_report *report);
