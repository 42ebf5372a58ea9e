//! Turns a review into questions, and the answers into picks. It does no I/O.

use glas_core::evidence::FileChange;
use glas_core::review::{Pick, Review};

use crate::view::section::Section;
use crate::view::{BOLD, DIM, files, paint, patch::patch};

const HELP: &str = "  y  apply this
  n  refuse this, which also takes it out of the agent's workspace
  s  leave this for later
  a  apply this and the rest of the file
  d  refuse this and the rest of the file
  q  apply what you have chosen, and leave the rest for later
  Ctrl-C changes nothing at all.
";

/// A hunk, or a file as a whole.
struct PickablePart<'a> {
    file: usize,
    hunk: Option<usize>,
    change: &'a FileChange,
    section: Section<'a>,
    text: &'a [u8],
}

pub(super) struct Picker<'a> {
    parts: Vec<PickablePart<'a>>,
    at: usize,
    /// Whether the last answer was none of the choices.
    needs_help: bool,
    picks: Vec<Pick>,
}

impl<'a> Picker<'a> {
    pub(super) fn new(review: &'a Review) -> Self {
        let mut parts = Vec::new();
        for (file, (change, text)) in review.sections().into_iter().enumerate() {
            let section = Section(text);
            let part = |hunk, text| PickablePart { file, hunk, change, section, text };
            if section.has_separate_hunks() {
                let hunks = section.hunks().into_iter().enumerate();
                parts.extend(hunks.map(|(hunk, text)| part(Some(hunk), text)));
            } else {
                parts.push(part(None, text));
            }
        }
        Self { parts, at: 0, needs_help: false, picks: Vec::new() }
    }

    /// What to show before the next answer, or `None` after the last.
    pub(super) fn question(&self) -> Option<String> {
        let part = self.parts.get(self.at)?;
        let shown = if self.needs_help { HELP.to_owned() } else { part.show() };
        let place = paint(DIM, format!("({}/{})", self.at + 1, self.parts.len()));
        let noun = if part.hunk.is_some() { "hunk" } else { "file" };
        let prompt = format!("Apply this {noun}? [y]es, [n]ever, [s]kip, a, d, q, ?");
        Some(format!("{shown}{place} {} ", paint(BOLD, prompt)))
    }

    pub(super) fn answer(&mut self, line: &str) {
        let rest = self.parts.get(self.at..).unwrap_or_default();
        let of_file = rest.chunk_by(|a, b| a.file == b.file).next().map_or(0, <[_]>::len);
        let (covered, accepted) = match line.trim().to_lowercase().as_str() {
            "y" | "yes" => (1, Some(true)),
            "n" | "no" | "never" => (1, Some(false)),
            "s" | "skip" => (1, None),
            "a" => (of_file, Some(true)),
            "d" => (of_file, Some(false)),
            "q" | "quit" => (rest.len(), None),
            _ => (0, None),
        };
        if let Some(accepted) = accepted {
            let pick = |part: &PickablePart| Pick { file: part.file, hunk: part.hunk, accepted };
            self.picks.extend(rest.iter().take(covered).map(pick));
        }
        self.at += covered;
        self.needs_help = covered == 0;
    }

    pub(super) fn into_picks(self) -> Vec<Pick> {
        self.picks
    }
}

impl PickablePart<'_> {
    fn show(&self) -> String {
        let name = files(std::slice::from_ref(self.change), 1);
        let traits = self.section.traits().join(", ");
        let traits = if traits.is_empty() { traits } else { format!("  ({traits})") };
        let lines =
            if self.hunk.is_some() { self.text.to_vec() } else { self.section.hunks().concat() };
        format!("\n{}{traits}\n{}", name.trim(), patch("", &String::from_utf8_lossy(&lines)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{plain, review};

    fn picks(answers: &str) -> Vec<(usize, Option<usize>, bool)> {
        let review = review();
        let mut picker = Picker::new(&review);
        answers.split(',').for_each(|answer| picker.answer(answer));
        assert_eq!(picker.question(), None);
        picker.into_picks().iter().map(|pick| (pick.file, pick.hunk, pick.accepted)).collect()
    }

    #[test]
    fn each_hunk_of_a_modified_text_file_and_each_other_file_is_asked_about() {
        let review = review();
        let (mut picker, mut screen) = (Picker::new(&review), String::new());
        let mut answers = ["?"].into_iter();
        while let Some(question) = picker.question() {
            let answer = answers.next().unwrap_or("s");
            screen = screen + &question + answer + "\n";
            picker.answer(answer);
        }
        insta::assert_snapshot!(plain(&screen));
        assert_eq!(picker.into_picks(), []);
    }

    #[test]
    fn only_a_plain_answer_picks() {
        assert_eq!(picks(",yikes, Y\r\n,n,q"), [(0, Some(0), true), (0, Some(1), false)]);
        assert_eq!(picks("a,d,q"), [(0, Some(0), true), (0, Some(1), true), (1, None, false)]);
        assert_eq!(picks("s,d,s,y,q"), [(0, Some(1), false), (2, None, true)]);
        assert_eq!(picks("q"), []);
    }
}
