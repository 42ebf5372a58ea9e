//! Fits painted text to a terminal's width.
//!
//! Glas breaks long lines itself, so that each row of someone else's text starts behind a margin.

use std::fmt::Write as _;

use anstyle::Style;
use glas_core::text;
use unicode_width::UnicodeWidthChar as _;

use super::{DIM, paint};

const RESET: &str = "\x1b[0m";
const TAB_STOP: usize = 4;
/// A window with less room than this gets rows that the terminal breaks again.
const MIN_COLUMNS: usize = 4;
/// Where there is no width, a line that may be cut is cut as if its rows were this wide.
const PLAIN_COLUMNS: usize = 200;

/// Where a view is going. The default is a file or a pipe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    /// None where lines are not broken, and Markdown is not rendered.
    pub(crate) columns: Option<usize>,
    /// Whether styles show. Without them, the marks of Markdown that carry a meaning stay.
    pub(crate) has_styles: bool,
}

impl Layout {
    /// What is left beside `margin`.
    pub(crate) fn beside(self, margin: &str) -> Self {
        Self { columns: self.columns.map(|all| all.saturating_sub(width(margin))), ..self }
    }

    /// One painted line as rows. `first` goes before the first row, and `rest` before the others.
    pub(crate) fn rows(self, first: &str, rest: &str, line: &str) -> Vec<String> {
        let rows = match self.columns {
            Some(all) => wrap(line, all.saturating_sub(width(first).max(width(rest)))),
            None => vec![line.to_owned()],
        };
        behind(first, rest, &rows)
    }

    /// As [`rows`](Self::rows), but at most `max` of them. It also says whether that cut the line.
    pub(crate) fn some_rows(
        self,
        (first, rest): (&str, &str),
        line: &str,
        max: usize,
    ) -> (Vec<String>, bool) {
        let Some(all) = self.columns else {
            let clipped = clip(line, max.saturating_mul(PLAIN_COLUMNS));
            return (vec![format!("{first}{clipped}")], clipped != line);
        };
        let room = all.saturating_sub(width(first).max(width(rest))).max(MIN_COLUMNS);
        let mut rows = wrap(&clip(line, room.saturating_mul(max.saturating_add(1))), room);
        let is_cut = rows.len() > max;
        rows.truncate(max);
        if let Some(last) = rows.last_mut().filter(|_| is_cut) {
            *last = clip(&format!("{last}{}", paint(DIM, "…")), room);
        }
        (behind(first, rest, &rows), is_cut)
    }
}

fn behind(first: &str, rest: &str, rows: &[String]) -> Vec<String> {
    let margins = std::iter::once(first).chain(std::iter::repeat(rest));
    margins.zip(rows).map(|(margin, row)| format!("{margin}{row}")).collect()
}

/// As [`paint`], and tabs stay.
pub(crate) fn paint_line(style: Style, line: &str) -> String {
    format!("{style}{}{style:#}", text::visible(line).replace('\n', "\\n"))
}

/// Rows as text.
pub(crate) fn joined(rows: &[String]) -> String {
    rows.iter().flat_map(|row| [row, "\n"]).collect()
}

enum Piece<'a> {
    Style(&'a str),
    Char(char),
}

/// Painted text holds no escape sequences but those of styles.
fn pieces(mut painted: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let mut chars = painted.chars();
        let next = chars.next()?;
        if next != '\x1b' {
            painted = chars.as_str();
            return Some(Piece::Char(next));
        }
        let (style, rest) = painted.split_at_checked(painted.find('m')? + 1)?;
        painted = rest;
        Some(Piece::Style(style))
    })
}

/// The columns that `c` takes after `used` others.
fn advance(c: char, used: usize) -> usize {
    match c {
        '\t' => TAB_STOP - used % TAB_STOP,
        // It makes the character before it an emoji, which is wide.
        '\u{fe0f}' => 1,
        _ => c.width().unwrap_or(0),
    }
}

/// The columns that a painted line takes.
pub(crate) fn width(painted: &str) -> usize {
    pieces(painted).fold(0, |used, piece| match piece {
        Piece::Char(c) => used + advance(c, used),
        Piece::Style(_) => used,
    })
}

