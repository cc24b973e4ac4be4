/* SPDX-License-Identifier: MIT */
#include "findings/rules.h"

const struct finding_rule code_rules[] = {
	{ 0 },
};
