# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# What the stages share. They run in the source folder, and build under build-ci/.
# .ci/run has configured build/, whose flags and generated headers they may use.
set -uo pipefail
PATH=$PATH:/usr/sbin:/sbin
passed=0 failed=0

# check TITLE COMMAND...: counts COMMAND as one test, and shows its output if it fails.
check() {
	local title=$1 log status

	shift
	log=$(mktemp)
	("$@") >"$log" 2>&1
	status=$?
	if [ $status = 0 ]; then
		echo "PASS: $title"
		((passed += 1))
	else
		cat "$log"
		echo "FAIL: $title"
		((failed += 1))
	fi
	rm -f "$log"
	return $status
}

finish() {
	echo "$passed passed, $failed failed, 0 skipped"
	exit $((failed > 0))
}

# variable FOLDER NAME: its value in that build's makefile.
variable() {
	make -s --no-print-directory -C "$1" "print-$2"
}

# The sanitizers' runtimes cannot start under the address randomisation of recent kernels.
unrandomised() {
	setarch -R "$@"
}
