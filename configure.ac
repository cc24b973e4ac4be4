AC_INIT([tracetop], [0.2.0])
AC_CONFIG_SRCDIR([src/event/event.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_AWK
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AR_FLAGS=cr
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

modules="glib-2.0 >= 2.68 liburcu-memb ncursesw panelw popt libseccomp libtraceevent"
modules="$modules libdw libelf liblzma libzstd zlib json-c >= 0.14"
PKG_CHECK_MODULES([DEPS], [$modules])
STATIC_LIBS=$($PKG_CONFIG --static --libs "$modules" 2>/dev/null)
AC_SUBST([STATIC_LIBS])
# libiberty has the demanglers. It comes only as a static library, and without a pkg-config file.
AC_CHECK_LIB([iberty], [rust_demangle_callback], [DEPS_LIBS="$DEPS_LIBS -liberty"],
	[AC_MSG_ERROR([libiberty is missing: install libiberty-dev, or binutils-devel])])

AC_ARG_VAR([CLANG], [the compiler for the BPF probes])
AC_ARG_VAR([BPFTOOL], [the bpftool that embeds the probes])
AC_PATH_PROG([CLANG], [clang])
# Ubuntu's /usr/sbin/bpftool is a script that fails without the running kernel's tools.
bpftool_path=$PATH:/usr/sbin:/sbin
for folder in /usr/lib/linux-tools/* /usr/lib/linux-tools-*; do
	bpftool_path=$bpftool_path:$folder
done
AC_CACHE_CHECK([for a bpftool that runs], [ac_cv_path_BPFTOOL],
	[AC_PATH_PROGS_FEATURE_CHECK([BPFTOOL], [bpftool],
		[AS_IF(["$ac_path_BPFTOOL" version >/dev/null 2>&1],
			[ac_cv_path_BPFTOOL=$ac_path_BPFTOOL ac_path_BPFTOOL_found=:])],
		[:], [$bpftool_path])])
BPFTOOL=$ac_cv_path_BPFTOOL

AC_ARG_WITH([bpf], [AS_HELP_STRING([--with-bpf],
	[require the BPF source; by default it is left out if it cannot be built])], [], [with_bpf=check])
bpf_missing=
AS_IF([test "$with_bpf" = no], [bpf_missing="--without-bpf was given"], [
	# Before 1.0, libbpf does not report errors as NULL.
	PKG_CHECK_MODULES([LIBBPF], [libbpf >= 1.0], [],
		[AS_IF([version=$($PKG_CONFIG --modversion libbpf 2>/dev/null)],
			[bpf_missing="libbpf $version is older than 1.0"], [bpf_missing="libbpf is missing"])])
	AS_IF([test -z "$CLANG"], [bpf_missing="${bpf_missing:+$bpf_missing, }clang is missing"])
	AS_IF([test -z "$BPFTOOL"], [bpf_missing="${bpf_missing:+$bpf_missing, }bpftool is missing"])
])
AS_IF([test -z "$bpf_missing"],
	[DEPS_CFLAGS="$DEPS_CFLAGS $LIBBPF_CFLAGS" DEPS_LIBS="$DEPS_LIBS $LIBBPF_LIBS"],
	[test "$with_bpf" = yes], [AC_MSG_ERROR([cannot build the BPF source: $bpf_missing])],
	[test "$with_bpf" = check],
	[AC_MSG_WARN([building with the perf source only: $bpf_missing. docs/sources.md says what the BPF source adds])])
AC_DEFINE_UNQUOTED([BPF_MISSING], ["$bpf_missing"], [Why the BPF source is left out, if it is.])
AM_CONDITIONAL([WITH_BPF], [test -z "$bpf_missing"])
AS_CASE([$host_cpu], [x86_64], [BPF_ARCH=x86], [aarch64], [BPF_ARCH=arm64], [BPF_ARCH=other])
AC_SUBST([BPF_ARCH])

AC_ARG_WITH([lttng], [AS_HELP_STRING([--without-lttng],
	[leave out live UST capture and the counter library's UST events])], [], [with_lttng=yes])
AS_IF([test "$with_lttng" != no], [
	PKG_CHECK_MODULES([LTTNG_CTL], [lttng-ctl])
	PKG_CHECK_MODULES([LTTNG_UST], [lttng-ust])
	AC_DEFINE([WITH_LTTNG], [1], [Capture LTTng-UST events live.])
	saved_LIBS=$LIBS
	LIBS="$LTTNG_CTL_LIBS $LIBS"
	AC_CHECK_FUNCS([lttng_session_descriptor_set_trace_format])
	LIBS=$saved_LIBS
])
AM_CONDITIONAL([WITH_LTTNG], [test "$with_lttng" != no])

AC_ARG_WITH([babeltrace], [AS_HELP_STRING([--without-babeltrace],
	[leave out net:// and the CTF that the fast decoder declines; --without-lttng implies it])],
	[], [with_babeltrace=$with_lttng])
AS_IF([test "$with_babeltrace" != no], [
	PKG_CHECK_MODULES([BABELTRACE], [babeltrace2])
	AC_DEFINE([WITH_BABELTRACE], [1], [Read through libbabeltrace2.])
])
AM_CONDITIONAL([WITH_BABELTRACE], [test "$with_babeltrace" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_WITH([sanitizers], [AS_HELP_STRING([--with-sanitizers=LIST],
	[build tracetop and its unit tests, but not the workloads, with -fsanitize=LIST])],
	[], [with_sanitizers=no])
AS_IF([test "$with_sanitizers" = yes], [with_sanitizers=address,undefined])
AS_IF([test "$with_sanitizers" != no],
	[SANITIZE="-fsanitize=$with_sanitizers -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZE])

# An event passes through small functions of many files, and costs less with them inlined. Fat
# objects need no plugin in ar, and let the tests link without it, which is much quicker. Flags that
# already decide the matter are left to do so: their objects may be of no use to an ordinary link.
AC_ARG_ENABLE([lto], [AS_HELP_STRING([--disable-lto], [do not optimize at link time])])
AS_CASE(["$CC $CFLAGS"], [*-flto* | *-fno-lto*], [enable_lto=no])
AS_IF([test "$enable_lto" != no && test "$with_sanitizers" = no], [
	AC_MSG_CHECKING([whether $CC optimizes at link time])
	saved_CFLAGS=$CFLAGS
	CFLAGS="$CFLAGS -Werror -flto=auto -ffat-lto-objects"
	AC_LINK_IFELSE([AC_LANG_SOURCE([int main(void) { return 0; }])],
		[has_lto=yes LTO='-flto=auto -ffat-lto-objects' NO_LTO=-fno-lto], [has_lto=no])
	CFLAGS=$saved_CFLAGS
	AC_MSG_RESULT([$has_lto])
])
AC_SUBST([LTO])
AC_SUBST([NO_LTO])

# Set in tests/local.mk. Without this, automake looks for a program named SCRIPT.
AC_SUBST([SCRIPT_LDADD])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
