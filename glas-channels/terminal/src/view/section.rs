//! Reads one file's part of a patch.

/// A part that [`Review::sections`](glas_core::review::Review::sections) gives.
#[derive(Clone, Copy)]
pub(crate) struct Section<'a>(pub &'a [u8]);

impl<'a> Section<'a> {
    /// Each hunk, from its `@@` line on.
    pub(crate) fn hunks(self) -> Vec<&'a [u8]> {
        let (mut hunks, mut start, mut at) = (Vec::new(), None, 0);
        for line in self.lines() {
            // A file that became a link, or the reverse, has a second header.
            if line.starts_with(b"@@ ") || line.starts_with(b"diff --git ") {
                hunks.extend(start.and_then(|start| self.0.get(start..at)));
                start = line.starts_with(b"@@ ").then_some(at);
            }
            at += line.len();
        }
        hunks.extend(start.and_then(|start| self.0.get(start..)));
        hunks
    }

    /// Whether it is of a modified text file, whose hunks can be applied without each other.
    pub(crate) fn has_separate_hunks(self) -> bool {
        let is_whole = |line: &[u8]| {
            line.starts_with(b"new file mode ")
                || line.starts_with(b"deleted file mode ")
                || line.starts_with(b"index ") && line.ends_with(b" 120000\n")
        };
        !self.lines().any(is_whole) && !self.hunks().is_empty()
    }

    /// How many lines it adds, and how many it removes.
    pub(crate) fn tally(self) -> (usize, usize) {
        let hunks = self.hunks();
        let count = |sign: &[u8]| {
            let lines = hunks.iter().flat_map(|hunk| Section(hunk).lines());
            lines.filter(|line| line.starts_with(sign)).count()
        };
        (count(b"+"), count(b"-"))
    }

    /// What its hunks do not tell, such as `binary` or `new mode 100600`.
    pub(crate) fn traits(self) -> Vec<String> {
        if self.0.is_empty() {
            return vec!["too large for the patch".into()];
        }
        let of_line = |line: &[u8]| match line.trim_ascii_end() {
            b"GIT binary patch" => Some("binary".into()),
            b"new file mode 120000" => Some("link".into()),
            b"new file mode 100644" => None,
            line if line.starts_with(b"new mode ") || line.starts_with(b"new file mode ") => {
                Some(line.escape_ascii().to_string())
            }
            _ => None,
        };
        self.lines().filter_map(of_line).collect()
    }

    fn lines(self) -> impl Iterator<Item = &'a [u8]> {
        self.0.split_inclusive(|byte| *byte == b'\n')
    }
}
