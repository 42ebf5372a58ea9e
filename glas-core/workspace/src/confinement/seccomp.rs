//! The seccomp filter, which refuses the system calls that no build needs.
//!
//! Each refusal is the error of a kernel that lacks the feature or keeps it for root, so programs
//! take the path that they have for such a kernel.

use rustix::io::Errno;

/// A call's numbers on x86-64, 32-bit x86, 64-bit Arm and 32-bit Arm.
type Numbers = [u16; 4];
/// In [`Numbers`]: this ABI lacks the call.
const NONE: u16 = u16::MAX;

/// This machine's ABIs: the kernel's `AUDIT_ARCH` value, and the column in [`Numbers`].
const ABIS: &[(u32, usize)] = if cfg!(target_arch = "x86_64") {
    &[(0xc000_003e, 0), (0x4000_0003, 1)]
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    &[(0xc000_00b7, 2), (0x4000_0028, 3)]
} else {
    &[]
};

/// These fail with `EPERM`.
const FORBIDDEN: &[Numbers] = &[
    [175, 128, 105, 128],   // init_module
    [313, 350, 273, 379],   // finit_module
    [176, 129, 106, 129],   // delete_module
    [246, 283, 104, 347],   // kexec_load
    [320, NONE, 294, 401],  // kexec_file_load
    [169, 88, 142, 88],     // reboot
    [167, 87, 224, 87],     // swapon
    [168, 115, 225, 115],   // swapoff
    [163, 51, 89, 51],      // acct
    [103, 103, 116, 103],   // syslog
    [179, 131, 60, 131],    // quotactl
    [443; 4],               // quotactl_fd
    [172, 110, NONE, NONE], // iopl
    [173, 101, NONE, NONE], // ioperm
    [321, 357, 280, 386],   // bpf
    [298, 336, 241, 364],   // perf_event_open
    [323, 374, 282, 388],   // userfaultfd
    [300, 338, 262, 367],   // fanotify_init
    [304, 342, 265, 371],   // open_by_handle_at
    [165, 21, 40, 21],      // mount
    [NONE, 22, NONE, NONE], // umount
    [166, 52, 39, 52],      // umount2
    [155, 217, 41, 218],    // pivot_root
    [308, 346, 268, 375],   // setns
];

/// These fail with `ENOSYS`.
const ABSENT: &[Numbers] = &[
    [248, 286, 217, 309],    // add_key
    [249, 287, 218, 310],    // request_key
    [250, 288, 219, 311],    // keyctl
    [425; 4],                // io_uring_setup
    [426; 4],                // io_uring_enter
    [427; 4],                // io_uring_register
    [428; 4],                // open_tree
    [429; 4],                // move_mount
    [430; 4],                // fsopen
    [431; 4],                // fsconfig
    [432; 4],                // fsmount
    [433; 4],                // fspick
    [442; 4],                // mount_setattr
    [467; 4],                // open_tree_attr
    [447; 4],                // memfd_secret
    [134, 86, NONE, 86],     // uselib
    [154, 123, NONE, NONE],  // modify_ldt
    [NONE, 113, NONE, NONE], // vm86old
    [NONE, 166, NONE, NONE], // vm86
    [435; 4],                // clone3, whose flags a filter cannot read; `clone` is used instead
];

const CLONE: Numbers = [56, 120, 220, 120];
const UNSHARE: Numbers = [272, 310, 97, 337];
const IOCTL: Numbers = [16, 54, 29, 54];
const SOCKET: Numbers = [41, 359, 198, 281];
const SOCKETPAIR: Numbers = [53, 360, 199, 288];
const SOCKETCALL: Numbers = [NONE, 102, NONE, NONE];
/// The 32-bit ABIs split its length over two arguments, and are left alone.
const FALLOCATE: Numbers = [285, NONE, 47, NONE];

const CLONE_NEWUSER: u32 = 0x1000_0000;
/// `TIOCSTI` and `TIOCLINUX` type into a terminal, and `TIOCSETD` loads a line discipline.
const TERMINAL_REQUESTS: [u32; 3] = [0x5412, 0x541c, 0x5423];
/// Unix and netlink.
const LOCAL_FAMILIES: [u32; 2] = [1, 16];
const IP_FAMILIES: [u32; 2] = [2, 10];
/// The default, ICMP, TCP, UDP and ICMP for IPv6.
const IP_PROTOCOLS: [u32; 5] = [0, 1, 6, 17, 58];
/// The forms of `socketcall` that make sockets, whose family a filter cannot read.
const SOCKET_MAKERS: [u32; 2] = [1, 8];
/// `FALLOC_FL_PUNCH_HOLE` and `FALLOC_FL_COLLAPSE_RANGE`.
const FREES_SPACE: u32 = 0x02 | 0x08;
const LARGE_ALLOCATION: u32 = 1 << 30;
/// The x32 ABI has x86-64's `AUDIT_ARCH`, and numbers from here.
const X32_CALLS: u32 = 0x4000_0000;

