//! Writes patches in git's format, without git.

use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use glas_core::Result;
use glas_core::digest::Digest;
use glas_core::text::path_label;

use crate::entry::{FileStep, FileVersion, VersionKind};
use crate::git::object::ObjectFormat;
use crate::lines::{self, CONTEXT, MAX_TEXT};
use crate::{Change, SessionFiles, as_name, as_path, label, merge};

/// The size limits of a patch. The lower one holds where an apply can deliver what is left out.
const MAX_PATCH: u64 = 32 << 20;
const MAX_ONLY_PATCH: u64 = 1 << 30;
/// The most content that is read for the diff of one call.
const MAX_COMPARED: u64 = 8 << 20;

/// What a run itself changed.
#[derive(Debug)]
pub struct RunPatch {
    /// Text that `git apply` accepts. It holds the files' own bytes, and so need not be UTF-8.
    /// An empty patch has no file.
    pub text: Option<std::fs::File>,
    pub digest: Digest,
    pub files: Vec<Change>,
    /// Those of the files that it has no room for.
    pub omitted: Vec<String>,
}

/// Counts and hashes what passes.
struct Measured<W> {
    to: W,
    length: u64,
    hash: crate::git::object::Hasher,
}

impl<W: Write> Write for Measured<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.to.write_all(bytes)?;
        self.hash.update(bytes);
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

fn measured<W>(to: W) -> Measured<W> {
    Measured { to, length: 0, hash: ObjectFormat::Sha256.hasher() }
}

impl SessionFiles {
    /// How the `wanted` paths of what is delivered changed between two checkpoints.
    pub fn patch(&self, from: u64, to: u64, wanted: impl Fn(&Path) -> bool) -> Result<RunPatch> {
        let mut steps = self.delivered_between(from, to)?;
        steps.retain(|step| wanted(as_path(&step.path)));
        let files = steps.iter().map(FileStep::change).collect();
        if steps.is_empty() {
            return Ok(RunPatch { text: None, digest: Digest::of(""), files, omitted: Vec::new() });
        }
        let mut out = BufWriter::new(measured(tempfile::tempfile_in(self.dir())?));
        let omitted = self.write_patch(&mut out, &steps)?;
        let Measured { to, hash, .. } = out.into_inner().map_err(io::Error::from)?;
        let digest = Digest::from_raw(hash.finish().try_into().unwrap_or_default());
        Ok(RunPatch { text: Some(to), digest, files, omitted })
    }

    /// Gives the paths that the patch has no room for. The largest files are the ones left out.
    pub(crate) fn write_patch(
        &self,
        out: &mut dyn Write,
        steps: &[FileStep],
    ) -> Result<Vec<String>> {
        let mut room =
            if self.history().origin.root.is_some() { MAX_PATCH } else { MAX_ONLY_PATCH };
        let size =
            |step: &FileStep| step.old.iter().chain(&step.new).map(|side| side.size).sum::<u64>();
        let mut omitted = vec![false; steps.len()];
        if steps.iter().map(size).sum::<u64>() > room {
            let mut by_size: Vec<_> = steps.iter().zip(&mut omitted).collect();
            by_size.sort_by_key(|(step, _)| size(step));
            for (step, omitted) in by_size {
                let mut needed = measured(io::sink());
                match step.old.zip(step.new) {
                    Some((old, new)) if old.hash == new.hash => {}
                    Some((old, new)) if old.size.max(new.size) <= MAX_TEXT => {
                        self.write_step(&mut needed, step, true)?;
                    }
                    _ => needed.length = size(step),
                }
                *omitted = needed.length > room;
                room -= if *omitted { 0 } else { needed.length };
            }
        }
        let of = |wanted| steps.iter().zip(&omitted).filter(move |(_, is)| **is == wanted);
        for (step, _) in of(true) {
            writeln!(out, "# Too large for this patch: {}", quoted("", &step.path))?;
        }
        of(false).try_for_each(|(step, _)| self.write_step(out, step, true))?;
        Ok(of(true).map(|(step, _)| path_label(as_path(&step.path))).collect())
    }

    /// The changes to `paths`, for a person to read. Control characters are left to the caller.
    pub fn diff_of(&self, from: u64, to: u64, paths: &[PathBuf]) -> Result<String> {
        self.history().require(from.max(to))?;
        let mut out = Vec::new();
        for path in paths.iter().map(|path| as_name(path)) {
            let step = FileStep {
                old: self.history().at(&path, from),
                new: self.history().at(&path, to),
                path,
            };
            if step.is_unkept() && step.old != step.new {
                writeln!(out, "{} changed, and is too large to show", label(&step.path))?;
            } else if step.old != step.new {
                self.write_step(&mut out, &step, false)?;
            }
        }
        Ok(String::from_utf8_lossy(&out).into_owned())
    }

