/* SPDX-License-Identifier: MIT */
/* The tables of findings: table_findings (table.h) has those of a snapshot's own time. */
#pragma once

#include "views/table.h"

/* Those of the past too. A row's `data` is a struct logged_finding, and its `finding` is valid. */
extern const struct table table_finding_log;
