//! Reads a person's answer, with no thread and no change to the terminal's mode.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use glas_core::approval::{Answer, Approval, Choice};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::termios::{QueueSelector, tcflush};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::view::{BOLD, DIM, paint};

pub(crate) struct Keyboard {
    terminal: AsyncFd<OwnedFd>,
    typed: Vec<u8>,
}

impl Keyboard {
    #[expect(deprecated, reason = "an `OwnedFd` meets the condition of the unsafe successor")]
    pub(crate) fn new(terminal: impl AsFd) -> io::Result<Self> {
        let terminal = terminal.as_fd().try_clone_to_owned()?;
        Ok(Self { terminal: AsyncFd::with_interest(terminal, Interest::READABLE)?, typed: vec![] })
    }

    /// Forgets whatever has been typed so far.
    pub(super) fn discard(&mut self) {
        self.typed.clear();
        // It fails only on a terminal that has gone, which the next read reports.
        let _ = tcflush(&self.terminal, QueueSelector::IFlush);
    }

    /// The next line; an empty one for Ctrl-D, and `None` when the terminal has gone. Dropping the
    /// future loses nothing.
    pub(crate) async fn line(&mut self) -> Option<String> {
        loop {
            let bytes = self.bytes().await?;
            if bytes.is_empty() {
                self.typed.clear();
            }
            self.typed.extend(bytes);
            if matches!(self.typed.last(), None | Some(b'\n' | b'\r')) {
                let line = std::mem::take(&mut self.typed);
                return Some(String::from_utf8_lossy(&line).into_owned());
            }
        }
    }

    /// As [`line`](Self::line), for whatever one read gives.
    pub(crate) async fn bytes(&self) -> Option<Vec<u8>> {
        loop {
            let mut ready = self.terminal.readable().await.ok()?;
            // The shell shares this descriptor, so it stays blocking: look before reading.
            let mut probe = [PollFd::new(&self.terminal, PollFlags::IN)];
            match poll(&mut probe, Some(&Timespec::default())) {
                Ok(0) => ready.clear_ready(),
                Err(Errno::INTR) => {}
                Ok(_) if probe.iter().all(|probe| probe.revents() == PollFlags::IN) => {
                    let mut buffer = vec![0; 4096];
                    let length = rustix::io::read(&self.terminal, &mut buffer[..]).ok()?;
                    buffer.truncate(length);
                    return Some(buffer);
                }
                _ => return None,
            }
        }
    }
}

pub(crate) fn choices(asked: &Approval) -> String {
    let [yes, session, no] = ["y", "s", "n"].map(|key| paint(BOLD, key));
    let comment = paint(DIM, "(a comment may follow)");
    let (keys, prompt) = match asked.rule.as_str() {
        Approval::QUESTION => {
            let number = if asked.options().is_empty() { "" } else { "a number, or " };
            (paint(DIM, format!("Type {number}your own words. An empty line declines.")), "Answer:")
        }
        Approval::PLAN => {
            (format!("{yes} yes, go ahead   {no} no, keep planning   {comment}"), "Accept? [y/N]")
        }
        Approval::UNLISTED_HOST => {
            let (repo, prompt) = match asked.host_repo() {
                Some(_) => {
                    (format!("{} always, for this repo   ", paint(BOLD, "r")), "Allow? [y/s/r/N]")
                }
                None => (String::new(), "Allow? [y/s/N]"),
            };
            let yeses = format!("{yes} yes, for this run   {session} for the session   {repo}");
            (format!("{yeses}{no} no   {comment}"), prompt)
        }
        _ => (
            format!("{yes} yes   {session} yes, for the rest of the session   {no} no   {comment}"),
            "Allow? [y/s/N]",
        ),
    };
    format!("  {keys}\n  {} ", paint(BOLD, prompt))
}

