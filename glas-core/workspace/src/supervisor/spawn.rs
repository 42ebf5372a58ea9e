//! Starting one program, with streams that lead straight to it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use glas_core::workspace::{
    Command, Exit, Process, ProcessHandle, Reader, Signal, Streams, TerminalSize, Writer,
};
use glas_core::{Code, Error, Result, async_trait, text};
use rustix::io::Errno;
use rustix::pty::OpenptFlags;
use rustix::termios::Winsize;

use super::Supervisor;
use super::pipe::Pipe;
use super::protocol::{reply, request};
use super::socket::{ExecutorSocket, lost};
use crate::environment::is_variable;

pub(super) async fn spawn(supervisor: &Supervisor, command: &Command) -> Result<Process> {
    let description = describe(command)?;
    let mut terminal = None;
    let (kind, ends) = match command.streams {
        Streams::Merged => (request::SPAWN, StreamEnds::merged()?),
        Streams::Piped => (request::SPAWN_PIPED, StreamEnds::piped()?),
        Streams::Terminal { rows, columns } => {
            let master = supervisor.obtain(request::TERMINAL).await?;
            set_size(&master, TerminalSize { rows, columns })?;
            terminal = Some(master.try_clone()?);
            (request::SPAWN_ON_TERMINAL, StreamEnds::terminal(master)?)
        }
    };
    let StreamEnds { stdin, stdout, stderr, theirs: [input, output, errors] } = ends;
    let descriptors = [description.as_fd(), input.as_fd(), output.as_fd(), errors.as_fd()];
    let socket = supervisor.request(kind, &descriptors).await?;
    let answer = socket.receive().await?;
    let cause = match (answer.kind, answer.value) {
        (reply::DONE, _) => {
            let socket = Arc::new(socket);
            if command.streams != Streams::Merged {
                supervisor.attached.add(&socket, command.streams);
            }
            let handle = Box::new(SupervisedProcess { socket, terminal, exit: None });
            return Ok(Process { stdin, stdout, stderr, handle });
        }
        (reply::NO_FOLDER, _) => "its working folder does not exist".to_owned(),
        (reply::FAILED, errno) if errno == Errno::NOENT.raw_os_error() => {
            "no such program".to_owned()
        }
        (reply::FAILED, errno) if errno == Errno::TOOBIG.raw_os_error() => {
            "its arguments are too long; put long text in a file".to_owned()
        }
        (reply::FAILED, errno) => io::Error::from_raw_os_error(errno).to_string(),
        _ => return Err(lost()),
    };
    Err(cannot_start(command, &cause))
}

fn cannot_start(command: &Command, cause: &str) -> Error {
    let program = text::preview(command.argv.first().map_or("", String::as_str), 200);
    Error::new(Code::IO, format!("cannot start `{}`: {cause}", text::visible_line(&program)))
}

/// The command as a file in memory, since a message could not hold a long one.
fn describe(command: &Command) -> Result<File> {
    if command.argv.is_empty() {
        return Err(Error::new(Code::BAD_REQUEST, "the command names no program"));
    }
    if !command.env.iter().all(|(name, value)| is_variable(name, value)) {
        return Err(cannot_start(
            command,
            "a variable has no valid name, or holds a NUL character",
        ));
    }
    let folder = command.cwd.as_deref().map(|cwd| cwd.as_os_str().as_encoded_bytes());
    let count = command.argv.len().to_string();
    let variables = command.env.iter().flat_map(|(name, value)| [name, value]);
    let words = [&count].into_iter().chain(&command.argv).chain(variables).map(String::as_bytes);
    let mut bytes = Vec::new();
    for field in [folder.unwrap_or_default()].into_iter().chain(words) {
        if field.contains(&0) {
            return Err(cannot_start(command, "the command holds a NUL character"));
        }
        bytes.extend_from_slice(field);
        bytes.push(0);
    }
    Ok(memory_file(&bytes)?)
}

pub(super) fn memory_file(bytes: &[u8]) -> io::Result<File> {
    let file = File::from(rustix::fs::memfd_create("request", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all_at(bytes, 0)?;
    Ok(file)
}

/// Both ends of a program's three streams.
struct StreamEnds {
    stdin: Option<Writer>,
    stdout: Reader,
    stderr: Option<Reader>,
    theirs: [OwnedFd; 3],
}

impl StreamEnds {
    fn merged() -> io::Result<Self> {
        // An ended pipe, since a descriptor of the host's /dev/null would let root change that file.
        let (input, _) = io::pipe()?;
        let (stdout, output) = io::pipe()?;
        let theirs = [input.into(), output.try_clone()?.into(), output.into()];
        Ok(Self { stdin: None, stdout: Pipe::boxed(stdout)?, stderr: None, theirs })
    }

    fn piped() -> io::Result<Self> {
        let (input, stdin) = io::pipe()?;
        let (stdout, output) = io::pipe()?;
        let (stderr, errors) = io::pipe()?;
        Ok(Self {
            stdin: Some(Pipe::boxed(stdin)?),
            stdout: Pipe::boxed(stdout)?,
            stderr: Some(Pipe::boxed(stderr)?),
            theirs: [input.into(), output.into(), errors.into()],
        })
    }

    fn terminal(master: OwnedFd) -> io::Result<Self> {
        rustix::pty::unlockpt(&master)?;
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = rustix::pty::ioctl_tiocgptpeer(&master, flags)?;
        Ok(Self {
            stdin: Some(Pipe::boxed(master.try_clone()?)?),
            stdout: Pipe::boxed(master)?,
            stderr: None,
            theirs: [terminal.try_clone()?, terminal.try_clone()?, terminal],
        })
    }
}

/// The kernel tells the terminal's program of a change.
fn set_size(master: &OwnedFd, TerminalSize { rows, columns }: TerminalSize) -> io::Result<()> {
    let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(rustix::termios::tcsetwinsize(master, size)?)
}

/// Closing the socket is what kills the program's group.
struct SupervisedProcess {
    socket: Arc<ExecutorSocket>,
    /// The master side of its terminal, if it has one.
    terminal: Option<OwnedFd>,
    exit: Option<Exit>,
}

#[async_trait]
impl ProcessHandle for SupervisedProcess {
    async fn wait(&mut self) -> Result<Exit> {
        if let Some(exit) = self.exit {
            return Ok(exit);
        }
        let answer = self.socket.receive().await?;
        let status = ExitStatus::from_raw(answer.value);
        let exit = status.code().map(Exit::Code).or(status.signal().map(Exit::Signal));
        self.exit = exit.filter(|_| answer.kind == reply::ENDED);
        self.exit.ok_or_else(lost)
    }

    async fn signal(&self, signal: Signal) -> Result<()> {
        let number = match signal {
            Signal::Interrupt => 2,
            Signal::Kill => 9,
        };
        match self.socket.send(number, &[]).await {
            // The program has ended, as `wait` will tell.
            Err(error)
                if matches!(Errno::from_io_error(&error), Some(Errno::PIPE | Errno::CONNRESET)) =>
            {
                Ok(())
            }
            sent => Ok(sent?),
        }
    }

    fn resize(&self, size: TerminalSize) -> Result<()> {
        Ok(self.terminal.iter().try_for_each(|master| set_size(master, size))?)
    }
}
