/* SPDX-License-Identifier: MIT */
#pragma once

struct profile_report;

void profile_report_free(struct profile_report *report);
