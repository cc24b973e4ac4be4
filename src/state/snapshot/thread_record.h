/* SPDX-License-Identifier: MIT */
/* The old path of public/thread_record.h, until its users have moved. */
#pragma once

#include "state/public/thread_record.h"

#define record_pack thread_record_pack
#define identity_clear thread_identity_clear
