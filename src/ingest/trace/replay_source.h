/* SPDX-License-Identifier: MIT */
/*
 * The source for tracetop's own recordings. It plays them as one stream, in exactly the order in
 * which the events were recorded. trace_source_open() tries it first; see source.h for its threads.
 */
#pragma once

#include "ingest/source.h"

/*
 * Returns NULL with no error if the input's path holds no recording, or holds other traces too:
 * everything there is then read as ordinary CTF.
 */
source_open_fn replay_source_open;
