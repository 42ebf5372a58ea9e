//! One scope's folder, and the notes in it.

use std::fs::{DirBuilder, DirEntry, File};
use std::io::{self, ErrorKind, Read as _, Write as _};
use std::os::unix::fs::DirBuilderExt as _;
use std::path::{Path, PathBuf};

use glas_core::digest::Digest;
use glas_core::memory::Scope;
use glas_core::{Code, Error, Result, text};

/// What one tool call can show, so that an agent can read back all that it stores.
pub(crate) const MAX_WRITTEN_BYTES: usize = glas_core::tool::MAX_OUTPUT_BYTES;
/// A person's editor is not bound by the limit on writing.
const MAX_READ_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 200;
const MAX_NOTES: usize = 100_000;

pub(crate) struct Folder {
    pub path: PathBuf,
}

pub(crate) struct Note {
    file_name: String,
    pub entry: DirEntry,
}

impl Folder {
    /// The words in the folder's name are for people. Only its digest tells owners apart.
    pub(crate) fn of(scope: &Scope) -> Self {
        let words: Vec<_> =
            scope.owner.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
        let (words, digest) = (words.join("-"), Digest::of(&scope.owner));
        let name = format!("{}-{}", text::tail(&words, 60), text::head(digest.hex(), 32));
        Self { path: scope.folder().join(format!("{}-{name}", scope.kind)) }
    }

    pub(crate) fn notes(&self) -> Result<Vec<Note>> {
        let listed = std::fs::read_dir(&self.path).and_then(|entries| {
            entries.filter_map(|entry| entry.map(Note::of).transpose()).collect()
        });
        match listed {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed.map_err(|error| failure("list", &self.path, error)),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Result<Option<String>> {
        let notes = self.notes()?;
        let Some(note) = find(&notes, name)? else { return Ok(None) };
        let mut bytes = Vec::new();
        note.read(&mut bytes)?;
        if bytes.len() > MAX_READ_BYTES {
            return Err(Error::new(Code::LIMIT_EXCEEDED, "the note is larger than 1 MiB")
                .hint(format!("split {} in an editor", text::path_label(&note.entry.path()))));
        }
        Ok(Some(text::without_bom(&String::from_utf8_lossy(&bytes)).replace("\r\n", "\n")))
    }

    pub(crate) fn put(&self, name: &str, content: &str) -> Result<()> {
        if content.len() > MAX_WRITTEN_BYTES {
            return Err(too_long());
        }
        let file_name = new_file_name(name)?;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.path);
        // The lock keeps two writers from each making a file for one name in its own letter case.
        let folder = made
            .and_then(|()| File::open(&self.path))
            .and_then(|folder| folder.lock().map(|()| folder))
            .map_err(|error| failure("open", &self.path, error))?;
        let notes = self.notes()?;
        let path = match find(&notes, name)? {
            Some(note) => note.entry.path(),
            None if notes.len() < MAX_NOTES => self.path.join(file_name),
            None => {
                let cause = format!("this memory already holds {MAX_NOTES} notes");
                return Err(Error::new(Code::LIMIT_EXCEEDED, cause).hint("delete some first"));
            }
        };
        let replace = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.path)?;
            draft.write_all(content.as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(&path)?;
            folder.sync_all()
        };
        replace().map_err(|error| failure("write", &path, error))
    }

    pub(crate) fn delete(&self, name: &str) -> Result<bool> {
        let Some(path) = find(&self.notes()?, name)?.map(|note| note.entry.path()) else {
            return Ok(false);
        };
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|error| failure("remove", &path, error)),
        }
    }
}

impl Note {
    /// Hidden files are drafts, ours or an editor's.
    fn of(entry: DirEntry) -> Option<Self> {
        let file_name = entry.file_name().into_string().ok()?;
        let is_note = !file_name.starts_with('.')
            && without_extension(&file_name).is_some()
            && entry.file_type().is_ok_and(|kind| kind.is_file());
        is_note.then_some(Self { file_name, entry })
    }

    pub(crate) fn name(&self) -> &str {
        bare(&self.file_name)
    }

    /// Fills `bytes`, up to one byte past the limit. A note that has just been deleted is empty.
    pub(crate) fn read(&self, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.clear();
        let path = self.entry.path();
        match File::open(&path).and_then(|f| f.take(MAX_READ_BYTES as u64 + 1).read_to_end(bytes)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failure("read", &path, error)),
            _ => Ok(()),
        }
    }
}

pub(crate) fn too_long() -> Error {
    Error::new(Code::BAD_REQUEST, format!("a note holds at most {} KiB", MAX_WRITTEN_BYTES / 1024))
        .hint("split it into several notes")
}

/// A name is compared with what the folder holds, and never made into a path to look at.
fn find<'a>(notes: &'a [Note], name: &str) -> Result<Option<&'a Note>> {
    let wanted: Vec<_> = bare(name).chars().flat_map(char::to_lowercase).collect();
    let mut found = notes
        .iter()
        .filter(|note| note.name().chars().flat_map(char::to_lowercase).eq(wanted.iter().copied()));
    match (found.next(), found.next()) {
        (Some(one), Some(other)) => {
            let [one, other] = [one, other].map(|note| text::path_label(&note.entry.path()));
            Err(Error::new(Code::CONFLICT, format!("{one} and {other} are both that note"))
                .hint("rename or remove one of the files"))
        }
        (note, _) => Ok(note),
    }
}

fn new_file_name(name: &str) -> Result<String> {
    let name = bare(name);
    let fault = if name.is_empty() {
        "is empty".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("is longer than {MAX_NAME_BYTES} bytes")
    } else if name.starts_with('.') || name.contains('/') || name.contains(char::is_control) {
        "starts with a dot, or holds a slash or a control character".to_owned()
    } else {
        return Ok(format!("{name}.md"));
    };
    Err(Error::new(Code::BAD_REQUEST, format!("the note's name {fault}"))
        .hint("use a few words, such as `release-steps`"))
}

/// A note's name, whether it or its file's was given.
fn bare(name: &str) -> &str {
    let mut name = name.trim();
    while let Some(stem) = without_extension(name) {
        name = stem.trim_end();
    }
    name
}

fn without_extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    extension.eq_ignore_ascii_case("md").then_some(stem)
}

fn failure(act: &str, path: &Path, error: io::Error) -> Error {
    Error::from(error).context(format_args!("cannot {act} {}", text::path_label(path)))
}
