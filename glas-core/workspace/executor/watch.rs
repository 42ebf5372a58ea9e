//! Holds a sandbox to the limits that the kernel cannot: it looks at what the programs use, stops
//! the command that goes beyond a limit, and says why.

mod commands;
mod memory;
mod processes;
mod scratch;
mod space;
mod stop;
mod tasks;

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use self::commands::{Command, heaviest};
use self::memory::{Holdings, MemoryLimit};
use self::processes::Process;
use self::scratch::Scratch;
use self::space::{DiskLimit, Verdict};
use self::stop::Stopper;
pub(crate) use self::stop::tell;
use self::tasks::TaskLimit;
use crate::children::Children;
use crate::confine::Settings;
use crate::protocol::{line, setting};
use crate::sys::{SIGKILL, limits};

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// How fast a runaway may take memory. The next look comes before it could reach the limit.
const BYTES_PER_MILLISECOND: u64 = 8 << 20;
const TASKS_PER_MILLISECOND: u64 = 30;

pub(crate) struct Watch {
    gateway: BufReader<UnixStream>,
    memory: Option<MemoryLimit>,
    tasks: Option<TaskLimit>,
    scratch: Scratch,
    disk: Option<DiskLimit>,
    stopper: Stopper,
    /// How many programs the kernel had killed for memory when that was last told.
    oom_kills: u64,
    /// Why a command was stopped whose call had already returned.
    untold: Option<String>,
    pause: Duration,
    /// `None` while nothing runs.
    next_look: Option<Instant>,
}

impl Watch {
    pub(crate) fn new(settings: &Settings, gateway: UnixStream) -> io::Result<Self> {
        // A gateway that is suspended must not hold up the watch.
        gateway.set_nonblocking(true)?;
        limits::wake_promptly();
        let mut watch = Self {
            gateway: BufReader::with_capacity(256, gateway),
            memory: MemoryLimit::new(settings),
            tasks: TaskLimit::new(settings),
            scratch: Scratch::new(settings),
            disk: settings.number(setting::DISK).map(|limit| DiskLimit::new(limit, settings)),
            stopper: Stopper::default(),
            oom_kills: memory::oom_kills(),
            untold: None,
            pause: LONGEST_PAUSE,
            next_look: None,
        };
        watch.pause = watch.pause_for(0);
        Ok(watch)
    }

