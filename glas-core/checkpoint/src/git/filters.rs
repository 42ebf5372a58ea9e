//! Files that git stores in another form, such as those of git-crypt and Git LFS.
//!
//! The checkout's filters run only on the host. A workspace gets a stand-in, `filter.sh`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use glas_core::Result;

use super::objects::Objects;
use super::repo_state::{RepoState, read, text};
use super::{Git, packs};
use crate::contents::ContentStore;
use crate::entry::{FileStep, FileVersion};
use crate::source::listing::SourceFile;
use crate::{Name, SessionFiles, as_path, label, split};

pub(super) const SCRIPT: (&str, &str) = ("glas-filter", include_str!("filter.sh"));
/// In the history's folder, which the sandbox can read.
const KNOWN: &str = "info/filtered";

/// A listed file whose stored form is known.
pub(crate) struct Filtered {
    pub(super) driver: String,
    pub(crate) file: usize,
    pub(super) stored: String,
}

/// Makes Git LFS keep its copies of the files that it filters in `folder`, and not in the checkout.
pub(super) fn keeping_in(git: Git, folder: &Path) -> Git {
    let mut setting = std::ffi::OsString::from("lfs.storage=");
    setting.push(folder);
    git.args(&["-c"]).paths([setting])
}

impl RepoState {
    /// The filters that have a program.
    pub(super) fn drivers(&self) -> BTreeSet<&str> {
        fn driver((name, program): &(String, String)) -> Option<&str> {
            let (driver, key) = name.strip_prefix("filter.")?.rsplit_once('.')?;
            (["clean", "smudge", "process"].contains(&key) && !program.is_empty()).then_some(driver)
        }
        self.settings.iter().filter_map(driver).collect()
    }

    /// The attributes that are in no file of the checkout.
    pub(super) fn attributes(&self) -> Vec<u8> {
        let global = self.global_file("core.attributesfile", "attributes");
        [global, read(&self.common.join("info/attributes"))].join(&b'\n')
    }

    /// Runs the checkout's filter on `entry`, and gives the id of the result. A `preview` writes
    /// nothing in the checkout.
    pub(super) fn clean(
        &self,
        objects: &Objects,
        (contents, entry): (&ContentStore, &FileVersion),
        path: &[u8],
        preview: bool,
    ) -> Result<String> {
        let mut input = tempfile::tempfile_in(objects.folder())?;
        contents.copy(path, entry, &mut input)?;
        let mut git = objects.in_source(&self.top);
        if preview {
            git = keeping_in(git, objects.folder());
        }
        // Unless it is required, git stores the plain text when a filter fails.
        for driver in self.drivers() {
            git = git.args(&["-c", &format!("filter.{driver}.required=true")]);
        }
        let git = git.args(&["hash-object", "-w", "--stdin", "--path"]).paths([as_path(path)]);
        git.input_file(input)?.text().map_err(|error| {
            error.context(format_args!("the checkout's filter cannot store {}", label(path)))
        })
    }

    /// The driver of each of `paths` that has one, and has it set up.
    pub(super) fn drivers_here<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a Name>,
    ) -> Result<BTreeMap<Name, String>> {
        let drivers = self.drivers();
        let paths = paths.into_iter().take_while(|_| !drivers.is_empty());
        let mut found = named(Git::in_source(&self.top).args(&["check-attr"]), paths)?;
        found.retain(|_, driver| drivers.contains(&**driver));
        Ok(found)
    }
}

/// The driver that the attributes name for each of `paths`. `git` is a `check-attr`.
pub(super) fn named<'a>(
    git: Git,
    paths: impl IntoIterator<Item = &'a Name>,
) -> Result<BTreeMap<Name, String>> {
    let (mut paths, mut found) = (paths.into_iter().peekable(), BTreeMap::new());
    if paths.peek().is_none() {
        return Ok(found);
    }
    let output = git.args(&["-z", "--stdin", "filter"]).list(paths, 0)?.run()?;
    let mut fields = output.split(|byte| *byte == 0);
    while let (Some(path), Some(_), Some(driver)) =
        (fields.next(), fields.next(), fields.next().map(text))
    {
        let is_named = !["", "unspecified", "unset", "set"].contains(&&*driver);
        found.extend(is_named.then(|| (path.to_vec(), driver)));
    }
    Ok(found)
}

/// Git is not asked unless some attribute names a filter: Git LFS sets itself up for every repo.
pub(super) fn drivers_of_listed(
    repo_state: &RepoState,
    root: &Path,
    files: &[SourceFile],
) -> Result<BTreeMap<Name, String>> {
    // Git follows no link here, and one could lead to a file without end.
    let plain = files.iter().filter(|file| file.meta.kind().is_file());
    let attributes = plain.filter(|file| split(&file.path).1 == b".gitattributes");
    let mut texts = attributes.map(|file| read(&root.join(as_path(&file.path))));
    let names_filter = |bytes: Vec<u8>| text(&bytes).contains("filter=");
    if !repo_state.prefix.is_empty()
        || repo_state.drivers().is_empty()
        || !(names_filter(repo_state.attributes()) || texts.any(names_filter))
    {
        return Ok(BTreeMap::new());
    }
    repo_state.drivers_here(files.iter().map(|file| &file.path))
}

fn known(dir: &Path) -> PathBuf {
    dir.join(packs::HISTORY).join(KNOWN)
}

/// A line for each file that the stand-in knows: its driver, its hash, and the id of its stored form.
fn read_table(dir: &Path) -> String {
    text(&read(&known(dir).join("table")))
}