/// One instruction of classic BPF: its code, how many to skip if true and if false, and its value.
#[derive(Clone, Copy)]
struct Instruction(u16, u8, u8, u32);

const EQUALS: u16 = 0x15;
const AT_LEAST: u16 = 0x35;
const HAS_BITS: u16 = 0x45;
const ALLOW: Instruction = Instruction(0x06, 0, 0, 0x7fff_0000);
const CALL_NUMBER: Instruction = load(0);
const ARCHITECTURE: Instruction = load(4);

const fn load(offset: u32) -> Instruction {
    Instruction(0x20, 0, 0, offset)
}

/// The low half of an argument, which is all that the kernel reads of an `int`.
const fn argument(index: u32) -> Instruction {
    load(16 + 8 * index)
}

fn fail(errno: Errno) -> Instruction {
    Instruction(0x06, 0, 0, 0x0005_0000 | errno.raw_os_error().cast_unsigned())
}

/// Runs `then`, which must return, if the loaded value passes a test.
fn when(test: u16, value: u32, then: &[Instruction]) -> Vec<Instruction> {
    if let Ok(length) = u8::try_from(then.len()) {
        return [&[Instruction(test, 0, length, value)], then].concat();
    }
    let skip = Instruction(0x05, 0, 0, u32::try_from(then.len()).unwrap_or(u32::MAX));
    [&[Instruction(test, 1, 0, value), skip], then].concat()
}

/// Returns `outcome` if the loaded value is one of `values`, of which there are under 256.
fn when_among(values: &[u32], outcome: Instruction) -> Vec<Instruction> {
    let tests = (0..=u8::MAX).zip(values.iter().rev());
    let mut code: Vec<_> = tests
        .map(|(later, value)| Instruction(EQUALS, later, u8::from(later == 0), *value))
        .collect();
    code.reverse();
    code.push(outcome);
    code
}

/// The program for this machine, or none for an architecture without a table.
///
/// With `limits_disk`, space cannot be taken by the gigabyte in one call, faster than any watch.
pub(super) fn program(limits_disk: bool) -> Vec<u8> {
    if ABIS.is_empty() {
        return Vec::new();
    }
    let mut code = vec![ARCHITECTURE];
    for (architecture, column) in ABIS {
        code.extend(when(EQUALS, *architecture, &rules(*column, limits_disk)));
    }
    code.push(fail(Errno::NOSYS));
    let encode = |Instruction(code, yes, no, value)| {
        code.to_ne_bytes().into_iter().chain([yes, no]).chain(value.to_ne_bytes())
    };
    code.into_iter().flat_map(encode).collect()
}

fn rules(column: usize, limits_disk: bool) -> Vec<Instruction> {
    let number =
        |call: &Numbers| call.get(column).filter(|it| **it != NONE).map(|it| u32::from(*it));
    let mut code = [vec![CALL_NUMBER], when(AT_LEAST, X32_CALLS, &[fail(Errno::NOSYS)])].concat();
    let mut inspect = |call: Numbers, steps: &[Vec<Instruction>]| {
        let steps = [steps.concat(), vec![ALLOW]].concat();
        code.extend(number(&call).into_iter().flat_map(|number| when(EQUALS, number, &steps)));
    };
    inspect(IOCTL, &[vec![argument(1)], when_among(&TERMINAL_REQUESTS, fail(Errno::PERM))]);
    // Every other kind of namespace needs a capability, which only a new user namespace would give.
    for call in [CLONE, UNSHARE] {
        inspect(call, &[vec![argument(0)], when(HAS_BITS, CLONE_NEWUSER, &[fail(Errno::PERM)])]);
    }
    let by_protocol =
        [vec![argument(2)], when_among(&IP_PROTOCOLS, ALLOW), vec![fail(Errno::PROTONOSUPPORT)]];
    for call in [SOCKET, SOCKETPAIR] {
        let ip = IP_FAMILIES.map(|family| when(EQUALS, family, &by_protocol.concat())).concat();
        let local = when_among(&LOCAL_FAMILIES, ALLOW);
        inspect(call, &[vec![argument(0)], local, ip, vec![fail(Errno::AFNOSUPPORT)]]);
    }
    inspect(SOCKETCALL, &[vec![argument(0)], when_among(&SOCKET_MAKERS, fail(Errno::NOSYS))]);
    if limits_disk {
        let (refuse, high_half) = ([fail(Errno::OPNOTSUPP)], load(16 + 8 * 3 + 4));
        let frees = [vec![argument(1)], when(HAS_BITS, FREES_SPACE, &[ALLOW])].concat();
        let large = [vec![argument(3)], when(AT_LEAST, LARGE_ALLOCATION, &refuse)].concat();
        inspect(FALLOCATE, &[frees, large, vec![high_half], when(AT_LEAST, 1, &refuse)]);
    }
    for (calls, errno) in [(FORBIDDEN, Errno::PERM), (ABSENT, Errno::NOSYS)] {
        code.extend(when_among(&calls.iter().filter_map(number).collect::<Vec<_>>(), fail(errno)));
    }
    code.push(ALLOW);
    code
}
