//! Connects the person's terminal with the agent's, and steps in where Glas has to ask or tell.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use glas_core::Result;
use glas_core::approval::Approval;
use glas_core::launch::LaunchControl;
use glas_core::workspace::TerminalSize;
use rustix::process::{Signal, kill_current_process_group};
use tokio::io::AsyncReadExt as _;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::agent::Agent;
use super::clipboard::{self, Clipboard, Verdict};
use super::display::{Display, Owner};
use super::keys::{Input, Kind};
use super::menu::{self, Menu, MenuChoice};
use super::notices::Notices;
use super::question::{PAUSE, Question};
use super::runs::Update;
use super::tty::{self, Tty};
use crate::commands::CommandContext;
use crate::output;
use crate::view::{self, PLAIN, count, paint};

const READ_BYTES: usize = 16 << 10;
/// How long an agent that has ended gets for its last output, at most and when it is silent.
const LAST_OUTPUT: [Duration; 2] = [Duration::from_secs(1), Duration::from_millis(100)];

pub(super) struct Attached<'a> {
    context: &'a CommandContext,
    control: Arc<dyn LaunchControl>,
    tty: Tty,
    display: Display,
    agent: Option<Agent>,
    /// What was typed before the agent read keys.
    early: Vec<Input>,
    /// The notices printed before then, which a full screen hides at once.
    early_notices: Vec<String>,
    notices: Notices,
    question: Option<Question>,
    next_questions: VecDeque<Approval>,
    menu: Option<Menu>,
    clipboard: Clipboard,
    /// How often Ctrl-C has been pressed in a row.
    interrupts: usize,
    /// Whether the person has ended the agent through Glas, or the terminal has gone.
    was_stopped: bool,
    /// Whether the agent has ended.
    is_over: bool,
}

impl<'a> Attached<'a> {
    pub(super) fn new(
        context: &'a CommandContext,
        tty: Tty,
        control: Arc<dyn LaunchControl>,
        size: TerminalSize,
    ) -> Self {
        Self {
            context,
            control,
            tty,
            display: Display::new(size),
            agent: None,
            early: Vec::new(),
            early_notices: Vec::new(),
            notices: Notices::default(),
            question: None,
            next_questions: VecDeque::new(),
            menu: None,
            clipboard: Clipboard::default(),
            interrupts: 0,
            was_stopped: false,
            is_over: false,
        }
    }

    /// Runs until the launch has ended, and says whether the agent was stopped from here.
    pub(super) async fn run(
        mut self,
        mut updates: mpsc::UnboundedReceiver<Update>,
    ) -> Result<bool> {
        let mut served = self.serve(&mut updates).await;
        let was_stopped = std::mem::take(&mut self.was_stopped);
        if served.is_err() || was_stopped {
            self.control.leave();
        }
        self.release().await;
        self.display.forget_agent();
        (self.agent, self.question, self.menu, self.is_over) = (None, None, None, true);
        // The check of the last changes may still have a question.
        while let Some(update) = updates.recv().await {
            self.on_update(update);
            if !self.next_questions.is_empty() && served.is_ok() {
                self.tty.make_raw();
                served = self.serve(&mut updates).await;
                self.release().await;
            }
        }
        served.map(|()| was_stopped)
    }

    /// Leaves the terminal as the shell had it.
    async fn release(&mut self) {
        self.display.close();
        self.tty.write(self.display.take());
        if self.agent.is_some() {
            self.tty.drain().await;
        }
        self.tty.restore();
    }

    async fn serve(&mut self, updates: &mut mpsc::UnboundedReceiver<Update>) -> Result<()> {
        let mut resizes = signal(SignalKind::window_change())?;
        let stops =
            tty::is_a_shells_job().then(|| signal(SignalKind::from_raw(Signal::TSTP.as_raw())));
        let mut stops = stops.transpose()?;
        let mut buffer = vec![0; READ_BYTES];
        self.resize();
        self.refresh();
        while !self.was_stopped && (self.is_covered() || !self.is_over) {
            let listens_from = self.question.as_ref().and_then(|question| question.listens_from);
            let starts_until = self.agent.as_ref().and_then(|agent| agent.starts_until);
            let deadline = listens_from.or(starts_until).or(self.notices.deadline());
            let has_room = self.tty.has_room();
            let output = self.agent.as_mut().and_then(|agent| agent.output.as_mut());
            // Keys come first, and the agent last, so that a flood of output delays nothing else.
            tokio::select! {
                biased;
                inputs = self.tty.read() => match inputs {
                    Some(inputs) => self.on_inputs(inputs).await,
                    None => self.was_stopped = true,
                },
                update = updates.recv() => match update {
                    None | Some(Update::Closed) => break,
                    Some(update) => self.on_update(update),
                },
                _ = resizes.recv() => self.resize(),
                Some(()) = async { stops.as_mut()?.recv().await } => self.suspend().await,
                Some(()) = async { sleep_until(deadline?).await; Some(()) } => {
                    // A slow terminal may not have shown the question yet.
                    if let Some(question) = &mut self.question {
                        let is_unseen = listens_from.is_some() && self.tty.is_behind();
                        question.listens_from = is_unseen.then(|| Instant::now() + PAUSE);
                    }
                }
                Some(read) = async { has_room.await; Some(output?.read(&mut buffer).await) } => {
                    self.on_output(buffer.get(..read.unwrap_or(0)).unwrap_or_default());
                    self.tty.write(self.display.take());
                    // The runtime's one thread also serves the agent's requests.
                    tokio::task::yield_now().await;
                    if self.is_covered() {
                        continue;
                    }
                }
            }
            self.pass_early_keys();
            self.refresh();
        }
        if !self.was_stopped {
            let _ = timeout(LAST_OUTPUT[0], self.show_last_output(&mut buffer)).await;
        }
        Ok(())
    }

