//! The list of runs, fitted to the terminal.

use std::path::{Path, PathBuf};

use anstream::adapter::strip_str;
use glas_core::harness::ListedRun;
use glas_core::{Timestamp, text};
use unicode_width::{UnicodeWidthChar as _, UnicodeWidthStr as _};

use super::{BOLD, DIM, PLAIN, YELLOW, paint};

/// A layout that leaves a title less is too wide.
const MIN_TITLE: usize = 32;
const MAX_TITLE: usize = 72;
/// The start of an id names its run too.
const SHORT_ID: usize = "run_".len() + 8;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Run,
    ShortRun,
    Outcome,
    Age,
    Files,
    Cost,
    Actor,
    Repo,
    Profile,
}

/// The columns before the title, from the widest layout to the narrowest.
const LAYOUTS: [&[Column]; 3] = {
    use Column::{Actor, Age, Cost, Files, Outcome, Profile, Repo, Run, ShortRun};
    [
        &[Run, Outcome, Age, Files, Cost, Actor, Repo, Profile],
        &[ShortRun, Outcome, Age, Cost, Actor, Repo],
        &[ShortRun, Outcome, Age, Cost],
    ]
};

pub(crate) struct RunList {
    pub now: Timestamp,
    /// The terminal's width. Without one, every column is shown and only the title is cut.
    pub columns: Option<usize>,
    /// The folder to show as `~`.
    pub home: Option<PathBuf>,
}

impl RunList {
    /// On a narrow terminal, the actor and the repo have a second line.
    pub(crate) fn show(&self, runs: &[ListedRun]) -> String {
        let columns = self.columns.unwrap_or(usize::MAX);
        let room =
            |starts: &[String]| columns.saturating_sub(starts.first().map_or(0, |it| width(it)));
        let [wide, medium, narrow] = LAYOUTS.map(|layout| self.starts(layout, runs));
        let fitting = [wide, medium].into_iter().find(|starts| room(starts) >= MIN_TITLE);
        let (has_second_line, starts) = (fitting.is_none(), fitting.unwrap_or(narrow));
        let room = room(&starts).clamp(8, MAX_TITLE);

        let (mut out, mut starts) = (String::new(), starts.into_iter());
        put!(out, "{}{}", starts.next().unwrap_or_default(), paint(BOLD, "TITLE"));
        for (run, start) in runs.iter().zip(starts) {
            let subagent = if run.evidence.parent_run_id.is_some() { "↳ " } else { "" };
            let title = format!("{subagent}{}", text::preview(&run.evidence.title, 4 * MAX_TITLE));
            put!(out, "{start}{}", cut_end(&title, room));
            if has_second_line {
                let (margin, actor) = (" ".repeat(SHORT_ID + 2), self.cell(Column::Actor, run));
                let room = columns.saturating_sub(margin.len() + actor.width() + 2);
                let origin = format!("{actor}  {}", cut_start(&self.repo(run), room.max(8)));
                put!(out, "{margin}{}", paint(DIM, origin));
            }
        }
        out
    }

    /// The header and each run up to the title, all of one width.
    fn starts(&self, layout: &[Column], runs: &[ListedRun]) -> Vec<String> {
        let mut lines = vec![String::new(); runs.len() + 1];
        for &column in layout {
            let mut cells = vec![paint(BOLD, column.header())];
            cells.extend(runs.iter().map(|run| self.cell(column, run)));
            let widest = cells.iter().map(|cell| width(cell)).max().unwrap_or(0);
            for (line, cell) in lines.iter_mut().zip(&cells) {
                *line += cell;
                *line += &" ".repeat(widest + 2 - width(cell));
            }
        }
        lines
    }

    fn cell(&self, column: Column, run: &ListedRun) -> String {
        let ListedRun { evidence, summary } = run;
        let most = |columns| if self.columns.is_some() { columns } else { 1024 };
        match column {
            Column::Run => paint(PLAIN, &evidence.run_id),
            Column::ShortRun => paint(PLAIN, text::head(&evidence.run_id, SHORT_ID)),
            Column::Outcome if summary.needs_approval => paint(YELLOW.bold(), "needs approval"),
            Column::Outcome => super::evidence::outcome(evidence.outcome),
            Column::Age => super::span(evidence.started_at, self.now),
            Column::Files => {
                evidence.changes.as_ref().map_or("-".into(), |all| all.files.len().to_string())
            }
            Column::Cost => super::usage::cost(&summary.usage),
            Column::Actor => cut_end(&evidence.actor.to_string(), most(24)),
            Column::Repo => cut_start(&self.repo(run), most(32)),
            Column::Profile => cut_end(&text::preview(&evidence.profile.reference, 60), most(40)),
        }
    }