/// The start of a painted line that fits `columns`, closed with `…` if there was more.
pub(crate) fn clip(painted: &str, columns: usize) -> String {
    // Characters of no width must not make a row of any length.
    let max_bytes = columns.saturating_mul(32);
    if painted.len() <= max_bytes && width(painted) <= columns {
        return painted.to_owned();
    }
    let (mut row, mut used) = (String::new(), 0);
    for piece in pieces(painted) {
        match piece {
            Piece::Style(style) => row += style,
            Piece::Char(c) => {
                used += advance(c, used);
                if used >= columns || row.len() > max_bytes {
                    break;
                }
                row.push(c);
            }
        }
    }
    row + "…" + RESET
}

/// A painted line as rows of at most `columns`, broken after a space where there is one. Each row
/// opens and closes its own styles.
pub(crate) fn wrap(painted: &str, columns: usize) -> Vec<String> {
    let columns = columns.max(MIN_COLUMNS);
    let (mut rows, mut row, mut style) = (Vec::new(), String::new(), String::new());
    let (mut used, mut has_word) = (0, false);
    // Where the row's last word starts: its byte, its column and its style.
    let mut word: Option<(usize, usize, String)> = None;
    for piece in pieces(painted) {
        let c = match piece {
            Piece::Style(next) => {
                row += next;
                if next == RESET {
                    style.clear();
                } else {
                    style += next;
                }
                continue;
            }
            Piece::Char(c) => c,
        };
        let is_space = c == ' ' || c == '\t';
        while used + advance(c, used) > columns {
            let here = || (row.len(), used, style.clone());
            // A word that fills most of this row may as well be broken.
            let is_worth = |word: &(usize, usize, String)| !is_space && word.1 >= columns / 4;
            let (byte, column, opened) = word.take().filter(is_worth).unwrap_or_else(here);
            let rest = row.split_off(byte);
            let _ = write!(row, "{}", if opened.is_empty() { "" } else { RESET });
            rows.push(std::mem::replace(&mut row, opened + &rest));
            used -= column;
            has_word = used > 0;
        }
        // A space that has become a break is not shown again.
        if c == ' ' && used == 0 && !rows.is_empty() {
            continue;
        }
        let taken = advance(c, used);
        if c == '\t' {
            row.extend(std::iter::repeat_n(' ', taken));
        } else {
            row.push(c);
        }
        used += taken;
        if is_space && has_word {
            word = Some((row.len(), used, style.clone()));
        }
        has_word |= !is_space;
    }
    if used > 0 || rows.is_empty() {
        rows.push(row);
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::plain;
    use crate::view::RED;

    #[test]
    fn a_style_goes_on_in_the_next_row_and_not_in_its_margin() {
        let rows = wrap(&format!("say {}", paint(RED, "one two three")), 9);
        assert_eq!(rows, ["say \x1b[31mone \x1b[0m", "\x1b[31mtwo three\x1b[0m"]);
    }

    #[test]
    fn no_row_is_too_wide_and_only_spaces_are_lost() {
        let line = paint_line(
            RED,
            "  a 日本語のテキスト e\u{301}e\u{301} ❤\u{fe0f} x\ty unbreakable_word z",
        );
        let letters = |text: &str| plain(text).replace([' ', '\t'], "");
        for columns in MIN_COLUMNS..60 {
            let rows = wrap(&line, columns);
            assert!(rows.iter().all(|row| width(row) <= columns), "{rows:?}");
            assert_eq!(letters(&rows.concat()), letters(&line));
            assert!(width(&clip(&line, columns)) <= columns);
        }
    }

    #[test]
    fn a_cut_is_marked_and_told() {
        let layout = Layout { columns: Some(10), has_styles: true };
        let (rows, is_cut) = layout.some_rows(("> ", "  "), &"x".repeat(1 << 20), 2);
        assert_eq!((plain(&joined(&rows)).as_str(), is_cut), ("> xxxxxxxx\n  xxxxxxx…\n", true));
        assert!(!layout.some_rows(("> ", "  "), &"x".repeat(16), 2).1);
        assert!(clip(&"\u{301}".repeat(1 << 20), 10).len() < 400);
    }
}