    async fn show_last_output(&mut self, buffer: &mut [u8]) {
        while let Some(output) = self.agent.as_mut().and_then(|agent| agent.output.as_mut())
            && let Ok(Ok(length @ 1..)) = timeout(LAST_OUTPUT[1], output.read(buffer)).await
        {
            self.display.draw(buffer.get(..length).unwrap_or_default());
            self.tty.write(self.display.take());
            self.tty.has_room().await;
        }
    }

    fn is_starting(&self) -> bool {
        self.agent.as_ref().is_none_or(|agent| agent.starts_until.is_some())
    }

    fn pass_early_keys(&mut self) {
        if let Some(agent) = &mut self.agent
            && agent.starts_until.take_if(|until| *until <= Instant::now()).is_some()
        {
            let early = std::mem::take(&mut self.early);
            let typed = early.into_iter().flat_map(|input| self.for_agent(input)).collect();
            self.send(typed);
        }
    }

    fn is_covered(&self) -> bool {
        self.question.is_some() || self.menu.is_some()
    }

    /// Brings the terminal up to date.
    fn refresh(&mut self) {
        if self.question.is_none()
            && let Some(asked) = self.next_questions.pop_front()
        {
            (self.question, self.menu) = (Some(Question::new(asked, Instant::now())), None);
            // The bell calls a person who has turned to another window.
            self.tty.write("\x07".into());
        }
        let size = self.display.size();
        let own = match (&mut self.question, &self.menu, &self.agent) {
            (Some(question), ..) => Some(question.rows(size)),
            (_, Some(menu), Some(agent)) => Some(menu.rows(&agent.name, size)),
            _ => None,
        };
        if let Some(rows) = own {
            let styled = |row: &String| output::for_stream(&io::stdout(), row);
            self.display.cover(&rows.iter().map(styled).collect::<Vec<_>>());
            self.notices.hide();
        } else if self.agent.is_some() {
            if self.display.is_full_screen() {
                self.early_notices.drain(..).for_each(|notice| self.notices.add(&notice));
            }
            self.display.give_to(Owner::Agent);
            self.display.set_banner(self.notices.rows(size, Instant::now()));
        } else {
            self.display.give_to(Owner::Shell);
        }
        self.tty.write(self.display.take());
    }

    fn on_update(&mut self, update: Update) {
        match update {
            Update::Opened(terminal) if !self.is_over => self.agent = Some(terminal.into()),
            Update::Ask(asked) => self.next_questions.push_back(*asked),
            Update::Settled(settled) => {
                self.next_questions.retain(|asked| asked.id != settled.id);
                if self.question.take_if(|question| question.asked.id == settled.id).is_some() {
                    let outcome = view::approval::settled(&settled);
                    self.notices.add(&format!("{}: {outcome}", paint(PLAIN, &settled.id)));
                }
            }
            Update::RunEnded => (self.question, self.next_questions) = (None, VecDeque::new()),
            Update::Notice(notice) => self.notices.add(&notice),
            Update::EarlyNotice(notice) => {
                self.print(&notice);
                self.early_notices.push(notice);
            }
            Update::Opened(_) | Update::Closed => {}
        }
    }

    /// Prints painted lines for good, before the agent has the terminal.
    fn print(&mut self, lines: &str) {
        self.display.give_to(Owner::Shell);
        let lines = output::for_stream(&io::stdout(), lines).replace('\n', "\r\n");
        self.tty.write(self.display.take() + &lines);
    }

    fn on_output(&mut self, bytes: &[u8]) {
        let Some(agent) = &mut self.agent else { return };
        agent.output.take_if(|_| bytes.is_empty());
        let copy = self.display.draw(bytes);
        agent.has_drawn(self.display.takes_pastes());
        if let Some(text) = copy {
            match self.clipboard.judge(&text, Instant::now()) {
                Verdict::Copy => self.copy(&text),
                Verdict::Offer => self.notices.add(&format!(
                    "{} wants to set your clipboard. Ctrl-\\ shows the text, and can copy it.",
                    agent.name
                )),
                Verdict::Ignore => {}
            }
        }
    }

