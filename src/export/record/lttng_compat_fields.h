/* SPDX-License-Identifier: MIT */
/* Works out the fields of lttng-modules' events that tracetop's own lack, in its encodings. */
#pragma once

#include "event/event_layout.h"
#include "export/record/statedump.h"

/* It points into the scene, which is as it was before the event. */
struct gloss gloss_of(const struct scene *scene, const struct event *event);