    /// As [`diff_of`](Self::diff_of) for the `wanted` paths, in about `limit` bytes and a bounded
    /// time. A file that does not fit is named, and once the room is gone the others are counted.
    pub fn brief_diff(
        &self,
        (from, to): (u64, u64),
        wanted: impl Fn(&Path) -> bool,
        limit: usize,
    ) -> Result<String> {
        let mut changes = self.changes(from, to)?;
        changes.retain(|change| wanted(&change.path));
        let (mut out, mut unread) = (String::new(), MAX_COMPARED);
        for (index, Change { path, .. }) in changes.iter().enumerate() {
            if out.len() >= limit {
                return Ok(format!("{out}# More files changed: {}\n", changes.len() - index));
            }
            let name = as_name(path);
            let sides = [from, to].into_iter().filter_map(|at| self.history().at(&name, at));
            let mut part = None;
            if let Some(left) = unread.checked_sub(sides.map(|side| side.size).sum()) {
                (unread, part) = (left, Some(self.diff_of(from, to, std::slice::from_ref(path))?));
            }
            out += &part
                .filter(|part| out.len() + part.len() <= limit)
                .unwrap_or_else(|| format!("# Too large to show: {}\n", quoted("", &name)));
        }
        Ok(out)
    }

    fn write_step(&self, out: &mut dyn Write, step: &FileStep, binaries: bool) -> Result<()> {
        let FileStep { path, old, new } = step;
        let is_link = |entry: &FileVersion| entry.kind == VersionKind::Link;
        if old.zip(*new).is_some_and(|(old, new)| is_link(&old) != is_link(&new)) {
            self.write_step(out, &FileStep { new: None, ..step.clone() }, binaries)?;
            return self.write_step(out, &FileStep { old: None, ..step.clone() }, binaries);
        }
        let (a, b) = (quoted("a/", path), quoted("b/", path));
        // Git refuses a patch with a part in which it sees no change, so it must not see this one.
        let comment = if step.shows_in_git() { "" } else { "# " };
        writeln!(out, "{comment}diff --git {a} {b}")?;
        let mut same_mode = String::new();
        match modes(step) {
            (Some(old), Some(new)) if old == new => same_mode = format!(" {old:o}"),
            (Some(old), Some(new)) => writeln!(out, "old mode {old:o}\nnew mode {new:o}")?,
            (Some(old), None) => writeln!(out, "deleted file mode {old:o}")?,
            (None, new) => writeln!(out, "new file mode {:o}", new.unwrap_or_default())?,
        }
        if old.map(|entry| entry.hash) == new.map(|entry| entry.hash) {
            return Ok(());
        }
        let text = |side: Option<FileVersion>| {
            merge::text(
                self.contents(),
                side.map(|entry| FileVersion { kind: VersionKind::File, ..entry }),
            )
        };
        let texts =
            text(*old)?.map(|old| text(*new).map(|new| Some(old).zip(new))).transpose()?.flatten();
        // Git applies a binary patch only if it names both contents in full.
        let digits = if texts.is_some() { 7 } else { 64 };
        let [old_id, new_id] = [self.blob_id(path, *old)?, self.blob_id(path, *new)?];
        writeln!(out, "index {old_id:.digits$}..{new_id:.digits$}{same_mode}")?;
        match texts {
            None if binaries => {
                writeln!(out, "GIT binary patch")?;
                self.write_literal(out, path, *new)?;
                self.write_literal(out, path, *old)?;
            }
            None => writeln!(out, "Binary files {a} and {b} differ")?,
            Some((before, after)) if before == after => {}
            Some((before, after)) => {
                let tab = if path.contains(&b' ') { "\t" } else { "" };
                let [a, b] = [(old, a), (new, b)]
                    .map(|(entry, name)| entry.map_or("/dev/null".into(), |_| name + tab));
                writeln!(out, "--- {a}\n+++ {b}")?;
                write_hunks(out, &before, &after)?;
            }
        }
        Ok(())
    }

