/* SPDX-License-Identifier: MIT */
#include "findings/rules.h"

const struct finding_rule wait_rules[] = {
	{ 0 },
};