/// The settings that put the stand-in in the place of each driver that has a known file.
pub(super) fn config(dir: &Path) -> String {
    let table = read_table(dir);
    let mut config = String::new();
    for word in table.lines().filter_map(|line| line.split(' ').next()).collect::<BTreeSet<_>>() {
        let driver = super::seed::escaped(&text(&hex::decode(word).unwrap_or_default()));
        let _ = writeln!(config, "[filter \"{driver}\"]");
        for key in ["clean", "smudge"] {
            let script = format!("\\\"$(git rev-parse --git-common-dir)/{}\\\"", SCRIPT.0);
            let _ = writeln!(config, "\t{key} = sh {script} {key} {word}");
        }
    }
    config
}

/// Adds these files, each with its version in the checkout, to the table that the stand-in filter
/// reads. `earlier` is the folder of a session that may have them already.
pub(crate) fn add_to_table<'a>(
    (dir, earlier): (&Path, Option<&Path>),
    contents: &ContentStore,
    files: impl Iterator<Item = (&'a Filtered, FileVersion)>,
) -> Result<()> {
    let table = read_table(dir);
    let (mut lines, mut new): (BTreeSet<_>, _) =
        (table.lines().map(str::to_owned).collect(), String::new());
    for (Filtered { driver, stored, .. }, entry) in files {
        let working = hex::encode(entry.hash);
        let line = format!("{} {working} {stored}", hex::encode(driver));
        if !lines.insert(line.clone()) {
            continue;
        }
        fs_err::create_dir_all(known(dir))?;
        let file = known(dir).join(&working);
        let share =
            |earlier: &Path| std::fs::hard_link(known(earlier).join(&working), &file).is_ok();
        if !file.exists() && !earlier.is_some_and(share) {
            let mut copy = tempfile::NamedTempFile::new_in(known(dir))?;
            contents.copy(b"a filtered file", &entry, &mut copy)?;
            copy.persist(&file).map_err(|failure| failure.error)?;
        }
        let _ = writeln!(new, "{line}");
    }
    if !new.is_empty() {
        let mut options = fs_err::OpenOptions::new();
        options
            .create(true)
            .append(true)
            .open(known(dir).join("table"))?
            .write_all(new.as_bytes())?;
    }
    Ok(())
}

/// Takes the files whose stored form is `withheld` out of the table, with their plain text.
pub(crate) fn forget(dir: &Path, withheld: &BTreeSet<String>) -> Result<()> {
    let table = if withheld.is_empty() { String::new() } else { read_table(dir) };
    let is_withheld = |line: &&str| line.rsplit(' ').next().is_some_and(|id| withheld.contains(id));
    let (gone, kept): (Vec<_>, Vec<_>) = table.lines().partition(is_withheld);
    if gone.is_empty() {
        return Ok(());
    }
    let kept: String = kept.into_iter().flat_map(|line| [line, "\n"]).collect();
    for working in gone.iter().filter_map(|line| line.split(' ').nth(1)) {
        let file = known(dir).join(working);
        if !kept.contains(working) && file.exists() {
            fs_err::remove_file(file)?;
        }
    }
    Ok(fs_err::write(known(dir).join("table"), kept)?)
}

impl SessionFiles {
    /// The agent's git can check out a stored form that the stand-in does not know, such as that
    /// of an old commit. The checkout gets it as its own git would write it.
    pub(crate) fn smudge(&self, root: &Path, steps: &mut [FileStep]) -> Result<()> {
        let script = format!(".git/{}", SCRIPT.0).into_bytes();
        if !self.history().tracks.contains_key(&script) || steps.is_empty() {
            return Ok(());
        }
        let Some(repo_state) = super::repo_state::run(root)? else { return Ok(()) };
        let drivers = repo_state.drivers_here(steps.iter().map(|step| &step.path))?;
        for step in steps.iter_mut().filter(|step| drivers.contains_key(&step.path)) {
            let Some(entry) = step.new.filter(FileVersion::is_file) else { continue };
            let id = self.blob_id(&step.path, step.new)?;
            if !self.in_history([&id])?.is_empty() {
                let objects = self.objects()?;
                step.new =
                    self.unstored((&repo_state, &objects), &step.path, &entry, &id)?.or(step.new);
            }
        }
        Ok(())
    }

    /// The working form of `entry`, which is the blob `id`, if that is a stored form from the checkout.
    /// History alone does not tell: a file may have been committed before it was filtered.
    pub(super) fn unstored(
        &self,
        (repo_state, objects): (&RepoState, &Objects),
        path: &[u8],
        entry: &FileVersion,
        id: &String,
    ) -> Result<Option<FileVersion>> {
        if self.in_history([id])?.is_empty() {
            return Ok(None);
        }
        let working = self.working_form(repo_state, objects, path, (entry.permissions, id))?;
        let table = read_table(self.dir());
        // Some filters store the same text in another way each time.
        let is_stored = working.hash != entry.hash
            && (table.contains(&format!(" {} {id}\n", hex::encode(working.hash)))
                || repo_state.clean(objects, (self.contents(), &working), path, true)? == *id);
        Ok(is_stored.then_some(working))
    }

    /// A blob as the checkout's git would write it at `path`.
    pub(super) fn working_form(
        &self,
        repo_state: &RepoState,
        objects: &Objects,
        path: &[u8],
        (mode, id): (u32, &str),
    ) -> Result<FileVersion> {
        let mut option = std::ffi::OsString::from("--path=");
        option.push(as_path(path));
        let git = objects
            .in_source(&repo_state.top)
            .args(&["cat-file", "--filters"])
            .paths([option])
            .args(&[id]);
        let file = git.spool(objects.folder()).map_err(|error| error.context(label(path)))?;
        Ok(self.contents().keep((mode, file.metadata()?.len()), file, |_| Ok(()))?)
    }
}
