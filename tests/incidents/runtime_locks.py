"""The locks and pauses of Rust, the JVM and Python are named, and idle runtimes raise nothing."""
import contextlib
import pathlib

import harness
import incidents
from harness import S

LOCK_KINDS = ("contended-lock", "deadlock", "kernel-lock", "paused", "long-lock")

RUST = """
use std::sync::{mpsc, Arc, Condvar, Mutex, RwLock};
use std::{env, io, thread, time::Duration};

static MUTEX: Mutex<u64> = Mutex::new(0);
static RWLOCK: RwLock<u64> = RwLock::new(0);
static IDLE: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());

fn sleep(ms: u64) { thread::sleep(Duration::from_millis(ms)) }

fn repeat(name: &str, step: impl Fn() + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(move || loop { step() }).unwrap();
}

fn pools() {
    let (jobs, receiver) = mpsc::channel::<u64>();
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..4 {
        let receiver = receiver.clone();
        repeat("pool", move || { let ms = receiver.lock().unwrap().recv().unwrap(); sleep(ms) });
        repeat("waiting", || drop(IDLE.1.wait(IDLE.0.lock().unwrap())));
    }
    // Two notifications leave the condition variable's word at a mutex's value for "contended".
    for _ in 0..2 { sleep(50); IDLE.1.notify_all(); }
    repeat("dispatcher", move || {
        for _ in 0..20 { jobs.send(2).unwrap(); sleep(25); }
        sleep(1300);
        println!("idle");
    });
}

fn main() {
    let kind = env::args().nth(1).unwrap();
    if kind == "mutex" {
        repeat("reloader", || { let guard = MUTEX.lock(); sleep(400); drop(guard); sleep(20) });
        for _ in 0..3 { repeat("worker", || { *MUTEX.lock().unwrap() += 1; sleep(1) }); }
    } else if kind == "rwlock" {
        repeat("reloader", || { let guard = RWLOCK.write(); sleep(400); drop(guard); sleep(20) });
        for _ in 0..3 { repeat("worker", || { drop(RWLOCK.read()); sleep(1) }); }
    } else {
        pools();
    }
    println!("ready");
    io::stdin().read_line(&mut String::new()).unwrap();
}
"""

JAVA = """
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class Main {
    interface Step { void run() throws Exception; }

    static final Object monitor = new Object(), idle = new Object();
    static final ReentrantLock lock = new ReentrantLock();
    static volatile Object kept;
    static volatile long sum;

    static void repeat(String name, Step step) {
        Thread thread = new Thread(() -> {
            try { while (true) step.run(); } catch (Exception e) { throw new RuntimeException(e); }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    static void locked(Step step) throws Exception {
        lock.lock();
        try { step.run(); } finally { lock.unlock(); }
    }

    static void synced(Step step) throws Exception {
        synchronized (monitor) { step.run(); }
    }

    static void contend(boolean onMonitor) {
        Step hold = () -> Thread.sleep(400), touch = () -> { };
        repeat("reloader", () -> { if (onMonitor) synced(hold); else locked(hold); Thread.sleep(20); });
        for (int i = 0; i < 3; i++)
            repeat("worker", () -> { if (onMonitor) synced(touch); else locked(touch); Thread.sleep(1); });
    }

    static void deadlock() throws Exception {
        CountDownLatch both = new CountDownLatch(2);
        Step meet = () -> { both.countDown(); both.await(); };
        repeat("writer", () -> synced(() -> { meet.run(); locked(() -> { }); }));
        repeat("flusher", () -> locked(() -> { meet.run(); synced(() -> { }); }));
        both.await();
    }

    // Compiled, a counted loop has no safepoint in it, so the others wait for it to end.
    static void spin(int rounds) {
        long value = 1;
        for (int i = 0; i < rounds; i++)
            value = value * 31 + (value >>> 7) + i;
        sum = value;
    }

    static void pause() throws Exception {
        for (int i = 0; i < 3; i++)
            repeat("request", () -> Thread.sleep(2));
        for (int i = 0; i < 30000; i++)
            spin(1000);
        long start = System.nanoTime();
        spin(100_000_000);
        int twoSeconds = (int) (2e9 / (System.nanoTime() - start) * 100_000_000);
        repeat("batch", () -> { spin(twoSeconds); Thread.sleep(500); });
        repeat("cleaner", () -> { Thread.sleep(100); System.gc(); });
    }

    static void pools() {
        ExecutorService fixed = Executors.newFixedThreadPool(8), cached = Executors.newCachedThreadPool();
        ScheduledExecutorService timer = Executors.newScheduledThreadPool(2);
        Runnable job = () -> kept = new byte[65536];
        timer.scheduleAtFixedRate(job, 0, 5, TimeUnit.MILLISECONDS);
        for (int i = 0; i < 4; i++)
            repeat("waiting", () -> { synchronized (idle) { idle.wait(); } });
        repeat("dispatcher", () -> {
            for (int i = 0; i < 150; i++) {
                fixed.submit(job).get();
                cached.execute(job);
                ForkJoinPool.commonPool().execute(job);
                Thread.sleep(4);
            }
            Thread.sleep(1200);
            synchronized (idle) { idle.notifyAll(); }
            System.out.println("idle");
        });
    }

    public static void main(String[] args) throws Exception {
        String kind = new java.util.Scanner(System.in).nextLine();
        switch (kind) {
            case "deadlock" -> deadlock();
            case "pause" -> pause();
            case "pools" -> pools();
            default -> contend(kind.equals("monitor"));
        }
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }
}
"""

