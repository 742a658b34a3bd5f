"""The real bubblewrap, against files and loopback servers made here."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import uuid
import zipfile

import pytest

from agent_tool_router import InputError
from agent_tool_router.solver.errors import CodeError, SandboxError
from agent_tool_router.solver.execution import CodeExecutor
from agent_tool_router.solver.sandbox import Job, Sandbox
from agent_tool_router.solver.syscalls import syscall_filter
from tests.support.written_tools import tool_doing

SANDBOX = Sandbox(memory_mb=128)


def run(body, sandbox=SANDBOX, **wants):
    executor = CodeExecutor(sandbox, lambda tool: True, lambda variable: "key-0123456789")
    return executor.call(tool_doing(body, **wants), {})


def fetch(url):
    return f"import urllib.request\nreturn urllib.request.urlopen({url!r}).read().decode()"


def test_ordinary_code_works():
    body = """
        import asyncio, concurrent.futures, hashlib, sqlite3, ssl, tempfile, zlib
        with tempfile.NamedTemporaryFile("w+") as file, concurrent.futures.ThreadPoolExecutor(2) as pool:
            print("naïve", file=file, flush=True)
            return [open(file.name).read(), list(pool.map(abs, [-1])), asyncio.run(asyncio.sleep(0, 2))]
    """  # noqa: E501
    assert json.loads(run(body)) == ["naïve\n", [1], 2]


def test_python_may_be_installed_behind_a_link(tmp_path, monkeypatch):
    (tmp_path / "python").symlink_to(sys.base_prefix)
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path / "python"))
    assert Sandbox()(Job("import os; print(os.__file__)")).strip() == os.path.realpath(os.__file__)


def test_the_users_files_are_out_of_sight(tmp_path):
    (tmp_path / "diary.txt").write_text("private")
    paths = [str(tmp_path / "diary.txt"), __file__, pytest.__file__]
    assert run(f"import os\nreturn [p for p in {paths} if os.path.exists(p)]") == "[]"


def test_nothing_written_outlasts_a_run(tmp_path):
    path = str(tmp_path / "left.txt")
    run(f"import os\nos.makedirs('/tmp' + {str(tmp_path)!r})\nopen('/tmp' + {path!r}, 'w').close()")
    assert run("import os\nreturn os.listdir('/tmp')") == "[]"
    assert not os.path.exists("/tmp" + path)


def test_only_tmp_is_writable():
    body = """
        import os
        folders = ["/", "/dev", "/dev/shm", "/usr/lib", os.path.dirname(os.__file__), "/tmp"]
        return [folder for folder in folders if not os.statvfs(folder).f_flag & os.ST_RDONLY]
    """
    assert run(body) == '["/tmp"]'


def test_the_users_environment_is_out_of_sight(monkeypatch):
    monkeypatch.setenv("MY_PRIVATE_SETTING", "private")
    names = set(json.loads(run("import os\nreturn list(os.environ)")))
    assert names <= {"HOME", "LC_CTYPE", "MALLOC_ARENA_MAX", "OPENBLAS_NUM_THREADS", "PWD"}


def test_a_key_is_in_the_environment_and_not_on_the_command_line():
    body = """
        import os, sys
        return [len(os.environ["A_KEY"]), os.environ["A_KEY"] in str(sys.orig_argv)]
    """
    assert run(body, keys=["A_KEY"]) == "[14, false]"


def test_the_network_is_closed_until_it_is_granted(site):
    with pytest.raises(CodeError, match="Connection refused"):
        run(fetch(site.url))
    assert not site.seen
    assert run(fetch(site.url.replace("127.0.0.1", "localhost")), network=True) == "hello"


def test_https_is_checked_against_the_machines_certificates(site, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    site.socket = context.wrap_socket(site.socket, server_side=True)
    secure = fetch(site.url.replace("http:", "https:"))
    with pytest.raises(CodeError, match="CERTIFICATE_VERIFY_FAILED"):
        run(secure, network=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert run(secure, network=True) == "hello"


@pytest.mark.parametrize("made", ["socket(AF_UNIX, SOCK_DGRAM)", "socketpair(type=SOCK_DGRAM)[0]"])
def test_the_network_does_not_bring_unix_sockets(made):
    address = f"\0agent-tool-router-test-{uuid.uuid4().hex}"
    sending = f"{made}.sendto(b'x', {address!r})"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(address)
        with pytest.raises(CodeError, match="PermissionError"):
            run(
                f"from socket import AF_UNIX, SOCK_DGRAM, socket, socketpair\n{sending}",
                network=True,
            )


@pytest.mark.parametrize(
    "body",
    ["while True: pass", "import os, time\nos.close(1); os.close(2); time.sleep(600)"],
)
def test_time_is_limited(body):
    with pytest.raises(CodeError, match="time limit of 1 s"):
        run(body, Sandbox(seconds=1))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return len(bytearray(200 << 20))", "MemoryError"),
        ("for n in range(20): open(f'/tmp/{n}', 'wb').write(bytes(10 << 20))", "No space left"),
        ("import os\nos.memfd_create('more')", "PermissionError"),
        ("import os\nos.fork()", "PermissionError"),
        ("import subprocess, sys\nsubprocess.run([sys.executable, '-V'])", "PermissionError"),
        ("while True: print('x' * 1000)", "more than 1,000,000 bytes"),
        ("return 'x' * 2_000_000", "more than 1,000,000 bytes"),
    ],
)
def test_memory_and_output_are_limited(body, message):
    with pytest.raises(CodeError, match=message):
        run(body)


def test_packages_are_installed_for_the_tool_that_asked(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "our_sample-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("our_sample.py", "ANSWER = 42\n")
        info = "our_sample-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: our-sample\nVersion: 1.0")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    body = "import our_sample\nreturn our_sample.ANSWER"
    assert run(body, packages=["our-sample==1.0"]) == "42"
    with pytest.raises(CodeError, match="No module named 'our_sample'"):
        run(body)
    with pytest.raises(CodeError, match=r"pip could not install our-sample==2\.0"):
        run(body, packages=["our-sample==2.0"])


def test_without_bubblewrap_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match="apt install bubblewrap"):
        Sandbox()(Job(f"open({str(tmp_path / 'ran')!r}, 'w')"))
    assert not (tmp_path / "ran").exists()


def test_a_bubblewrap_that_cannot_start_is_quoted(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text(f"#!{shutil.which('sh')}\necho 'bwrap: no namespaces'; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match=r"bwrap: no namespaces.*user namespaces"):
        Sandbox()(Job("pass"))


def test_an_unknown_machine_is_refused():
    with pytest.raises(SandboxError, match="not riscv64"):
        syscall_filter("riscv64")


def test_bad_limits_are_refused():
    with pytest.raises(InputError, match="seconds"):
        Sandbox(seconds=0)