    /// Says what was copied, since any program in the sandbox could have sent it.
    fn copy(&mut self, text: &str) {
        self.tty.write(clipboard::sequence(text));
        let (size, start) = (text.chars().count(), glas_core::text::preview(text, 40));
        self.notices.add(&format!("Copied {}: {}", count(size, "character"), paint(PLAIN, start)));
    }

    async fn on_inputs(&mut self, inputs: Vec<Input>) {
        let mut typed = Vec::new();
        for input in inputs {
            let is_typing = self.question.as_ref().is_some_and(|it| it.listens_from.is_some());
            match input.kind {
                Kind::Report => typed.extend(input.bytes),
                // An agent would stop only itself, where no shell could let it go on.
                Kind::Control(b'z') if tty::is_a_shells_job() => self.suspend().await,
                Kind::Control(b'z') => self.notices.add("There is no shell to go back to."),
                // Typing and editing that the question cut into still belong to the agent, and
                // so does the end of a paste that it has begun to read.
                Kind::Text(_)
                | Kind::Backspace
                | Kind::OtherKey
                | Kind::Pasted
                | Kind::PasteMark
                    if is_typing =>
                {
                    self.answer(&input).await;
                    typed.extend(input.bytes);
                }
                _ if self.question.is_some() => self.answer(&input).await,
                key if self.menu.is_some() => self.choose(key),
                Kind::Control(b'c' | menu::KEY) if self.is_starting() => self.was_stopped = true,
                _ if self.is_starting() => self.early.push(as_typed(input)),
                Kind::Control(menu::KEY) => self.open_menu(),
                _ => typed.extend(self.for_agent(input)),
            }
        }
        self.send(typed);
    }

    /// Notes what `input` means, before its bytes go to the agent.
    fn for_agent(&mut self, input: Input) -> Vec<u8> {
        if matches!(input.kind, Kind::Enter | Kind::Tab | Kind::MousePress) {
            self.control.allow_turn();
        }
        self.clipboard.see(input.kind, Instant::now());
        self.interrupts = if input.kind == Kind::Control(b'c') { self.interrupts + 1 } else { 0 };
        if self.interrupts == menu::INTERRUPTS {
            self.open_menu();
        }
        input.bytes
    }

    fn send(&self, bytes: Vec<u8>) {
        if let Some(agent) = &self.agent {
            agent.send(bytes);
        }
    }

    async fn answer(&mut self, input: &Input) {
        let Some(question) = &mut self.question else { return };
        let Some(answer) = question.press(input, Instant::now()) else { return };
        let CommandContext { harness, user, .. } = self.context;
        if let Err(error) = harness.decide(user, &question.asked.id, answer).await {
            let fix = "If it still waits, `glas-harness approvals` shows how to answer.";
            self.notices.add(&(view::error(&error) + fix));
        }
        self.question = None;
        // The next question must be there for the next key.
        self.refresh();
    }

    fn open_menu(&mut self) {
        (self.menu, self.interrupts) = (Some(Menu { offered: self.clipboard.offered.clone() }), 0);
    }

    fn choose(&mut self, key: Kind) {
        match self.menu.as_mut().and_then(|menu| menu.press(key)) {
            None => return,
            Some(MenuChoice::Back) => {}
            Some(MenuChoice::End) => self.was_stopped = true,
            Some(MenuChoice::Copy(text)) => self.copy(&text),
        }
        self.menu = None;
    }

    fn resize(&mut self) {
        let size = tty::size();
        if self.display.size() != (size.rows.into(), size.columns.into()) {
            self.display.resize(size);
            self.control.resize(size);
        }
    }

    /// Gives the terminal to the shell and stops the job, until that goes on in the foreground.
    async fn suspend(&mut self) {
        self.release().await;
        self.display.lose_main_screen();
        // On the main thread, this returns only once the process goes on.
        let _ = kill_current_process_group(Signal::STOP);
        self.tty.make_raw();
        self.resize();
        if let Some(question) = &mut self.question {
            question.listens_from = Some(Instant::now() + PAUSE);
        }
    }
}

/// The terminal is put right after a panic too.
impl Drop for Attached<'_> {
    fn drop(&mut self) {
        self.display.give_to(Owner::Shell);
        self.tty.write(self.display.take());
    }
}

/// Until the terminal was raw, it turned Enter into a line feed, which agents take for another key.
fn as_typed(mut input: Input) -> Input {
    if input.bytes == b"\n" {
        input.bytes = b"\r".to_vec();
    }
    input
}