GIL_CONVOY = """
import sys, threading, time

def encode_batch():
    print(threading.get_native_id())
    while True:
        sum(i * i for i in range(1000))

def serve():
    while True:
        time.sleep(0.0002)

for work in (serve, encode_batch):
    threading.Thread(target=work, daemon=True).start()
sys.stdin.read()
"""

PYTHON_POOLS = """
import concurrent.futures, queue, threading, time

jobs, never = queue.Queue(), threading.Event()

def consume():
    while True:
        jobs.get()

def poll():
    while not never.wait(0.005):
        pass

for work in (consume, consume, consume, poll):
    threading.Thread(target=work, daemon=True).start()
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    print("ready")
    while True:
        for job in range(100):
            jobs.put(pool.submit(sum, range(1000)).result())
            time.sleep(0.005)
        time.sleep(1.2)
        print("idle")
"""

GO_POOLS = """
package main

import ("fmt"; "runtime"; "time")

var kept []byte

func main() {
    jobs := make(chan int)
    for i := 0; i < 16; i++ {
        go func() { for size := range jobs { kept = make([]byte, size) } }()
    }
    fmt.Println("ready")
    for {
        for i := 0; i < 600; i++ {
            jobs <- 65536
            time.Sleep(time.Millisecond)
        }
        time.Sleep(1200 * time.Millisecond)
        runtime.GC()
        fmt.Println("idle")
    }
}
"""

NODE_POOLS = """
const { pbkdf2 } = require("crypto"), { promisify } = require("util");
const sleep = promisify(setTimeout), hash = promisify(pbkdf2);

(async () => {
    console.log("ready");
    for (;;) {
        for (let i = 0; i < 100; i++) {
            await Promise.all([1, 2, 3, 4].map(() => hash("a", "b", 50, 32, "sha256")));
            globalThis.kept = Array.from({ length: 5000 }, (_, n) => ({ n }));
            await sleep(5);
        }
        await sleep(1200);
        console.log("idle");
    }
})();
"""


def watching():
    return incidents.watching(tables="findings,locks")


def rust(kind):
    return incidents.program("main.rs", RUST, ("./main", kind), False, ("rustc", "--edition=2021", "main.rs"))


