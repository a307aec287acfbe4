"""Launches processes under ptrace, and shows each call of interest to the watchers.

A tracer reaps every child of its process, so it needs a process of its own: see `isolation.isolated`.
"""

import errno
import fcntl
import mmap
import os
import signal
import time
import traceback
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NoReturn, Self

from harness.backends import FORKS
from harness.backends.base import Fence, ForkServer, Inheritance, Launch, MappingGuard, Supervisor
from harness.backends.events import Answer, Call, Decision, Detour, Hold, Op, Process, Shorten, Watcher
from harness.backends.linux import kernel, procfs, seccomp, signals
from harness.backends.linux.confinement import Confinement
from harness.backends.linux.decode import decode, descriptor_path, shorten
from harness.backends.linux.events import StoppedCall, Tracee
from harness.backends.linux.fork_server import LinuxForkServer
from harness.backends.linux.idle import all_wait, has_a_timeout, may_get_an_alarm
from harness.backends.linux.injection import Ended, StoppedProcess
from harness.backends.linux.mappings import LinuxMappingGuard
from harness.backends.linux.syscalls import SYSCALLS, Syscall
from harness.backends.linux.virtual_time import VirtualTime
from harness.errors import CannotJudge

_STOP_SIGNALS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_CATCHABLE_SIGNALS = set(signal.Signals) - {signal.SIGKILL, signal.SIGSTOP}
# The kernel's private codes for an interrupted call, which a program never sees: it is made again, or gives EINTR.
_INTERRUPTED = range(-516, -511)
_GETPPID = next(number for number, call in SYSCALLS.items() if call.name == "getppid")
_buffer = memoryview(mmap.mmap(-1, 2**20, flags=mmap.MAP_PRIVATE))


@dataclass(slots=True)
class _Thread:
    process: Process
    awaited: tuple[Call, list[Watcher]] | None = None
    held: Call | None = None
    still_to_ask: Sequence[Watcher] = ()
    in_vfork: bool = False
    """It is also set for a launcher's copy, which likewise cannot run until its child is done."""
    restore: Callable[[], None] | None = None
    """Puts back the arguments of a call that was shortened or replaced."""

    def restore_arguments(self) -> None:
        restore, self.restore = self.restore, None
        if restore:
            restore()


