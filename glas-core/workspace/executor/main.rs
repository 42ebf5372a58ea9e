//! Starts programs for the gateway, and kills them all when its standard input ends.
//!
//! In a sandbox it is process 1. On the host it adopts orphans, so that none gets away.

mod children;
mod confine;
mod protocol;
mod sys;
mod watch;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use children::Children;
use protocol::{reply, request};
use watch::Watch;

static WAKER: AtomicI32 = AtomicI32::new(-1);
static TOLD_TO_END: AtomicBool = AtomicBool::new(false);

fn main() -> io::Result<()> {
    if std::process::id() == 1 {
        // When memory runs out, the kernel then kills a sandbox's programs before any other.
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    }
    sys::detach()?;
    let mut signals = watch_signals()?;
    let stdin = io::stdin();
    let control = stdin.as_fd();
    let (mut children, mut watch) = (Children::default(), None::<Watch>);
    sys::send(control, reply::DONE, 0, None);

    while !TOLD_TO_END.load(Ordering::Relaxed) {
        let disk_socket = watch.as_ref().and_then(Watch::socket);
        let first = [control, signals.as_fd(), disk_socket.unwrap_or(control)];
        let patience = watch.as_ref().and_then(Watch::patience);
        let ready = sys::readable(first.into_iter().chain(children.channels()), patience);
        let [requested, signalled, measured, channels @ ..] = ready.as_slice() else { break };
        let measured = *measured && disk_socket.is_some();
        children.obey(channels);
        if *signalled {
            let _ = signals.read(&mut [0; 256]);
            children.reap(watch.as_mut());
        }
        if let Some(watch) = &mut watch {
            if measured {
                watch.hear(&children);
            }
            watch.look_if_due(&children);
        }
        if *requested {
            let Some((kind, descriptors)) = sys::receive(control) else { break };
            serve(kind, descriptors, &mut children, &mut watch);
        }
    }
    children.kill_all();
    sys::send(control, reply::DONE, 0, None);
    Ok(())
}

fn serve(kind: u8, descriptors: Vec<OwnedFd>, children: &mut Children, watch: &mut Option<Watch>) {
    let mut descriptors = descriptors.into_iter();
    let Some(channel) = descriptors.next() else { return };
    match kind {
        request::SPAWN | request::SPAWN_PIPED | request::SPAWN_ON_TERMINAL => {
            if let Ok(descriptors) = descriptors.collect::<Vec<_>>().try_into() {
                children.spawn(channel, descriptors, kind, watch.is_some());
                watch.iter_mut().for_each(Watch::begin);
            }
        }
        request::CONFINE => {
            if let Ok(files) = descriptors.collect::<Vec<_>>().try_into() {
                match confine::confine(channel.as_fd(), files) {
                    Ok(started) => *watch = Some(started),
                    Err(error) => refuse(channel.as_fd(), &error),
                }
            }
        }
        request::STOP_ALL => {
            children.kill_all();
            sys::send(channel.as_fd(), reply::DONE, 0, None);
        }
        request::SOCKET => hand_over(channel.as_fd(), sys::tcp_socket(sys::AF_INET)),
        request::SOCKET_V6 => hand_over(channel.as_fd(), sys::tcp_socket(sys::AF_INET6)),
        request::TERMINAL => {
            let mut options = File::options();
            options.read(true).write(true).custom_flags(sys::O_NOCTTY);
            hand_over(channel.as_fd(), options.open("/dev/ptmx").map(OwnedFd::from));
        }
        request::FOLDER => hand_over(channel.as_fd(), File::open(".").map(OwnedFd::from)),
        _ => {}
    }
}

fn hand_over(channel: BorrowedFd<'_>, opened: io::Result<OwnedFd>) {
    match opened {
        Ok(fd) => sys::send(channel, reply::DONE, 0, Some(&fd)),
        Err(error) => refuse(channel, &error),
    }
}

fn refuse(channel: BorrowedFd<'_>, error: &io::Error) {
    const EINVAL: i32 = 22;
    sys::send(channel, reply::FAILED, error.raw_os_error().unwrap_or(EINVAL), None);
}

/// A socket that becomes readable after a signal.
fn watch_signals() -> io::Result<UnixStream> {
    extern "C" fn wake(signal: i32) {
        TOLD_TO_END.fetch_or(signal != sys::SIGCHLD, Ordering::Relaxed);
        sys::nudge(WAKER.load(Ordering::Relaxed));
    }
    let (signals, waker) = UnixStream::pair()?;
    waker.set_nonblocking(true)?;
    WAKER.store(waker.into_raw_fd(), Ordering::Relaxed);
    sys::on_signal(sys::SIGCHLD, wake);
    // The kernel drops any signal that the sandbox sends its process 1, unless that has a handler for it.
    if std::process::id() != 1 {
        for signal in sys::ENDING_SIGNALS {
            sys::on_signal(signal, wake);
        }
    }
    Ok(signals)
}
