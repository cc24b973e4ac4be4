/* SPDX-License-Identifier: MIT */
#include "cli/options.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "cli/options_internal.h"
#include "cli/settings.h"

bool options_parse(struct options *options, int argc, char **argv, GError **error)
{
	struct parse parse = { .options = options, .error = error, .history_ns = 600 * NS_PER_S };
	int own_count = 1;

	options->pipeline.sources.kernel_source = "auto";
	options->sources.max_overhead = -1;
	options->snapshots.history_bytes = 24 << 20;
	options->view.limit = -1;
	options->texts = g_ptr_array_new_with_free_func(g_free);
	options->pids = g_array_new(false, false, sizeof(int32_t));
	while (own_count < argc && strcmp(argv[own_count], "--") != 0)
		own_count++;
	options->command = own_count < argc ? argv + own_count + 1 : NULL;
	if (!options_read_values(&parse, own_count, argv))
		return false;
	if (parse.given[OPTION_HELP])
		option_table_print_help();
	else if (parse.given[OPTION_VERSION])
		printf("tracetop %s\n", PACKAGE_VERSION);
	if (parse.given[OPTION_HELP] || parse.given[OPTION_VERSION] || parse.given[OPTION_CHECK]) {
		options->mode = parse.given[OPTION_HELP] || parse.given[OPTION_VERSION]
					? MODE_DONE
					: MODE_CHECK;
		return true;
	}
	return options_check_combinations(&parse) && options_derive_config(&parse) &&
	       views_check(&options->view, error) &&
	       (!options->view.on_screen || screen_check(&options->view, error));
}

void options_clear(struct options *options)
{
	g_strfreev(options->sources.kernel_events);
	g_strfreev(options->sources.ust_events);
	g_strfreev(options->sources.usdt_events);
	g_strfreev(options->sources.usdt_declarations);
	g_strfreev(options->sources.probed_functions);
	g_strfreev(options->preset_names);
	g_strfreev(options->sources.perf_counters);
	g_strfreev(options->pipeline.state.comms);
	g_strfreev(options->pipeline.state.users);
	g_strfreev(options->pipeline.state.cgroups);
	g_strfreev(options->pipeline.state.spans);
	g_strfreev(options->pipeline.recorder.trigger_kinds);
	g_strfreev(options->triggers);
	g_strfreev(options->view.tables);
	g_clear_pointer(&options->view.settings, settings_free);
	g_ptr_array_unref(options->texts);
	g_array_unref(options->pids);
}