class Tracer(Supervisor):
    """A process's filter is fixed when it is launched, which is why `ops` must be known beforehand."""

    def __init__(self, watchers: Iterable[Watcher] = (), *, ops: Iterable[Op] = (), tick: float = 0.05) -> None:
        self.processes: dict[int, Process] = {}
        """Every process that the tracer has seen, ended ones too."""
        self._ops = frozenset(ops)
        self._tick = tick
        self._watchers: list[Watcher] = []
        self._watching: dict[int, list[Watcher]] = {}
        self._spared: dict[str, tuple[Watcher, Collection[Op]]] = {}
        self._threads: dict[int, _Thread] = {}
        self._half_announced: set[int] = set()
        self._events: deque[tuple[int, int]] = deque()
        self._launchers: dict[Process, StoppedProcess] = {}
        """For each adopted process, the stopped copy of its parent."""
        self._guard: LinuxMappingGuard | None = None
        self.watch(*watchers)

    def __enter__(self) -> Self:
        # The tick interrupts a wait in which nothing happens, so that deadlines are noticed.
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, self._tick, self._tick)
        return self

    def __exit__(self, *_: object) -> None:
        self._watchers.clear()
        self._watching.clear()
        while self._threads:
            for process in self.living():
                self.signal(process, "kill")
            self.step()
        signal.setitimer(signal.ITIMER_REAL, 0)

    def watch(self, *watchers: Watcher) -> None:
        self._watchers = sorted([*self._watchers, *watchers], key=lambda watcher: watcher.order)
        self._index_watchers()

    @contextmanager
    def watchers_aside(self) -> Iterator[None]:
        watchers, self._watchers = self._watchers, []
        self._index_watchers()
        try:
            yield
        finally:
            self._watchers = watchers
            self._index_watchers()

    def unwatch(self, watcher: Watcher) -> None:
        self._watchers = [other for other in self._watchers if other is not watcher]
        self._index_watchers()

    def spare(self, owner: str, watcher: Watcher, ops: Collection[Op]) -> None:
        self._spared[owner] = watcher, ops

    def _index_watchers(self) -> None:
        self._watching = {}
        for number, call in SYSCALLS.items():
            ops = {call.op, "rmdir"} if call.name == "unlinkat" else {call.op}
            if watchers := [each for each in self._watchers if each.ops & ops or call.name in each.names]:
                self._watching[number] = watchers

    def launch(self, owner: str, body: Callable[[], None], *, cwd: Path, stdio: Sequence[int]) -> Process:
        return self._launch(owner, body, cwd, stdio, partial(os.closerange, 3, os.sysconf("SC_OPEN_MAX")))

    def call(
        self, owner: str, body: Callable[[], None], *, cwd: Path, stdio: Sequence[int], inheritance: Inheritance
    ) -> Process:
        from harness.backends.linux.inheritance import take_over  # Only here, so that a sweep starts sooner.

        serves_time = any("clock" in watcher.ops for watcher in self._watchers)
        return self._launch(owner, body, cwd, stdio, partial(take_over, inheritance, shows_clock_calls=serves_time))

    def _launch(
        self, owner: str, body: Callable[[], None], cwd: Path, stdio: Sequence[int], let_go: Callable[[], None]
    ) -> Process:
        """Starts a traced child, in which `let_go` first releases what was inherited."""
        spared, unused = self._spared.get(owner, (None, ()))
        program = seccomp.compile_filter(
            (number, self._narrowed(number, call))
            for number, call in SYSCALLS.items()
            if call.op in self._ops
            or any(each is not spared or call.op not in unused for each in self._watching.get(number, ()))
        )
        gate, opener = os.pipe()
        pid = os.fork() or _become_tracee(body, cwd, stdio, let_go, program, gate, opener)
        try:
            kernel.seize(pid)
            os.write(opener, b".")
        except PermissionError as error:
            raise CannotJudge("this machine refuses ptrace; `hermes-harness probe` says why") from error
        finally:
            os.close(gate)
            os.close(opener)
        process = self.processes[pid] = Tracee(pid, owner)
        self._threads[pid] = _Thread(process)
        return process

    def _narrowed(self, number: int, call: Syscall) -> Syscall:
        wants_all = call.op in self._ops or not all(each.dates_only for each in self._watching.get(number, ()))
        return call if wants_all or not call.for_dates else replace(call, only=call.for_dates)

    def fork_server(self, fence: Fence, launch: Launch) -> ForkServer:
        return LinuxForkServer(self, fence, launch)

    def adopt(self, owner: str, chain: Sequence[StoppedProcess]) -> Process:
        """Runs the last of a checkpoint's copies. Each one before it takes the next for its child, and waits for it."""
        parent = None
        for index, copy in enumerate(chain):
            process = self.processes[copy.pid] = Tracee(copy.pid, owner, parent)
            self._threads[copy.pid] = _Thread(process, in_vfork=copy is not chain[-1])
            if parent:
                self._launchers[process] = chain[index - 1]
            parent = process
        chain[-1].rewind()
        kernel.ptrace(kernel.CONT, chain[-1].pid)
        return self.processes[chain[0].pid]

    def _wake_launcher(self, child: Process, status: int) -> None:
        """Tells a launcher's copy that its child has ended, through a real child with the same id and status."""
        launcher = self._launchers.pop(child)
        if not (thread := self._threads.get(launcher.pid)):
            return
        self.freeze()  # No other process may take the id.
        try:
            launcher.lose_child(child.pid, status)
            launcher.rewind()
            thread.in_vfork = False
            self._resume(launcher.pid, thread)
        except Ended as end:
            self._events.append(end.event)
        except ProcessLookupError:
            pass  # It was killed, and its exit is the next event that we will get for it.
        except OSError as error:
            raise CannotJudge(f"a forked launcher cannot go on: {error.strerror}; set {FORKS}=off") from error

    def repeat(self, call: Call) -> None:
        """Releases a held thread that has been rewound to make its call again."""
        thread = self._threads[call.thread]
        thread.held = thread.awaited = None
        self._resume(call.thread, thread)

    def living(self, owner: str | None = None) -> list[Process]:
        processes = {thread.process: None for thread in self._threads.values()}
        return list(processes) if owner is None else [process for process in processes if process.owner == owner]

    @property
    def alone(self) -> bool:
        return len(self._threads) == 1

    def process_of(self, thread: int) -> Process | None:
        return self._threads[thread].process if thread in self._threads else self.processes.get(thread)

    def free_threads(self) -> list[int]:
        """Returns the threads that neither a watcher nor a vfork keeps waiting."""
        return [tid for tid, thread in self._threads.items() if not thread.held and not thread.in_vfork]

    def unheld(self) -> set[Process]:
        return {self._threads[tid].process for tid in self.free_threads()}

    def at_rest(self, owner: str | None = None) -> bool:
        threads = {tid: self._threads[tid].process for tid in self.free_threads()}
        # Once its child has loaded a program, the parent of a vfork is free, though it may not have told us yet.
        copies = {launcher.pid for launcher in self._launchers.values()}
        parents = [tid for tid, each in self._threads.items() if each.in_vfork and owner in (None, each.process.owner)]
        is_still = all_wait({tid: process for tid, process in threads.items() if owner in (None, process.owner)})
        return is_still and all(tid in copies or procfs.state(tid) == "D" for tid in parents)

    def path_of(self, thread: int, descriptor: int) -> str:
        return descriptor_path(thread, descriptor)

    def signal(self, process: Process, what: str, at: Call | None = None) -> None:
        if process.status is not None:
            return
        number = signals.NUMBERS[what]
        has_rivals = at and sum(thread.process is at.process for thread in self._threads.values()) > 1
        aim = at if at and has_rivals and signals.would_take(at, number) else None
        with suppress(ProcessLookupError):
            if what != "interrupt":
                signals.send(process, number, aim)
                return
            # A forked launcher's child is in a session of its own, and stands for one in its launcher's.
            adopted = [child for child in self._launchers if child.owner == process.owner]
            for group in {os.getpgid(each.pid) for each in (process, *adopted)} - {os.getpgrp()}:
                signals.send_to_group(group, number, aim, self.living())

    def pipe(self, size: int) -> tuple[int, int, str]:
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        with suppress(PermissionError):  # A user has only so much pipe memory; a small pipe is merely slower.
            fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, size)
        return reader, writer, descriptor_path(os.getpid(), reader)

    def read(self, reader: int, size: int) -> bytes:
        # `os.read` would map and unmap a buffer of the whole size for each short line.
        return bytes(_buffer[: os.readv(reader, [_buffer[:size]])]) if size <= len(_buffer) else os.read(reader, size)

    def fence(self, folder: Path) -> Confinement:
        return Confinement(self, folder)

    def guard_mappings(
        self, wants: Callable[[Process, str], bool], *, stores_only: bool = False
    ) -> MappingGuard | None:
        self._guard = LinuxMappingGuard(wants, stores_only=stores_only) if kernel.MACHINE == "x86_64" else None
        return self._guard

    def awaits_real_time(self, *, alarms_too: bool = False) -> bool:
        has_alarm = alarms_too and any(may_get_an_alarm(process.pid) for process in self.living())
        return has_alarm or any(map(has_a_timeout, self.free_threads()))

    @contextmanager
    def in_lockstep(self, tick: float) -> Iterator[None]:
        cores = os.sched_getaffinity(0)
        signal.setitimer(signal.ITIMER_REAL, tick, tick)
        os.sched_setaffinity(0, [kernel.libc.sched_getcpu()])  # Waking another core would cost more than a call.
        try:
            yield
        finally:
            os.sched_setaffinity(0, cores)
            signal.setitimer(signal.ITIMER_REAL, self._tick, self._tick)

    def timekeeper(self, seed: int, epoch: float, *, dates_only: bool = False) -> VirtualTime:
        return VirtualTime(self, seed, epoch, dates_only)

    def is_held(self, call: Call) -> bool:
        return call.thread in self._threads and self._threads[call.thread].held is call

    def release(self, call: Call, answer: Answer | None = None) -> None:
        if self.is_held(call):
            thread = self._threads[call.thread]
            thread.held = None
            with suppress(ProcessLookupError):
                if call.result is None:
                    self._decide(thread, call, thread.still_to_ask, answer)
                else:
                    self._resume(call.thread, thread)

    def run_until(self, done: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not done():
            if not self._threads or time.monotonic() > deadline:
                return False
            self.step()
        return True

    def freeze(self) -> None:
        """Stops every thread. The resulting events stay queued until the next `step`."""
        running = [tid for tid in self.free_threads() if procfs.state(tid) not in "tZX"]
        for tid in running:
            with suppress(ProcessLookupError):
                kernel.ptrace(kernel.INTERRUPT, tid)
        while running := [tid for tid in running if procfs.state(tid) not in "tZX"]:
            if any(procfs.state(tid) == "D" for tid in running):
                self._queue_ready_events()  # An exec waits until its process's other threads are reaped, by us.
            os.sched_yield()

    def step(self, *, block: bool = True) -> bool:
        tid, status = self._events.popleft() if self._events else self._next_event(block)
        if not tid:
            for watcher in self._watchers:
                watcher.idle()
        elif not os.WIFSTOPPED(status):
            self._ended(tid, status)
        else:
            thread = self._threads.get(tid) or self._announced(tid, None)
            # If it was killed while stopped, its exit is the next event that we will get for it.
            with suppress(ProcessLookupError):
                self._stopped(tid, thread, status >> 16, os.WSTOPSIG(status))
        return bool(tid)

    def _next_event(self, block: bool) -> tuple[int, int]:
        """Returns the next event.

        All ready ones are queued at once, since the kernel's fixed order would starve some threads.
        """
        event = kernel.wait(block=block)
        if not event[0] or len(self._threads) <= 2:
            return event
        self._events.append(event)
        self._queue_ready_events()
        return self._events.popleft()

    def _queue_ready_events(self) -> None:
        with suppress(ChildProcessError):
            while (event := kernel.wait(block=False))[0]:
                if event[1] >> 16 == kernel.EVENT_EXEC:
                    # An earlier stop under this id was that of a thread which the exec has destroyed.
                    self._events = deque(earlier for earlier in self._events if earlier[0] != event[0])
                self._events.append(event)

    def _stopped(self, tid: int, thread: _Thread, event: int, number: int) -> None:
        if event == kernel.EVENT_SECCOMP:
            self._entered(tid, thread)
        elif number == kernel.SYSCALL_STOP:
            self._returned(tid, thread)
        elif event == kernel.EVENT_STOP:
            thread.process.stopped = number in _STOP_SIGNALS
            if thread.process.stopped:
                kernel.ptrace(kernel.LISTEN, tid)
            else:
                self._resume(tid, thread)
        elif event == kernel.EVENT_EXEC:
            kernel.forget_memory()
            # A thread that calls exec takes over the id of its process's first thread.
            thread = self._threads[tid] = self._threads.pop(kernel.event_message(tid), thread)
            for watcher in self._watchers:
                watcher.executed(thread.process)
            self._resume(tid, thread)
        elif event:
            thread.in_vfork = event == kernel.EVENT_VFORK
            if event != kernel.EVENT_VFORK_DONE:
                self._announced(kernel.event_message(tid), thread.process)
            self._resume(tid, thread)
        elif number == signal.SIGSEGV and self._guard and (access := self._guard.access_of(tid, thread.process)):
            thread.awaited = None
            self._decide(thread, access, [each for each in self._watchers if "access" in each.ops], None)
        else:
            self._resume(tid, thread, number)

    def _announced(self, tid: int, creator: Process | None) -> _Thread:
        """Registers a new thread, which is announced by its creator and by its own first stop, in either order."""
        if creator and tid in self._half_announced:
            self._half_announced.remove(tid)
            return _Thread(creator)
        if not creator:
            self._half_announced.add(tid)
        pid, parent_pid = procfs.family(tid)
        if pid == tid:
            parent = creator or self.processes.get(parent_pid)
            self.processes[pid] = Tracee(pid, parent.owner if parent else "orphan", parent)
        thread = self._threads[tid] = _Thread(self.processes[pid])
        return thread

    def _ended(self, tid: int, status: int) -> None:
        kernel.forget_memory()
        thread = self._threads.pop(tid, None)
        if thread is None:
            if tid not in self.processes:
                self._half_announced.add(tid)  # It was killed before its first stop.
        elif tid == thread.process.pid:
            # A thread that was killed in the middle of an exec has lost its own id, and its end is never reported.
            for other in [other for other, each in self._threads.items() if each.process is thread.process]:
                del self._threads[other]
            thread.process.status = os.waitstatus_to_exitcode(status)
            for watcher in self._watchers:
                watcher.exited(thread.process)
            if thread.process in self._launchers:
                self._wake_launcher(thread.process, status)

    def _entered(self, tid: int, thread: _Thread) -> None:
        entry = kernel.entry(tid)
        if seccomp.is_32_bit(entry[0], entry[1]):
            self._refuse_32_bit_program(tid, thread.process)
        if entry[1] == _GETPPID and (launcher := self._launchers.get(thread.process)) and launcher.pid in self._threads:
            kernel.skip_call(tid, launcher.pid)
            return self._resume(tid, thread)
        watchers = self._watching.get(entry[1])
        if not watchers:
            return self._resume(tid, thread)
        syscall, arguments = SYSCALLS[entry[1]], entry[2:]
        if len(watchers) == 1 and watchers[0].skims(tid, syscall.name, arguments):
            return self._resume(tid, thread)
        call = StoppedCall(thread.process, tid, syscall.op, syscall.name, arguments)
        try:
            decode(call)
        except OSError as error:
            if error.errno in (errno.EPERM, errno.EACCES) and procfs.state(tid) == "t":
                raise CannotJudge(f"{thread.process.owner} made its memory unreadable to the tracer") from error
            # A bad pointer, which the kernel would refuse in the same way.
            kernel.skip_call(tid, -errno.EFAULT)
            return self._resume(tid, thread)
        if call.name == "unlinkat":
            watchers = [watcher for watcher in watchers if call.op in watcher.ops]
        thread.awaited = (call, watchers)
        return self._decide(thread, call, watchers, None)

    def _refuse_32_bit_program(self, tid: int, process: Process) -> NoReturn:
        """Ends the run as unjudged, since the other processes might go on without this one and seem to do well."""
        program = procfs.program(tid)
        self.signal(process, "kill")
        raise CannotJudge(f"{program} makes 32-bit system calls, which the tracer cannot follow")

    def _decide(self, thread: _Thread, call: Call, to_ask: Sequence[Watcher], decision: Decision) -> None:
        if decision is None:
            for index, watcher in enumerate(to_ask):
                decision = watcher.before(call)
                if isinstance(decision, Shorten):
                    thread.restore, decision = shorten(call, decision.length), None
                if decision is None:
                    continue
                if isinstance(decision, Hold):
                    thread.held, thread.still_to_ask = call, to_ask[index + 1 :]
                    return
                if isinstance(decision, Detour):
                    thread.restore, thread.awaited = decision.finish, (call, [])
                    self._resume(call.thread, thread)
                    return
                break
        if call.op == "access":
            self._perform_access(thread, call)
            return
        interested = [watcher for watcher in thread.awaited[1] if watcher.wants_result(call)] if thread.awaited else []
        if isinstance(decision, Answer):
            kernel.skip_call(call.thread, decision.result)
            thread.restore_arguments()
            call.answered = True
            self._report(thread, call, interested, decision.result)
        else:
            thread.awaited = (call, interested) if interested or thread.restore else None
            self._resume(call.thread, thread)

    def _perform_access(self, thread: _Thread, call: Call) -> None:
        assert self._guard
        try:
            self._resume(call.thread, thread, self._guard.perform(call))
        except Ended as end:
            self._events.append(end.event)

    def _returned(self, tid: int, thread: _Thread) -> None:
        result = kernel.result(tid)
        thread.restore_arguments()
        if thread.awaited:
            (call, interested), thread.awaited = thread.awaited, None
            call.thread = tid
            if result not in _INTERRUPTED:
                return self._report(thread, call, interested, result)
            for watcher in interested:
                watcher.interrupted(call)
        return self._resume(tid, thread)

    def _report(self, thread: _Thread, call: Call, interested: list[Watcher], result: int) -> None:
        call.result, thread.awaited = result, None
        for watcher in interested:
            if watcher.after(call):
                thread.held = call
        if not thread.held:
            self._resume(call.thread, thread)

    @staticmethod
    def _resume(tid: int, thread: _Thread, deliver: int = 0) -> None:
        kernel.ptrace(kernel.SYSCALL if thread.awaited else kernel.CONT, tid, 0, deliver)


def _become_tracee(
    body: Callable[[], None],
    cwd: Path,
    stdio: Sequence[int],
    let_go: Callable[[], None],
    program: bytes,
    gate: int,
    opener: int,
) -> NoReturn:
    status = 1
    try:
        os.close(opener)
        if os.read(gate, 1):  # Nothing to read means that the tracer could not attach, or died.
            os.setsid()
            os.chdir(cwd)
            for number, copy in enumerate([os.dup(descriptor) for descriptor in stdio]):
                os.dup2(copy, number)
            let_go()
            # An ignored signal stays so through exec, and Python, `nohup` and a shell's `&` each ignore some.
            for number in _CATCHABLE_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            # A user namespace gives every capability, and only exec takes them away. An actor that kept them
            # would be hidden in /proc from the target, which has none.
            if os.geteuid():
                kernel.drop_capabilities()
            seccomp.install(program)
            body()
            status = 0
    except BaseException:
        os.write(2, os.fsencode(traceback.format_exc()))
    os._exit(status)