    /// The id that git gives the bytes as they are. No file has all zeros.
    pub(crate) fn blob_id(&self, path: &[u8], side: Option<FileVersion>) -> Result<String> {
        let format = self.history().origin.format;
        let Some(entry) = side else { return Ok("00".repeat(format.len())) };
        let mut id = format.object("blob", entry.size);
        self.contents().copy(path, &entry, &mut id)?;
        Ok(hex::encode(id.finish()))
    }

    fn write_literal(
        &self,
        out: &mut dyn Write,
        path: &[u8],
        side: Option<FileVersion>,
    ) -> Result<()> {
        writeln!(out, "literal {}", side.map_or(0, |entry| entry.size))?;
        let mut deflated = ZlibEncoder::new(Base85 { out, line: Vec::new() }, Compression::fast());
        side.iter().try_for_each(|entry| self.contents().copy(path, entry, &mut deflated))?;
        let mut encoder = deflated.finish()?;
        encoder.end_line()?;
        Ok(writeln!(encoder.out)?)
    }
}

/// The modes to write in the patch. They are git's usual ones, unless a file is made private: then
/// they are the real ones, which git reads as its usual ones.
fn modes(step: &FileStep) -> (Option<u32>, Option<u32>) {
    let is_private = match (step.old, step.new) {
        (Some(old), Some(new)) => new.tightened_since(&old) != 0 || !step.shows_in_git(),
        (None, Some(new)) => new.is_file() && new.permissions & 0o044 != 0o044,
        _ => false,
    };
    let mode = |entry: FileVersion| {
        if is_private { 0o100_000 | entry.permissions } else { entry.kind.git_mode() }
    };
    (step.old.map(mode), step.new.map(mode))
}

fn write_hunks(out: &mut dyn Write, old: &[u8], new: &[u8]) -> io::Result<()> {
    let [old, new] = [old, new].map(lines::split);
    let edits = lines::edits(&old, &new);
    for hunk in lines::hunks(&edits) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let (lead, trail) = (first.0.start.min(CONTEXT), (old.len() - last.0.end).min(CONTEXT));
        let span = |start: usize, end: usize| match end + trail + lead - start {
            0 => format!("{start},0"),
            1 => format!("{}", start - lead + 1),
            count => format!("{},{count}", start - lead + 1),
        };
        let spans = (span(first.0.start, last.0.end), span(first.1.start, last.1.end));
        writeln!(out, "@@ -{} +{} @@", spans.0, spans.1)?;
        let mut next = first.0.start - lead;
        for (removed, added) in hunk {
            write_lines(out, b' ', &old, next..removed.start)?;
            write_lines(out, b'-', &old, removed.clone())?;
            write_lines(out, b'+', &new, added.clone())?;
            next = removed.end;
        }
        write_lines(out, b' ', &old, next..next + trail)?;
    }
    Ok(())
}

fn write_lines(
    out: &mut dyn Write,
    mark: u8,
    lines: &[&[u8]],
    range: Range<usize>,
) -> io::Result<()> {
    for line in lines.get(range).unwrap_or_default() {
        out.write_all(&[mark])?;
        out.write_all(line)?;
        if !line.ends_with(b"\n") {
            out.write_all(b"\n\\ No newline at end of file\n")?;
        }
    }
    Ok(())
}

/// Git's base 85, each line led by a letter that gives its length.
struct Base85<'a> {
    out: &'a mut dyn Write,
    line: Vec<u8>,
}

impl Base85<'_> {
    const LINE: usize = 52;

    fn end_line(&mut self) -> io::Result<()> {
        const DIGITS: &[u8] =
            b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
        if self.line.is_empty() {
            return Ok(());
        }
        let mut text = Vec::with_capacity(2 * Self::LINE);
        text.extend(DIGITS.get(9 + self.line.len()));
        for group in self.line.chunks(4) {
            let word = group.iter().chain(&[0; 3]).take(4).fold(0, |w, b| w << 8 | usize::from(*b));
            text.extend((0..5).rev().filter_map(|at| DIGITS.get(word / 85_usize.pow(at) % 85)));
        }
        text.push(b'\n');
        self.line.clear();
        self.out.write_all(&text)
    }
}

impl Write for Base85<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(Self::LINE - self.line.len());
        self.line.extend(bytes.iter().take(count));
        if self.line.len() == Self::LINE {
            self.end_line()?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn quoted(side: &str, path: &[u8]) -> String {
    let escape = |byte: &u8| match byte {
        b'"' | b'\\' | b'\n' | b'\t' | b'\r' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = path.iter().map(escape).collect();
    if name.len() == path.len() { format!("{side}{name}") } else { format!("\"{side}{name}\"") }
}
