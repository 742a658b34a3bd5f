"""Run a Python program under bubblewrap."""

import contextlib
import json
import os
import platform
import shutil
import signal
import site
import ssl
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from agent_tool_router.common.arguments import check_count
from agent_tool_router.solver.errors import CodeError, SandboxError
from agent_tool_router.solver.syscalls import syscall_filter


@dataclass(frozen=True, slots=True)
class Job:
    """A whole Python program, and what the user has allowed it."""

    program: str
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    network: bool = False
    packages: tuple[str, ...] = ()


Runner = Callable[[Job], str]
"""Runs a job in isolation and returns what it printed. Raises `CodeError` at a limit."""

_INSTALL_SECONDS = 600
_START_SECONDS = 60
# Not all of /usr: containers keep the application in /usr/src.
_SYSTEM = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/etc/ld.so.cache")
_NAME_LOOKUP = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf")
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
# Each malloc arena and BLAS thread reserves address space, which counts against the memory limit.
_ENVIRONMENT = {"HOME": "/tmp", "MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}
# The job comes on standard input, because any user of the machine can read a command line.
_START = """\
import json, os, resource, site, sys
job = json.load(sys.stdin)
for name, most in job["limits"].items():
    resource.setrlimit(getattr(resource, name), (most, most))
os.environ.update(job["environment"])
site.addsitedir("/packages")
exec(job["program"], {"__name__": "__main__"})
"""


class Sandbox:
    """The default runner. A job sees Python, the system's libraries and an empty /tmp.

    `memory_mb` limits the job's address space and, separately, its files.
    """

    def __init__(
        self, *, seconds: int = 30, memory_mb: int = 512, output_bytes: int = 1_000_000
    ) -> None:
        self.seconds = check_count(seconds, "seconds", least=1)
        self.memory_mb = check_count(memory_mb, "memory_mb", least=64)
        self.output_bytes = check_count(output_bytes, "output_bytes", least=1_000)
        self._works = False
        self._installed: dict[tuple[str, ...], tempfile.TemporaryDirectory[str]] = {}
        self._installing = threading.Lock()

    def check(self) -> None:
        """Raise `SandboxError` unless a job can run here."""
        if self._works:
            return
        try:
            output = self._run(Job("print('started')"), _START_SECONDS).strip()
        except (CodeError, OSError) as error:
            output = str(error)
        if not output.endswith("started"):
            raise SandboxError(
                f"bubblewrap cannot start a sandbox here ({output[-300:]}). It needs version 0.8 "
                "or later and the right to make user namespaces; or pass a runner of your own"
            )
        self._works = True

    def __call__(self, job: Job) -> str:
        self.check()
        return self._run(job, self.seconds)

    def _run(self, job: Job, seconds: int) -> str:
        command = self._command(job)
        rules = syscall_filter(platform.machine())
        limits = {"RLIMIT_AS": self.memory_mb << 20, "RLIMIT_NOFILE": 256, "RLIMIT_CORE": 0}
        request = {"program": job.program, "environment": dict(job.environment), "limits": limits}
        python = [_interpreter(), "-I", "-S", "-B", "-u", "-X", "utf8", "-c", _START]
        with tempfile.TemporaryFile() as rules_file:
            os.pwrite(rules_file.fileno(), rules, 0)
            process = subprocess.Popen(
                [*command, "--seccomp", str(rules_file.fileno()), *python],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[rules_file.fileno()],
                env=_ENVIRONMENT | ({"SSL_CERT_FILE": _CERTIFICATES} if job.network else {}),
                start_new_session=True,  # Away from the user's terminal, and killable as a group.
            )
        with process:
            output = _exchange(process, json.dumps(request).encode(), seconds, self.output_bytes)
        return output.decode(errors="replace")

    def _command(self, job: Job) -> list[str]:
        if (bwrap := shutil.which("bwrap")) is None:
            raise SandboxError(
                "generated code runs only in a sandbox, and bwrap is not on PATH: install "
                "bubblewrap (Linux only: apt install bubblewrap), or pass a runner of your own"
            )
        command = [bwrap, "--unshare-all", "--unshare-user", "--disable-userns"]
        command += ["--die-with-parent", "--cap-drop", "ALL", "--hostname", "sandbox"]
        command += ["--proc", "/proc", "--dev", "/dev"]
        command += ["--size", str(self.memory_mb << 20), "--tmpfs", "/tmp", "--chdir", "/tmp"]
        # Python's folder may be a link, as uv makes them. The interpreter looks in the real one.
        prefixes = sorted({sys.base_prefix, os.path.realpath(sys.base_prefix)})
        libraries = [os.path.join(p, name) for p in prefixes for name in {"lib", sys.platlibdir}]
        for path in (*_SYSTEM, *libraries, _interpreter(), *(_NAME_LOOKUP if job.network else ())):
            command += ["--ro-bind-try", path, path]
        for path in filter(os.path.isdir, site.getsitepackages(prefixes)):
            command += ["--tmpfs", path, "--remount-ro", path]
        if job.network:
            trusted = ssl.get_default_verify_paths().cafile or _CERTIFICATES
            command += ["--share-net", "--ro-bind-try", trusted, _CERTIFICATES]
        if job.packages:
            command += ["--ro-bind", self._install(job.packages), "/packages"]
        # Both are in-memory file systems with no size limit, so they must not be writable.
        return [*command, "--remount-ro", "/dev", "--remount-ro", "/"]

    def _install(self, packages: tuple[str, ...]) -> str:
        """Unpack wheels, running none of their code, into a temporary folder."""
        with self._installing:
            if packages not in self._installed:
                folder = tempfile.TemporaryDirectory(prefix="agent-tool-router-")
                try:
                    _pip_install(packages, folder.name)
                except BaseException:
                    folder.cleanup()
                    raise
                self._installed[packages] = folder
            return self._installed[packages].name


def _interpreter() -> str:
    """The real Python, not a virtual environment's link to it or copy of it."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


def _exchange(process: "subprocess.Popen[bytes]", request: bytes, seconds: int, most: int) -> bytes:
    assert process.stdin and process.stdout
    late = threading.Event()

    def kill() -> None:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def expire() -> None:
        late.set()
        kill()

    timer = threading.Timer(seconds, expire)
    timer.start()
    try:
        with contextlib.suppress(BrokenPipeError), process.stdin:
            process.stdin.write(request)
        output: bytes = process.stdout.read(most + 1)
        if len(output) > most:
            raise CodeError(f"it was stopped for printing more than {most:,} bytes")
        process.wait()
    finally:
        timer.cancel()
        kill()
    if late.is_set():
        raise CodeError(f"it was stopped at the time limit of {seconds} s")
    return output


def _pip_install(packages: tuple[str, ...], folder: str) -> None:
    options = ["--only-binary=:all:", "--no-compile", "--no-input", "--disable-pip-version-check"]
    command = [sys.executable, "-P", "-m", "pip", "install", *options, "--target", folder, "--"]
    try:
        # Run in the empty folder, so that pip cannot mistake a name for one of the user's files.
        done = subprocess.run(
            [*command, *packages], cwd=folder, capture_output=True, timeout=_INSTALL_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise CodeError(f"installing its packages took over {_INSTALL_SECONDS} s") from None
    if b"No module named pip" in done.stderr:
        raise SandboxError(f"installing packages needs pip: run {sys.executable} -m ensurepip")
    if done.returncode:
        # Omit pip's output: it can name the user's private index, and the LLM reads this.
        raise CodeError(f"pip could not install {', '.join(packages)} from wheels")
