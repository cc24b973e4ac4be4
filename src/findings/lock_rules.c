/* SPDX-License-Identifier: MIT */
#include "findings/rules.h"

const struct finding_rule lock_rules[] = {
	{ 0 },
};
