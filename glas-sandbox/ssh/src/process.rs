//! Starting a program in a session of its own, and following it to its end.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use glas_core::workspace::{Command, Exit, Process, ProcessHandle, Reader, Signal, Streams};
use glas_core::{Code, Error, Result, async_trait, text};
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::sync::watch;

use crate::delimiter::{DelimitedStream, Delimiter, StreamPiece};
use crate::run_folder::{RunFolder, ShellRole};
use crate::script::ShellScript;
use crate::shell::{Shell, ShellStreams, lost};

/// Linux's limit for one argument, and half of its usual limit for all.
const MAX_WORD_BYTES: usize = (128 << 10) - 1;
const MAX_COMMAND_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 256 << 10;
/// How long a killed program's output may take to end. A child that has left its group keeps it open.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(500);

/// Gives the reason, if any, why the program `$2` cannot start in the folder `$1` with `$3` as its `PATH`.
const OBSTACLE: &str = r#"obstacle() {
    cd "$1" 2>/dev/null || return 1
    case $2 in */*) [ -e "$2" ] || return 2; [ -f "$2" ] && [ -x "$2" ] || return 3; return 0 ;; esac
    set -- "$2" "$3:"
    while [ "$2" ]; do
        [ -f "${2%%:*}/$1" ] && [ -x "${2%%:*}/$1" ] && return 0
        set -- "$1" "${2#*:}"
    done
    return 2
}; "#;

pub(crate) async fn spawn(
    run_folder: &RunFolder,
    role: ShellRole,
    command: Command,
) -> Result<Process> {
    let (delimiter, streams) = (Delimiter::new()?, command.streams);
    let script = wrapper(run_folder, role, &command, &delimiter)?;
    let (mut channel, preamble, outer_group) = run_folder.shell(role).await?;
    let started = channel.hand_over(&preamble.then(&script), &delimiter).await;
    let (group, obstacle) = started.map_err(|said| lost(&said))?;
    match obstacle {
        0 => {}
        1 => return Err(cannot_start(&command, "its working folder does not exist")),
        2 => return Err(cannot_start(&command, "no such program on the remote machine")),
        4 => return Err(cannot_start(&command, "a terminal needs `script` there")),
        _ => return Err(cannot_start(&command, "it may not be executed")),
    }
    let ShellStreams { stdin, stdout, stderr, session } = channel;
    let (session, killed) = (Arc::new(session), watch::Sender::new(false));
    let follow = |stream| {
        let ((reader, writer), (report, ending)) =
            (tokio::io::duplex(BUFFER_BYTES), watch::channel(None));
        let (delimiter, session, killed) =
            (delimiter.clone(), Arc::clone(&session), killed.subscribe());
        tokio::spawn(async move {
            pass_on(stream, &delimiter, writer, report, killed).await;
            drop(session);
        });
        (Box::new(reader) as Reader, ending)
    };
    let ((stdout, status), (stderr, errors_ended)) = (follow(stdout), follow(stderr));
    let handle = RemoteProcess {
        control: Arc::downgrade(&run_folder.machine.control),
        // `kill` takes the groups 0 and 1 to mean its own, and all.
        group: Some(outer_group.unwrap_or(group))
            .filter(|group| *group > 1)
            .ok_or_else(|| lost(""))?,
        endings: [status, errors_ended],
        killed,
        interrupted: AtomicBool::new(false),
        exit: None,
    };
    Ok(Process {
        stdin: (streams != Streams::Merged).then_some(stdin),
        stdout,
        stderr: (streams == Streams::Piped).then_some(stderr),
        handle: Box::new(handle),
    })
}

/// The shell outlasts signals to its group, and prints a delimiter on both streams before and after the program.
/// It is one line, so the shell has read all of it before the program's input is sent.
fn wrapper(
    run_folder: &RunFolder,
    role: ShellRole,
    command: &Command,
    delimiter: &Delimiter,
) -> Result<ShellScript> {
    let translate = |text: &String| run_folder.host_paths.translate(text);
    let argv: Vec<_> = command.argv.iter().map(translate).collect();
    let mut env = if role == ShellRole::Program {
        run_folder.env.clone()
    } else {
        run_folder.machine.variables.clone()
    };
    env.extend(command.env.iter().map(|(name, value)| (name.clone(), translate(value))));
    let Some(program) = argv.first() else {
        return Err(Error::new(Code::BAD_REQUEST, "the command names no program"));
    };
    let cwd = command.cwd.clone().unwrap_or_default();
    let cwd = cwd.to_str().map_or(cwd.clone(), |cwd| run_folder.host_paths.translate(cwd).into());
    let cwd = Path::new(&run_folder.folder("files")).join(cwd);
    check(&argv, &env, &cwd).map_err(|cause| cannot_start(command, cause))?;

    let path = env.get("PATH").map_or("", String::as_str);
    let mut obstacle = ShellScript::new("obstacle").word(&cwd).word(program).word(path);
    let (exported, odd): (Vec<_>, Vec<_>) = env.iter().partition(|(name, _)| is_identifier(name));
    let assignment = |(name, value): (&String, &String)| format!("{name}={value}");
    let mut start = ShellScript::new("exec");
    if !odd.is_empty() || program.starts_with('-') {
        start = start.code(" /usr/bin/env --").words(odd.into_iter().map(assignment));
    }
    start = start.words(&argv);
    match command.streams {
        Streams::Merged => start = start.code(" </dev/null 2>&1"),
        Streams::Piped => {}
        Streams::Terminal { rows, columns } => {
            obstacle = obstacle.code(" && { command -v script >/dev/null || (exit 4); }");
            // `script` needs a POSIX shell in `SHELL`, and the program gets its own back.
            let shell = env.get_key_value("SHELL").map(assignment);
            let line = ShellScript::new(&format!("stty rows {rows} cols {columns}; export SHELL"));
            let line = line.words(shell).code("; ").then(&start);
            let line = String::from_utf8_lossy(line.bytes()).into_owned();
            start = ShellScript::new("SHELL=/bin/sh exec script -qefc")
                .word(line)
                .code(" /dev/null 2>&1");
        }
    }
    Ok(ShellScript::new("{ ")
        .code(OBSTACLE)
        .code("trap : HUP INT PIPE QUIT TERM USR1 USR2; exec 3>&2 2>/dev/null; (exec 2>&3 3>&-; ")
        .then(&obstacle)
        .code("; set -- $?; unset OLDPWD; export")
        .words(exported.into_iter().map(assignment))
        .code(&format!(
            "; {}; {} >&2; [ $1 = 0 ] && ",
            delimiter.print("$$"),
            delimiter.print("$1")
        ))
        .then(&start)
        .code(&format!("); {}; {} >&3; exit; }}\n", delimiter.print("$?"), delimiter.print("0"))))
}

fn check(argv: &[String], env: &BTreeMap<String, String>, cwd: &Path) -> Result<(), &'static str> {
    let words = || argv.iter().chain(env.values());
    if env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
        Err("a variable has no valid name")
    } else if words().any(|word| word.contains('\0'))
        || cwd.as_os_str().as_encoded_bytes().contains(&0)
    {
        Err("the command holds a NUL character")
    } else if words().any(|word| word.len() > MAX_WORD_BYTES)
        || words().map(String::len).sum::<usize>() > MAX_COMMAND_BYTES
    {
        Err("its arguments are too long; put long text in a file")
    } else {
        Ok(())
    }
}

fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn cannot_start(command: &Command, cause: &str) -> Error {
    let program = text::preview(command.argv.first().map_or("", String::as_str), 200);
    Error::new(Code::IO, format!("cannot start `{}`: {cause}", text::visible_line(&program)))
}

/// Passes a stream on, and reports its closing delimiter once all before it can be read.
async fn pass_on(
    mut stream: DelimitedStream,
    delimiter: &Delimiter,
    mut writer: DuplexStream,
    report: watch::Sender<Option<u64>>,
    mut killed: watch::Receiver<bool>,
) {
    loop {
        match stream.next(delimiter).await {
            // Output that nobody reads must not hide the end of a killed program.
            StreamPiece::Output(bytes) => tokio::select! {
                biased;
                _ = tokio::task::unconstrained(writer.write_all(&bytes)) => {}
                Ok(()) = async { killed.wait_for(|killed| *killed).await.map(drop) } => {}
            },
            StreamPiece::Delimiter(status) => drop(report.send_replace(Some(status))),
            StreamPiece::End => return,
        }
    }
}

struct RemoteProcess {
    control: Weak<Shell>,
    group: u64,
    /// The numbers of the closing delimiters of stdout and stderr. That of stdout is the exit status.
    endings: [watch::Receiver<Option<u64>>; 2],
    killed: watch::Sender<bool>,
    interrupted: AtomicBool,
    exit: Option<Exit>,
}

impl RemoteProcess {
    fn has_ended(&self) -> bool {
        self.exit.is_some() || self.endings.iter().any(|ending| ending.borrow().is_some())
    }
}

#[async_trait]
impl ProcessHandle for RemoteProcess {
    async fn wait(&mut self) -> Result<Exit> {
        if let Some(exit) = self.exit {
            return Ok(exit);
        }
        let ([stdout, stderr], killed) = (&mut self.endings, *self.killed.borrow());
        let ended = async {
            let status = *stdout.wait_for(Option::is_some).await.ok()?;
            let _ = stderr.wait_for(Option::is_some).await;
            status
        };
        let status = if killed {
            tokio::time::timeout(LAST_OUTPUT_WAIT, ended).await.ok().flatten()
        } else {
            ended.await
        };
        let exit = match status {
            // A shell cannot tell a signal from a status above 128, but we know what we sent.
            Some(130) if *self.interrupted.get_mut() => Exit::Signal(2),
            Some(137) | None if killed => Exit::Signal(9),
            Some(status) => Exit::Code(i32::try_from(status).unwrap_or(i32::MAX)),
            // The shell was killed with its program, unless the connection is gone.
            None => {
                send(self.control.clone(), self.group, "KILL").await.map(|()| Exit::Signal(9))?
            }
        };
        Ok(*self.exit.insert(exit))
    }

    async fn signal(&self, signal: Signal) -> Result<()> {
        if self.has_ended() {
            return Ok(());
        }
        if signal == Signal::Interrupt {
            self.interrupted.store(true, Ordering::Relaxed);
            return send(self.control.clone(), self.group, "INT").await;
        }
        send(self.control.clone(), self.group, "KILL").await?;
        self.killed.send_replace(true);
        Ok(())
    }
}

impl Drop for RemoteProcess {
    fn drop(&mut self) {
        if !self.has_ended()
            && !*self.killed.borrow()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(send(self.control.clone(), self.group, "KILL"));
        }
    }
}

async fn send(control: Weak<Shell>, group: u64, signal: &'static str) -> Result<()> {
    let kill = ShellScript::new(&format!("kill -s {signal} -- -{group} || true"));
    control.upgrade().ok_or_else(|| lost(""))?.run("cannot signal a program", kill).await.map(drop)
}