    /// Where the gateway's measures of the disk arrive.
    pub(crate) fn socket(&self) -> Option<BorrowedFd<'_>> {
        self.disk.as_ref().map(|_| self.gateway.get_ref().as_fd())
    }

    /// How long the executor may sleep.
    pub(crate) fn patience(&self) -> Option<Duration> {
        self.next_look.map(|next| next.saturating_duration_since(Instant::now()))
    }

    /// Notes that a program was started.
    pub(crate) fn begin(&mut self) {
        self.next_look.get_or_insert_with(|| Instant::now() + self.pause);
    }

    pub(crate) fn look_if_due(&mut self, children: &Children) {
        if self.patience() != Some(Duration::ZERO) {
            return;
        }
        let started = Instant::now();
        let mut is_paused = false;
        let all = self.stopper.living(processes::list(|| {
            // Among thousands of busy processes, this one would not get through the list.
            if !is_paused && self.tasks.as_ref().is_some_and(TaskLimit::may_be_passed) {
                is_paused = true;
                stop::pause_all();
            }
        }));
        let commands = commands::group(&all, children);
        if !self.check_tasks(&commands, children) && !self.check_memory(&commands, children) {
            let verdict = self.scratch.judge(&commands);
            self.act(verdict, children);
        }
        if is_paused {
            stop::resume_all();
        }
        self.pause = self.pause_for(all.len() as u64).max(started.elapsed().min(LONGEST_PAUSE));
        self.next_look = (!all.is_empty()).then(|| Instant::now() + self.pause);
    }

    /// Takes the gateway's measure of the disk.
    pub(crate) fn hear(&mut self, children: &Children) {
        let mut text = String::new();
        if !matches!(self.gateway.read_line(&mut text), Ok(1..)) {
            self.disk = None;
        }
        let numbers: Vec<_> = text.split_whitespace().filter_map(|it| it.parse().ok()).collect();
        if let (Some(disk), Ok(measure)) = (&mut self.disk, numbers.try_into()) {
            let all = self.stopper.living(processes::list(|| {}));
            let commands = commands::group(&all, children);
            let (verdict, room) = disk.judge(measure, &commands, &self.scratch.devices());
            self.act(verdict, children);
            self.say(line::ROOM, &room.to_string());
        }
    }

    /// What a command that has ended should be told: a limit can be reached between two looks.
    pub(crate) fn last_words(&mut self, pid: i32, status: i32) -> Vec<String> {
        if self.stopper.has_stopped(pid) {
            return Vec::new();
        }
        let mut words: Vec<_> = self.untold.take().into_iter().collect();
        // A shell passes on the signal that killed its program as a status.
        if status == SIGKILL || status == (128 + SIGKILL) << 8 {
            let before = std::mem::replace(&mut self.oom_kills, memory::oom_kills());
            if self.oom_kills > before {
                let why = "memory ran out, and the kernel killed a program";
                self.say(line::REACHED, why);
                words.push(format!("Glas: {why}, probably this one."));
            }
        }
        if let Some(why) = self.scratch.newly_full() {
            self.say(line::REACHED, &why);
        }
        let full = [self.scratch.fullness(), self.disk.as_ref().and_then(DiskLimit::fullness)];
        words.extend(
            full.into_iter().flatten().map(|why| format!("Glas: {why}. {}", space::ADVICE)),
        );
        words
    }

    fn check_tasks(&mut self, commands: &[Command<'_>], children: &Children) -> bool {
        let Some(tasks) = &mut self.tasks else { return false };
        let count = |command: &Command<'_>| command.sum(|process| process.threads);
        let total = commands.iter().map(count).sum();
        let Some((allowed, why)) = tasks.judge(total) else { return false };
        self.stop(
            &heaviest(commands, count, total, allowed),
            &why,
            "Start fewer at once.",
            children,
        );
        true
    }

    fn check_memory(&mut self, commands: &[Command<'_>], children: &Children) -> bool {
        let Some(memory) = &mut self.memory else { return false };
        let Some((chosen, why)) = memory.judge(commands, self.scratch.bytes()) else {
            return false;
        };
        self.stop(&chosen, &why, "Use less, as with fewer jobs at once.", children);
        Holdings::remove_segments_of(&chosen);
        true
    }

    fn act(&mut self, verdict: Verdict<'_>, children: &Children) {
        match verdict {
            Verdict::Fine => {}
            Verdict::Reached(why) => self.say(line::REACHED, &why),
            Verdict::Stop(command, why) => self.stop(&[command], &why, space::ADVICE, children),
        }
    }

    fn stop(&mut self, commands: &[&Command<'_>], why: &str, advice: &str, children: &Children) {
        let Some(first) = commands.first() else { return };
        let name = first.name();
        let others = if commands.len() > 1 { " and other commands" } else { "" };
        // The gateway hears of it before any command ends, so the record precedes the result.
        self.say(line::REACHED, &format!("stopped `{name}`{others}: {why}"));
        if !self.stopper.stop(
            commands,
            &format!("Glas stopped this command: {why}. {advice}"),
            children,
        ) {
            self.untold =
                Some(format!("Glas stopped `{name}`, which ran in the background: {why}."));
        }
    }

    fn say(&self, kind: &str, text: &str) {
        let _ = self.gateway.get_ref().write(format!("{kind}{text}\n").as_bytes());
    }

    fn pause_for(&self, processes: u64) -> Duration {
        let bytes = [self.memory.as_ref().map(MemoryLimit::room), self.scratch.room()];
        let times = bytes.map(|room| room.map(|room| room / BYTES_PER_MILLISECOND));
        let forking = self.tasks.as_ref().map(|tasks| tasks.room() / TASKS_PER_MILLISECOND);
        let soonest = times.into_iter().chain([forking]).flatten().min().unwrap_or(u64::MAX);
        Duration::from_millis(soonest.max(processes / 20)).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }
}

fn members<'a>(commands: &'a [Command<'a>]) -> impl Iterator<Item = &'a Process> {
    commands.iter().flat_map(|command| command.processes.iter().copied())
}

fn mebibytes(bytes: u64) -> String {
    format!("{} MiB", bytes >> 20)
}
