"""A seccomp filter for what namespaces and per-process limits leave open."""

import errno
import socket
import struct
from dataclasses import dataclass

from agent_tool_router.solver.errors import SandboxError


@dataclass(frozen=True)
class _Machine:
    audit_number: int
    clone: int
    socket: int
    socketpair: int
    refused: tuple[int, ...]


# Refused, in order: memfd_create, shmget, semget and msgget, which hold memory outside the address
# space; add_key, request_key and keyctl, which reach the user's keyring; fork and vfork.
_MACHINES = {
    "x86_64": _Machine(0xC000003E, 56, 41, 53, (319, 29, 64, 68, 248, 249, 250, 57, 58)),
    "aarch64": _Machine(0xC00000B7, 220, 198, 199, (279, 194, 190, 186, 217, 218, 219)),
}
# A filter cannot inspect the arguments of io_uring_setup or clone3, so they fail with ENOSYS and
# libc falls back to older calls. The third is memfd_secret.
_ABSENT = (425, 435, 447)
_X32_CALL, _CLONE_THREAD = 0x40000000, 0x10000
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_LOAD, _EQUALS, _HAS_BITS, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def syscall_filter(machine_name: str) -> bytes:
    """Allow one process, so that its memory limit is the whole limit, and only IP sockets.

    With the network shared, other sockets would reach the user's desktop services.
    """
    if (machine := _MACHINES.get(machine_name)) is None:
        raise SandboxError(
            f"the sandbox runs on {' and '.join(_MACHINES)}, not {machine_name}: pass a runner"
        )
    allow, refuse, absent = (
        _step(_RETURN, verdict) for verdict in (_ALLOW, _FAIL | errno.EPERM, _FAIL | errno.ENOSYS)
    )
    argument = _step(_LOAD, _FIRST_ARGUMENT)
    threads_only = [argument, *_when(_HAS_BITS, _CLONE_THREAD, allow), refuse]
    ip_only = [
        argument,
        *_when(_EQUALS, socket.AF_INET, allow),
        *_when(_EQUALS, socket.AF_INET6, allow),
        refuse,
    ]
    # asyncio needs a stream socket pair. A datagram pair could still send to any address.
    no_datagrams = [
        _step(_LOAD, _SECOND_ARGUMENT),
        *_when(_HAS_BITS, socket.SOCK_DGRAM, refuse),
        allow,
    ]
    native = [
        _step(_LOAD, _NUMBER),
        *_when(_HAS_BITS, _X32_CALL, absent),
        *(step for number in _ABSENT for step in _when(_EQUALS, number, absent)),
        *(step for number in machine.refused for step in _when(_EQUALS, number, refuse)),
        *_when(_EQUALS, machine.clone, *threads_only),
        *_when(_EQUALS, machine.socket, *ip_only),
        *_when(_EQUALS, machine.socketpair, *no_datagrams),
        allow,
    ]
    return b"".join(
        [_step(_LOAD, _ARCHITECTURE), *_when(_EQUALS, machine.audit_number, *native), absent]
    )


def _step(operation: int, value: int, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, 0, skip_if_false, value)


def _when(test: int, value: int, *steps: bytes) -> list[bytes]:
    return [_step(test, value, len(steps)), *steps]
