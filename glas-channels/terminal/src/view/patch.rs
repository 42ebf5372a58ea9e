//! A unified diff in colour.

use glas_core::text;

use super::{BOLD, CYAN, GREEN, PLAIN, RED};

/// Each line of `patch` after `margin`. A carriage return shows, since it is part of the change.
pub(crate) fn patch(margin: &str, patch: &str) -> String {
    let mut out = String::new();
    let mut in_hunk = false;
    for line in text::visible(patch).lines() {
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with(['d', '#']));
        let style = match line.chars().next() {
            _ if !in_hunk => BOLD,
            Some('@') => CYAN,
            Some('+') => GREEN,
            Some('-') => RED,
            _ => PLAIN,
        };
        put!(out, "{margin}{style}{line}{style:#}");
    }
    out
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_removed_line_that_looks_like_a_header_is_red_and_controls_show() {
        assert_eq!(
            super::patch("", "--- a/q.sql\n@@ -1 +1 @@\n--- note\n+\u{1b}[2J\r\n"),
            "\x1b[1m--- a/q.sql\x1b[0m\n\x1b[36m@@ -1 +1 @@\x1b[0m\n\
             \x1b[31m--- note\x1b[0m\n\x1b[32m+\\u{1b}[2J\\r\x1b[0m\n"
        );
    }
}