/// What `line` says to `asked`, if it is one of the choices.
pub(crate) fn answer(asked: &Approval, line: &str) -> Option<Answer> {
    let line = line.trim();
    match asked.rule.as_str() {
        Approval::QUESTION if !line.is_empty() => {
            let options = asked.options();
            let numbered = |number: usize| options.get(number.checked_sub(1)?).map(String::as_str);
            let words = line.parse().ok().and_then(numbered).unwrap_or(line);
            Some(Answer { choice: Choice::Approve, comment: Some(words.to_owned()) })
        }
        _ => parse(line).filter(|answer| match answer.choice {
            Choice::ApproveForSession => asked.rule != Approval::PLAN,
            Choice::ApproveForRepo => asked.host_repo().is_some(),
            Choice::Approve | Choice::Deny => true,
        }),
    }
}

/// A choice and what follows it. An empty line is a no.
fn parse(line: &str) -> Option<Answer> {
    let line = line.trim();
    let (word, comment) = line.split_once([' ', '\t', ',', ':']).unwrap_or((line, ""));
    let choice = match word.to_lowercase().as_str() {
        "y" | "yes" => Choice::Approve,
        "s" | "session" => Choice::ApproveForSession,
        "r" | "repo" => Choice::ApproveForRepo,
        "n" | "no" | "" => Choice::Deny,
        _ => return None,
    };
    let comment = Some(comment.trim().to_owned()).filter(|comment| !comment.is_empty());
    Some(Answer { choice, comment })
}

#[cfg(test)]
mod tests {
    use rustix::fs::{Mode, OFlags, fcntl_getfl};
    use rustix::io::write;
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    use super::*;
    use crate::fixtures::{plan, question};

    #[test]
    fn only_a_plain_yes_approves() {
        let read = |line| parse(line).map(|answer| (answer.choice, answer.comment));
        assert_eq!(read("\n"), Some((Choice::Deny, None)));
        assert_eq!(read(" YES\r\n"), Some((Choice::Approve, None)));
        assert_eq!(read("s fine\n"), Some((Choice::ApproveForSession, Some("fine".into()))));
        assert_eq!(read("no, use make\n"), Some((Choice::Deny, Some("use make".into()))));
        assert_eq!((read("yikes\n"), read("stop\n")), (None, None));
    }

    #[test]
    fn a_question_takes_a_number_or_words_and_a_plan_has_no_session_grant() {
        let read = |line| answer(&question(), line).map(|answer| (answer.choice, answer.comment));
        for (line, words) in [("2\n", "SQLite"), ("0", "0"), ("3", "3"), ("no idea", "no idea")] {
            assert_eq!(read(line), Some((Choice::Approve, Some(words.into()))));
        }
        assert_eq!(read(" \n"), Some((Choice::Deny, None)));
        assert_eq!(answer(&plan(), "y").unwrap().choice, Choice::Approve);
        assert_eq!(answer(&plan(), "s"), None);
    }

    #[test]
    fn only_a_host_in_a_repo_can_be_granted_for_the_repo() {
        let about =
            |arguments| Approval { rule: Approval::UNLISTED_HOST.into(), arguments, ..plan() };
        let in_repo = about(serde_json::json!({ "host": "a.test:443", "repo": "/shop" }));
        assert!(choices(&in_repo).contains("[y/s/r/N]"));
        assert_eq!(answer(&in_repo, "R\n").unwrap().choice, Choice::ApproveForRepo);
        for other in [about(serde_json::json!({ "host": "a.test:443" })), plan()] {
            assert!(!choices(&other).contains("repo"));
            assert_eq!(answer(&other, "r"), None);
        }
    }

    #[tokio::test]
    async fn type_ahead_is_dropped_and_the_terminal_stays_blocking() {
        let person = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&person).and_then(|()| unlockpt(&person)).unwrap();
        let name = ptsname(&person, Vec::new()).unwrap();
        let terminal =
            rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY, Mode::empty()).unwrap();
        let mut keyboard = Keyboard::new(&terminal).unwrap();

        write(&person, b"y\n").unwrap();
        keyboard.terminal.readable().await.unwrap().retain_ready();
        keyboard.discard();
        write(&person, b"n\n\x04").unwrap();
        assert_eq!(keyboard.line().await.unwrap(), "n\n");
        assert_eq!(keyboard.line().await.unwrap(), "");
        assert!(!fcntl_getfl(&terminal).unwrap().contains(OFlags::NONBLOCK));
        drop(person);
        assert_eq!(keyboard.line().await, None);
    }
}
