//! What a command printed, as lines that read cleanly.

/// The lines of `text`, without colours and without empty lines at either end. Of a line that was
/// written over, as a progress bar is, the last state stays. They still have to be painted.
pub(crate) fn lines(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(last_state).skip_while(String::is_empty).collect();
    while lines.last().is_some_and(String::is_empty) {
        lines.pop();
    }
    lines
}

fn last_state(line: &str) -> String {
    let mut parts = line.split('\x1b');
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        clean.extend(harmless(part).unwrap_or(["\x1b", part]));
    }
    let state = clean.rsplit('\r').find(|state| !state.trim().is_empty());
    state.unwrap_or_default().trim_end().to_owned()
}

/// If what follows an escape character only colours or redraws its line: what stands for it, and
/// the text after it.
fn harmless(sequence: &str) -> Option<[&str; 2]> {
    if let Some(rest) = ["(B", "[?25l", "[?25h"].iter().find_map(|it| sequence.strip_prefix(it)) {
        return Some(["", rest]);
    }
    let is_parameter = |c: char| c.is_ascii_digit() || c == ';' || c == ':';
    let body = sequence.strip_prefix('[')?;
    if let Some(rest) = ["G", "0G", "1G"].iter().find_map(|it| body.strip_prefix(it)) {
        return Some(["\r", rest]);
    }
    Some(["", body.trim_start_matches(is_parameter).strip_prefix(['m', 'K'])?])
}

#[cfg(test)]
mod tests {
    #[test]
    fn colours_go_and_progress_collapses_and_the_rest_stays_to_be_escaped() {
        let printed = "\n\x1b[1;31mFAIL\x1b(B\x1b[m a\r\n\n10%\r50%\r\x1b[K100%\r  \r\n\
            \x1b[?25l-\x1b[1G\x1b[0Kdone\n\x1b[2J\x1b]0;title\x07\n\n";
        assert_eq!(
            super::lines(printed),
            ["FAIL a", "", "100%", "done", "\x1b[2J\x1b]0;title\x07"]
        );
    }
}
