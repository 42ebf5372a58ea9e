//! The system call filter. Each call has arguments with which it would do nothing if it got through.

use glas_testkit::sandbox::{SandboxFixture, output};
use serde_json::json;

use crate::bwrap;

const PRELUDE: &str = r#"
import ctypes, errno, fcntl, os, socket, termios, threading
libc = ctypes.CDLL(None, use_errno=True)
def call(x86_64, aarch64, *arguments):
    number = x86_64 if os.uname().machine == "x86_64" else aarch64
    if libc.syscall(*map(ctypes.c_long, (number, *arguments, 0, 0, 0, 0, 0)[:7])) < 0:
        raise OSError(ctypes.get_errno(), "")
def attempt(action):
    try: action(); print("ok")
    except OSError as error: print(errno.errorcode[error.errno])
file = os.open("file", os.O_RDWR | os.O_CREAT)
"#;

async fn assert_outcomes(cases: &[(&str, &str)]) {
    let fixture = SandboxFixture::default();
    let attempts: Vec<_> =
        cases.iter().map(|(call, _)| format!("attempt(lambda: {call})")).collect();
    fixture.put("files/calls.py", &format!("{PRELUDE}{}", attempts.join("\n")));
    let printed = output(&*fixture.open(&bwrap(json!({}))).await, "python3 calls.py").await;
    let outcomes: Vec<_> = cases.iter().map(|(call, _)| *call).zip(printed.lines()).collect();
    assert_eq!(outcomes, cases);
}

/// Without the filter, each of these fails in another way, or not at all.
#[tokio::test]
async fn calls_that_no_build_needs_are_refused() {
    assert_outcomes(&[
        ("call(321, 280, -1) or 'bpf'", "EPERM"),
        ("call(323, 282, 1) or 'userfaultfd'", "EPERM"),
        ("call(298, 241) or 'perf_event_open'", "EPERM"),
        ("call(165, 40) or 'mount'", "EPERM"),
        ("call(308, 268, -1) or 'setns'", "EPERM"),
        ("call(272, 97, 0x10000001) or 'unshare'", "EPERM"),
        ("call(56, 220, 0x10000200) or 'clone'", "EPERM"),
        ("call(435, 435) or 'clone3'", "ENOSYS"),
        ("call(250, 219, -1) or 'keyctl'", "ENOSYS"),
        ("call(425, 425) or 'io_uring_setup'", "ENOSYS"),
        ("call(430, 430) or 'fsopen'", "ENOSYS"),
        ("fcntl.ioctl(file, termios.TIOCSTI, b'x')", "EPERM"),
        ("call(16, 29, file, termios.TIOCSTI | 1 << 32) or 'ioctl'", "EPERM"),
        ("socket.socket(socket.AF_VSOCK, socket.SOCK_RDM)", "EAFNOSUPPORT"),
        ("socket.socket(socket.AF_PACKET, socket.SOCK_RAW)", "EAFNOSUPPORT"),
        ("socket.socket(socket.AF_INET, socket.SOCK_STREAM, 999)", "EPROTONOSUPPORT"),
        ("call(285, 47, -1, 0, 0, 1 << 30) or 'fallocate'", "ENOTSUP"),
        ("call(285, 47, -1, 0, 0, 1 << 40) or 'fallocate'", "ENOTSUP"),
    ])
    .await;
}

#[tokio::test]
async fn their_ordinary_neighbours_work() {
    assert_outcomes(&[
        ("threading.Thread().start()", "ok"),
        ("os.waitpid(os.posix_spawn('/bin/true', ['true'], {}), 0)", "ok"),
        ("call(272, 97, 0x400) or 'unshare of the descriptors'", "ok"),
        ("termios.tcgetattr(os.openpty()[1])", "ok"),
        ("socket.socketpair()", "ok"),
        ("socket.create_server(('127.0.0.1', 0))", "ok"),
        ("socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_UDP)", "ok"),
        ("socket.if_nameindex()", "ok"),
        ("call(285, 47, file, 0, 0, 4096) or 'fallocate'", "ok"),
        ("call(285, 47, file, 3, 0, 1 << 40) or 'punching a hole'", "ok"),
    ])
    .await;
}

/// The program needs no C library, and exits with the error of its call.
#[cfg(target_arch = "x86_64")]
#[tokio::test]
async fn a_32_bit_program_runs_under_the_same_rules() {
    let fixture = SandboxFixture::default();
    let source = r#"void _start(void) {
        int result;
        asm volatile("int $0x80" : "=a"(result) : "a"(CALL), "b"(FIRST), "c"(1), "d"(0));
        asm volatile("int $0x80" : : "a"(1), "b"(result < 0 ? -result : 0));
    }"#;
    fixture.put("files/call.c", source);
    // A Unix socket, a packet socket, `socketcall` for a socket, and `keyctl`.
    let line = "for call in '359 1' '359 17' '102 1' '288 -1'; do set -- $call
        cc -m32 -nostdlib -static -fno-pie -fno-stack-protector -DCALL=$1 -DFIRST=$2 call.c; ./a.out; echo $?; done";
    assert_eq!(output(&*fixture.open(&bwrap(json!({}))).await, line).await, "0\n97\n38\n38\n");
}
