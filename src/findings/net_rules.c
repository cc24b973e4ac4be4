/* SPDX-License-Identifier: MIT */
#include "findings/rules.h"

const struct finding_rule net_rules[] = {
	{ 0 },
};
