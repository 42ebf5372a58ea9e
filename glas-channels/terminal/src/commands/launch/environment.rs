//! The variables that tell an agent what terminal it is on, and which editor to start there.

/// They name the terminal and its colours. None leads to a socket, a window or a file.
const DESCRIBING: [&str; 10] = [
    "COLORFGBG",
    "COLORTERM",
    "KONSOLE_VERSION",
    "LC_TERMINAL",
    "LC_TERMINAL_VERSION",
    "NO_COLOR",
    "TERMINAL_EMULATOR",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "VTE_VERSION",
];
/// Even a small system has terminfo entries for these, which an editor in the sandbox needs.
const WELL_KNOWN: [&str; 7] =
    ["linux", "screen", "screen-256color", "tmux-256color", "vt100", "xterm", "xterm-256color"];
/// Editors that work in the terminal. One that opens a window cannot do so from a sandbox.
const EDITORS: [&str; 10] =
    ["emacs", "hx", "joe", "kak", "mg", "micro", "nano", "nvim", "vi", "vim"];

/// The person's editor, by the name that the sandbox's `PATH` may have it under, and else `vi`.
pub(super) fn editor(read: impl Fn(&str) -> Option<String>) -> (String, String) {
    let known = |line: String| {
        let name = line.split_whitespace().next()?.rsplit('/').next()?;
        EDITORS.into_iter().find(|editor| *editor == name)
    };
    let editor = ["VISUAL", "EDITOR"].into_iter().filter_map(read).find_map(known);
    ("EDITOR".into(), editor.unwrap_or("vi").into())
}

/// What the agent gets of the variables that `read` gives.
pub(super) fn of_terminal(read: impl Fn(&str) -> Option<String>) -> Vec<(String, String)> {
    let mut found: Vec<_> =
        DESCRIBING.iter().filter_map(|name| Some(((*name).to_owned(), read(name)?))).collect();
    let term = read("TERM").unwrap_or_default();
    if WELL_KNOWN.contains(&term.as_str()) {
        found.push(("TERM".into(), term));
        return found;
    }
    found.push(("TERM".into(), "xterm-256color".into()));
    // Agents choose their keyboard protocol by the terminal's name, so that goes along.
    if read("TERM_PROGRAM").is_none() {
        found.push(("TERM_PROGRAM".into(), term.trim_start_matches("xterm-").into()));
    }
    found
}

#[cfg(test)]
mod tests {
    fn passed(set: &str) -> String {
        let read = |name: &str| {
            set.split(' ').find_map(|pair| pair.strip_prefix(&format!("{name}="))).map(Into::into)
        };
        let pairs = super::of_terminal(read).into_iter().map(|(name, it)| format!("{name}={it}"));
        pairs.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_editor_is_one_that_needs_no_window() {
        let chosen = |visual: &str, editor: &str| {
            super::editor(|name| Some(if name == "VISUAL" { visual } else { editor }.into())).1
        };
        assert_eq!(chosen("code --wait", "/usr/bin/nano -w"), "nano");
        assert_eq!(chosen("nvim", "nano"), "nvim");
        assert_eq!(chosen("", "code"), "vi");
    }

    #[test]
    fn only_descriptions_pass_and_a_rare_terminal_keeps_its_name() {
        let tmux = "TERM=tmux-256color TMUX=/tmp/socket COLORTERM=truecolor API_KEY=k";
        assert_eq!(passed(tmux), "COLORTERM=truecolor TERM=tmux-256color");
        assert_eq!(passed("TERM=xterm-kitty"), "TERM=xterm-256color TERM_PROGRAM=kitty");
        assert_eq!(passed("TERM=rare TERM_PROGRAM=Own"), "TERM_PROGRAM=Own TERM=xterm-256color");
    }
}