    fn repo(&self, run: &ListedRun) -> String {
        let Some(repo) = &run.summary.repo else { return "-".into() };
        let home = self.home.as_ref().filter(|home| home.parent().is_some());
        match home.and_then(|home| Path::new(repo).strip_prefix(home).ok()) {
            Some(below) => format!("~/{}", below.display()),
            None => repo.clone(),
        }
    }
}

impl Column {
    fn header(self) -> &'static str {
        match self {
            Self::Run | Self::ShortRun => "RUN",
            Self::Outcome => "OUTCOME",
            Self::Age => "AGE",
            Self::Files => "FILES",
            Self::Cost => "COST",
            Self::Actor => "ACTOR",
            Self::Repo => "REPO",
            Self::Profile => "PROFILE",
        }
    }
}

fn width(painted: &str) -> usize {
    strip_str(painted).map(str::width).sum()
}

/// `text` within `columns`, unable to steer a terminal.
fn cut_end(text: &str, columns: usize) -> String {
    let text = text::visible_line(text);
    if text.width() <= columns {
        return text.into_owned();
    }
    fitting(text.chars(), columns).into_iter().collect()
}

/// As [`cut_end`], for a path, whose end says the most.
fn cut_start(text: &str, columns: usize) -> String {
    let text = text::visible_line(text);
    if text.width() <= columns {
        return text.into_owned();
    }
    fitting(text.chars().rev(), columns).into_iter().rev().collect()
}

/// As many characters as fit before an ellipsis, and that.
fn fitting(characters: impl Iterator<Item = char>, columns: usize) -> Vec<char> {
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= columns
    };
    characters.take_while(fits).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use glas_core::harness::RunSummary;

    use super::*;
    use crate::fixtures::{at, evidence, plain};

    fn shown(columns: Option<usize>) -> String {
        let run = |title: &str, repo: &str, cost_usd: Option<f64>| {
            let (mut evidence, mut summary) = (evidence(), RunSummary::default());
            evidence.run_id = "run_3fa81c07d2b94e6a5c10".into();
            evidence.title = title.into();
            (summary.repo, summary.usage.cost_usd) = (Some(repo.into()), cost_usd);
            summary.usage.unpriced_runs = cost_usd.is_none().into();
            ListedRun { evidence, summary }
        };
        let runs = [
            run("Fix \u{1b}[31mit", "/home/ada/shop", Some(0.0312)),
            run(&"試験".repeat(50), &format!("/srv/{}/api", "deep/".repeat(20)), None),
        ];
        plain(&RunList { now: at(7300), columns, home: Some("/home/ada".into()) }.show(&runs))
    }

    #[test]
    fn every_width_has_the_repo_the_actor_and_the_cost_and_no_line_wraps() {
        for columns in 60..=220 {
            let list = shown(Some(columns));
            assert!(list.lines().all(|line| line.width() <= columns), "{columns}:\n{list}");
            for part in
                ["~/shop", "/api", "atm:nightly", "$0.0312", "no price", r"Fix \u{1b}[31mit"]
            {
                assert!(list.contains(part), "{part} at {columns}:\n{list}");
            }
        }
    }

    #[test]
    fn a_narrow_terminal_has_two_lines_a_run_and_a_pipe_has_whole_values() {
        let narrow = r"RUN           OUTCOME    AGE    COST      TITLE
run_3fa81c07  completed  2h 1m  $0.0312   Fix \u{1b}[31mit
              atm:nightly  ~/shop
";
        assert!(shown(Some(80)).starts_with(narrow), "{}", shown(Some(80)));
        assert_eq!(shown(Some(200)).lines().count(), 3);
        assert!(shown(Some(200)).contains("harness.example@1.0.0"));
        assert!(shown(None).contains(&"deep/".repeat(20)));
    }
}