def tell(server, kind):
    server.process.stdin.write(f"{kind}\n")
    server.process.stdin.flush()
    expect(server, "ready")


def expect(server, line):
    harness.equal(server.process.stdout.readline(), f"{line}\n", "its output")


def tid_of(server, name):
    def find():
        for path in pathlib.Path(f"/proc/{server.pid}/task").glob("*/comm"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if path.read_text() == f"{name}\n":
                    return int(path.parent.name)
        return None

    return harness.wait_for(find, f"the thread {name}")


def check_contention(watch, server, kind, words):
    holder = tid_of(server, "reloader")
    watch.finding("contended-lock", cause_tid=holder, victims=3, says=[f"{words}, held by reloader ({holder})"])
    watch.row("locks", pid=server.pid, kind=kind, holder_tid=holder)


@harness.each("mutex", "rwlock", slow=("rwlock",))
def test_a_lock_of_rust(kind):
    with rust(kind) as server, watching() as watch:
        check_contention(watch, server, kind, "a mutex" if kind == "mutex" else "a read-write lock")


@harness.each("monitor", "java-lock")
def test_a_lock_of_the_jvm(kind):
    with watching() as watch, incidents.java(JAVA) as server:
        tell(server, kind)
        check_contention(watch, server, kind,
                         "a Java monitor" if kind == "monitor" else "a java.util.concurrent lock")


@harness.each("-XX:+UseCompressedOops", "-XX:-UseCompressedOops", slow=("-XX:-UseCompressedOops",))
def test_a_java_deadlock_that_began_before_tracetop(option):
    with incidents.java(JAVA, option) as server:
        tell(server, "deadlock")
        with watching() as watch:
            watch.finding("deadlock", ongoing=True, victims=2,
                          says=[f"a Java monitor held by writer ({tid_of(server, 'writer')})",
                                f"a java.util.concurrent lock held by flusher ({tid_of(server, 'flusher')})"])


def test_a_jvm_pause_is_reported_while_it_lasts_and_when_it_ends():
    with incidents.java(JAVA, "-XX:+UseSerialGC", "-XX:-TieredCompilation", "-Xbatch") as server, \
            watching() as watch:
        tell(server, "pause")
        releaser, process = tid_of(server, "VM Thread"), f"threads of java ({server.pid})"
        watch.finding("paused", cause_tid=releaser, ongoing=True, threshold_ns=S // 5,
                      says=[process, "at a safepoint"])
        watch.finding("paused", says=[process, f"until VM Thread ({releaser}) released them"])


def test_a_gil_convoy():
    with incidents.python(GIL_CONVOY) as server, watching() as watch:
        holder = int(server.process.stdout.readline())
        watch.finding("contended-lock", cause_tid=holder, says=["% of the time", "Python's GIL, held by"])
        watch.row("locks", pid=server.pid, kind="gil", holder_tid=holder)


POOLS = {"rust": lambda: rust("pools"), "java": lambda: incidents.java(JAVA),
         "python": lambda: incidents.python(PYTHON_POOLS), "go": lambda: incidents.go(GO_POOLS),
         "node": lambda: incidents.node(NODE_POOLS)}


def test_the_pools_of_every_runtime_are_not_waiting():
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(start()) for name, start in POOLS.items()}
        tell(servers["java"], "pools")
        for name in servers.keys() - {"java"}:
            expect(servers[name], "ready")
        expect(servers["java"], "idle")
        with watching() as watch:
            expect(servers["java"], "idle")
            expect(servers["java"], "idle")
        harness.equal([server.process.poll() for server in servers.values()], [None] * len(POOLS), "exits")
    pids = [server.pid for server in servers.values()]
    harness.equal([row["text"] for row in watch.rows("findings")
                   if row["pid"] in pids and row["kind"] in LOCK_KINDS], [], "findings")


# A chain can rest on a single wake-up, which a virtual machine may delay or leave untraced.
harness.main(all_timing_dependent=True)
