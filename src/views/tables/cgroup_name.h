/* SPDX-License-Identifier: MIT */
/* Short names for the cgroups of systemd and container runtimes. No state; any thread. */
#pragma once

/* "nginx.service", "docker:3f4a9c0d1e2b", "pod:1a2b3c4d/3f4a9c0d1e2b". The caller frees it. */
char *cgroup_short_name(const char *path);
