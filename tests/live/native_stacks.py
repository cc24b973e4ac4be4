"""Stacks of native code, against eu-stack and against the programs' own source."""
import contextlib
import functools
import os
import pathlib
import re
import shutil
import subprocess
import sys

import apps
import harness
import incidents
import unwinding
from harness import equal
from unwinding import build, build_id, debuginfod, line_of, parked, stack

# The empty statements after the calls keep them from becoming jumps.
SHOP = r"""
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#define KEEP __asm__ volatile("")

static inline __attribute__((always_inline)) void await_payment(void)
{
	if (write(1, "waiting\n", 8) == 8)
		pause();
	KEEP;
}
__attribute__((noipa)) void exported_neighbour(void) { KEEP; }
static __attribute__((noipa)) void charge(int signal_number)
{
	await_payment(); /* in charge */
	KEEP;
}
__attribute__((noipa)) void checkout(int depth)
{
	if (depth > 0)
		checkout(depth - 1);
	else if (depth < 0)
		raise(SIGUSR1);
	else
		charge(0); /* in checkout */
	KEEP;
}
int main(int argc, char **argv)
{
	signal(SIGUSR1, charge);
	checkout(argc > 1 ? atoi(argv[1]) : 0); /* in main */
	return 0;
}
"""
CC = "gcc -O2 -fomit-frame-pointer -Wl,--build-id shop.c -o shop"
SPLIT = ("objcopy --only-keep-debug shop shop.debug", "objcopy --strip-all shop")
SHOP_PLACES = [("await_payment", "shop.c", line_of(SHOP, "pause()")),
               ("charge", "shop.c", line_of(SHOP, "in charge")),
               ("checkout", "shop.c", line_of(SHOP, "in checkout")),
               ("main", "shop.c", line_of(SHOP, "in main"))]
SHOP_FUNCTIONS = ["charge", "checkout", "main"]


@contextlib.contextmanager
def shop(*commands):
    with harness.scratch() as folder:
        folder.chmod(0o755)
        build(folder, "shop.c", SHOP, *commands)
        yield folder


def own_frames(found):
    """Those in the program itself, without _start."""
    return [frame for frame in found.frames[:-1] if frame.binary.endswith("/shop")]


def own_places(found):
    return [frame.place for frame in own_frames(found)]


def own_functions(found):
    return [frame.function for frame in own_frames(found)]


def symbols(*arguments):
    """Pairs of a name and an address, by nm."""
    lines = subprocess.run(["nm", "--defined-only", *arguments], capture_output=True, text=True,
                           check=False).stdout.splitlines()
    return [(line[19:], int(line[:16], 16)) for line in lines]


def base_name(symbol):
    return re.split(r"[@.]", symbol)[0]


