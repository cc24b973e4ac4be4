/* SPDX-License-Identifier: MIT */
#pragma once

struct net_report;

void net_report_free(struct net_report *report);