@functools.cache
def addresses_by_name(binary):
    identity = build_id(binary)
    found = {}
    for name, address in (symbols(binary) + symbols("-D", binary) +
                          symbols(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")):
        found.setdefault(base_name(name), set()).add(address)
    return found


def same_function(frame, name):
    """A function may have several names. DWARF's may be glibc's internal alias, with __GI_."""
    if frame.function == "<signal handler called>":
        return name in ("__restore_rt", None)
    if name is None:
        return re.fullmatch(re.escape(os.path.basename(frame.binary)) + r"\+0x\w+", frame.function)
    name = base_name(name)
    if frame.function in (name, name.removeprefix("__GI_")):
        return True
    addresses = addresses_by_name(frame.binary)
    return addresses.get(frame.function, set()) & addresses.get(name, set())


def check_against_eu_stack(pid, *wanted):
    unwinding.await_sleep(pid)
    with unwinding.stopped(pid):
        theirs = unwinding.eu_stack(pid)
        unwinding.await_stop(pid)
        ours = unwinding.stacks(pid)
    equal(set(ours), set(theirs), "the threads")
    for tid, found in ours.items():
        both = f"{[frame.place for frame in found.frames]}, and by eu-stack {theirs[tid]}"
        assert found.whole and len(found.frames) == len(theirs[tid]), both
        for frame, (name, file, line) in zip(found.frames, theirs[tid]):
            assert same_function(frame, name) and frame.place[1:] == (file, line), f"{frame} in {both}"
    assert set(wanted) <= set(ours[pid].functions), ours[pid].functions
    harness.comment(f"{sum(len(found.frames) for found in ours.values())} frames agree")


def test_redis_agrees_with_eu_stack():
    harness.need_root()
    with incidents.redis() as server, server.connect() as client:
        client.sendall(b"DEBUG SLEEP 600\r\n")
        harness.wait_for(lambda: "nanosleep" in pathlib.Path(f"/proc/{server.pid}/wchan").read_text(),
                         "Redis to sleep")
        check_against_eu_stack(server.pid, "debugCommand", "processCommand", "aeMain")


def test_postgres_agrees_with_eu_stack():
    with incidents.postgres() as server, harness.started(
            *incidents.postgres_client(server), "-At", "-c", "select pg_backend_pid()", "-c",
            "select pg_sleep(600)") as client:
        backend = int(client.stdout.readline())
        harness.wait_for(lambda: b"pg_sleep" in subprocess.check_output(
            [*incidents.postgres_client(server), "-Atc",
             "select query from pg_stat_activity where wait_event = 'PgSleep'"]), "the query")
        check_against_eu_stack(backend, "pg_sleep", "PostgresMain")


def test_bash_agrees_with_eu_stack():
    with parked("bash", "-c", "f() { for i in 1; do echo waiting; read -r; done; }; g() { f; }; g") as bash:
        check_against_eu_stack(bash.pid, "read_builtin", "execute_command")


def test_the_native_frames_of_python_agree_with_eu_stack():
    """Python's functions take the place of the interpreter's frames, and the others must remain."""
    with parked(sys.executable, "-uc", "import time; print('waiting'); time.sleep(600)") as python:
        with unwinding.stopped(python.pid):
            theirs = unwinding.eu_stack(python.pid)[python.pid]
            unwinding.await_stop(python.pid)
            ours = stack(python.pid)
    at = ours.functions.index("<module>")
    inner, outer = ours.frames[0], ours.frames[at + 1:]
    assert ours.whole and len(outer) > 5, ours
    for frame, (name, file, line) in zip([inner, *outer], [theirs[0], *theirs[-len(outer):]]):
        assert same_function(frame, name) and frame.place[1:] == (file, line), f"{frame} in {theirs}"


@harness.each("gcc -g", "gcc -gdwarf-4 -gz", "gcc -g -static", "gcc -g -no-pie -flto",
              "gcc -g -fno-asynchronous-unwind-tables", "clang -g -w")
def test_lines_and_inlined_functions(compiler):
    noipa = " -Dnoipa=noinline" if compiler.startswith("clang") else ""
    with shop(CC.replace("gcc", compiler + noipa)) as folder, parked(folder / "shop") as process:
        found = stack(process.pid)
    frames = found.starting_at("await_payment", 4)
    equal([frame.place for frame in frames], SHOP_PLACES)
    equal([frame.inlined for frame in frames], [True, False, False, False])
    assert found.whole and found.functions[-1] == "_start", found


def test_a_signal_handler_has_its_callers():
    with shop(CC) as folder, parked(folder / "shop", -1) as process:
        found = stack(process.pid)
    equal(own_functions(found), SHOP_FUNCTIONS)
    assert found.whole and "<signal handler called>" in found.functions, found


def test_a_stripped_function_is_not_named_after_its_neighbour():
    with shop(CC + " -rdynamic -fno-toplevel-reorder") as folder:
        addresses = dict(symbols(folder / "shop"))
        # The nearest symbol that stripping leaves is that of another function.
        assert 0 < addresses["charge"] - addresses["exported_neighbour"] <= 32
        subprocess.run(["strip", folder / "shop"], check=True)
        with parked(folder / "shop") as process:
            found = stack(process.pid)
    equal(own_functions(found), [f"shop+{addresses['charge']:#x}", "checkout", "main"])
    assert found.whole


def test_a_stack_that_is_cut_short_says_so():
    with shop(CC) as folder:
        with parked(folder / "shop", 40) as process:
            whole, part, nothing = (stack(process.pid, f"--bytes={size}") for size in (65536, 256, 0))
        with parked(folder / "shop", 1000) as process:
            deep = stack(process.pid)
    assert whole.whole and whole.functions.count("checkout") == 41, whole
    for found in part, nothing:
        assert not found.whole and 0 < len(found.frames) < 40, found
        equal(found.frames, whole.frames[:len(found.frames)])
    assert not deep.whole and deep.functions.count("checkout") > 150, deep


@harness.each("", "-fno-plt", "-static")
def test_the_callers_of_musl_are_found_without_its_unwind_tables(options):
    with shop(CC.replace("gcc", f"musl-gcc {options}")) as folder, parked(folder / "shop") as process:
        found = stack(process.pid)
    equal(found.functions[1:4], SHOP_FUNCTIONS)
    assert not found.whole and (options == "-static" or "musl-dbg" in found.hint), found


@harness.each("", "-static")
def test_calls_that_have_returned_are_not_taken_for_callers_of_musl(options):
    """Each thread leaves return addresses at other depths, and then sleeps in frames that cover them."""
    source = r"""
        #include <pthread.h>
        #include <semaphore.h>
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        #define KEEP __asm__ volatile("")
        static sem_t never;
        static pthread_mutex_t mutex;
        static pthread_cond_t condition;
        __attribute__((noipa)) void returned(long depth)
        {
            depth ? returned(depth - 1) : (void)getpid();
            KEEP;
        }
        __attribute__((noipa)) void sleeper(long number)
        {
            for (long depth = 0; depth <= number / 3; depth++)
                returned(depth);
            if (number % 3 == 0)
                sleep(600);
            if (number % 3 == 1)
                sem_wait(&never);
            pthread_mutex_lock(&mutex);
            pthread_cond_wait(&condition, &mutex);
            KEEP;
        }
        void *worker(void *number) { sleeper((long)number); KEEP; return 0; }
        int main(void)
        {
            for (long number = 0; number < 60; number++)
                pthread_create(&(pthread_t){ 0 }, 0, worker, (void *)number);
            return write(1, "waiting\n", 8) + pause();
        }"""
    with harness.scratch() as folder:
        build(folder, "shop.c", source, f"musl-gcc -O2 {options} shop.c -o shop")
        with parked(folder / "shop") as process:
            unwinding.await_sleep(*unwinding.threads(process.pid))
            found = unwinding.stacks(process.pid)
    del found[process.pid]
    equal({tuple(other.functions[1:3]) for other in found.values()}, {("sleeper", "worker")})


def test_cpp_is_demangled():
    source = r"""
        #include <unistd.h>
        namespace shop {
        template <class Item> struct Cart {
            __attribute__((always_inline)) void pay() { if (write(1, "waiting\n", 8)) pause(); asm(""); }
            __attribute__((noipa)) void operator()(Item) { pay(); asm(""); }
        };
        }
        int main() { shop::Cart<long>()(1); asm(""); }"""
    with harness.scratch() as folder:
        build(folder, "shop.cc", source, "g++ -O2 -g shop.cc -o shop")
        with parked(folder / "shop") as process:
            equal(own_functions(stack(process.pid)),
                  ["shop::Cart<long>::pay", "shop::Cart<long>::operator()", "main"])


@harness.each("", "-C symbol-mangling-version=v0")
def test_rust_is_demangled(options):
    source = """
        mod part {
            pub struct Cart;
            pub trait Pay { fn pay(&self); }
            impl Pay for Cart {
                #[inline(never)]
                fn pay(&self) {
                    println!("waiting");
                    loop { std::thread::park(); }
                }
            }
        }
        fn main() { part::Pay::pay(&part::Cart); }"""
    with harness.scratch() as folder:
        build(folder, "shop.rs", source, f"rustc -g {options} shop.rs")
        with parked(folder / "shop") as process:
            found = stack(process.pid)
    name = "<shop::part::Cart as shop::part::Pay>::pay"
    equal([frame.place for frame in found.starting_at(name, 2)],
          [(name, "shop.rs", line_of(source, "park")), ("shop::main", "shop.rs", line_of(source, "main"))])
    assert found.whole


@harness.each(".", ".debug")
def test_a_debug_link_is_followed(place):
    with shop(CC + " -g", *SPLIT, "objcopy --add-gnu-debuglink=shop.debug shop") as folder:
        (folder / place).mkdir(exist_ok=True)
        debug_file = (folder / "shop.debug").rename(folder / place / "shop.debug")
        with parked(folder / "shop") as process:
            equal(own_places(stack(process.pid)), SHOP_PLACES)
            os.chown(debug_file, 65534, 65534)
            assert "charge" not in stack(process.pid).functions, "a stranger's file was used"


def test_debug_information_that_dwz_has_shared_is_found():
    with shop(CC + " -g", "cp shop twin", "dwz -m shared.debug shop twin") as folder:
        assert b"await_payment" not in (folder / "shop").read_bytes()
        with parked(folder / "shop") as process:
            equal(own_places(stack(process.pid)), SHOP_PLACES)


def test_the_debug_file_of_another_build_is_ignored():
    with shop(CC + " -g -Dcharge=refund", *SPLIT, CC + " -s",
              "objcopy --add-gnu-debuglink=shop.debug shop") as folder, parked(folder / "shop") as process:
        functions = own_functions(stack(process.pid))
    assert len(functions) == 3 and all(name.startswith("shop+0x") for name in functions), functions


def test_mini_debug_info_names_a_stripped_program():
    with shop(CC, *SPLIT, "xz shop.debug",
              "objcopy --add-section .gnu_debugdata=shop.debug.xz shop") as folder:
        with parked(folder / "shop") as process:
            equal(own_functions(stack(process.pid)), SHOP_FUNCTIONS)


def test_debuginfod_is_asked_only_on_request():
    with shop(CC + " -g", *SPLIT) as folder, debuginfod(folder / "shop.debug") as (environment, asked):
        with parked(folder / "shop") as process:
            assert "charge" not in stack(process.pid, env=environment).functions
            equal(asked, [])
            equal(own_places(stack(process.pid, "--debuginfod", "--until=charge", env=environment)),
                  SHOP_PLACES)
        equal(asked.count(f"/buildid/{build_id(folder / 'shop')}/debuginfo"), 1, "the number of downloads")


def test_a_replaced_binary_keeps_its_names():
    with shop(CC + " -g") as folder, parked(folder / "shop") as process:
        (folder / "shop").unlink()
        build(folder, "shop.c", SHOP, CC + " -g -Dcharge=refund")
        equal(own_places(stack(process.pid)), SHOP_PLACES)


def test_a_process_that_has_exited_is_named():
    with shop(CC + " -g") as folder, parked(folder / "shop") as process:
        found = stack(process.pid, "--kill")
    equal(own_places(found), SHOP_PLACES)
    assert found.whole


def test_a_process_that_has_exited_is_not_named_from_a_new_binary():
    with shop(CC) as folder, parked(folder / "shop") as process:
        (folder / "shop").unlink()
        build(folder, "shop.c", SHOP, CC + " -Dcharge=refund")
        found = stack(process.pid, "--kill")
    assert not found.whole and "refund" not in found.functions, found
    assert any(name.startswith("shop+0x") for name in found.functions), found


def test_a_container_has_its_own_binaries_and_debug_files():
    with shop(CC + " -g -static", *SPLIT) as folder:
        identity = build_id(folder / "shop")
        os.renames(folder / "shop.debug",
                   folder / f"usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
        (folder / "root").mkdir()
        # Its root is a file system that no other process can see.
        enter = "mount -t tmpfs none root; cp -r shop usr root; cd root; pivot_root . .; exec /shop"
        with parked("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", enter, cwd=folder) as outer:
            (pid,) = incidents.children(outer.pid)
            unwinding.await_sleep(pid)
            frames = stack(pid).starting_at("await_payment", 4)
    equal([frame.place for frame in frames], SHOP_PLACES)
    equal(frames[0].binary, "/shop")


def test_no_capability_is_needed_for_a_process_of_the_same_user():
    """Only CAP_SYS_ADMIN opens /proc/PID/map_files. The driver's ptrace() may need CAP_SYS_PTRACE."""
    user = (*apps.NOBODY, "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace")
    with shop(CC + " -g") as folder, parked(*apps.NOBODY, folder / "shop") as process:
        driver = shutil.copy(unwinding.PRINT_STACKS, folder)
        (folder / "shop").unlink()
        found = stack(process.pid, prefix=user, program=driver)
    equal(own_places(found), SHOP_PLACES)
    assert found.whole


harness.main()
