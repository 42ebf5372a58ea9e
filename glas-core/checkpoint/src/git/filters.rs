//! Files that git stores in another form, such as those of git-crypt and Git LFS.
//!
//! The checkout's filters run only on the host. A workspace gets a stand-in, `filter.sh`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::Path;

use glas_core::Result;

use super::survey::{Survey, read, text};
use super::{Git, items, packs};
use crate::contents::Contents;
use crate::entry::{Entry, Step};
use crate::source::listing::Listed;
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

/// Git LFS keeps a copy of what it is shown. With this, that is not in the checkout.
pub(super) fn keeping_in(git: Git, folder: &Path) -> Git {
    let mut setting = std::ffi::OsString::from("lfs.storage=");
    setting.push(folder);
    git.args(&["-c"]).paths([setting])
}

impl Survey {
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

    /// The driver of each of `paths` that has one, by the attributes that `git` reads.
    pub(super) fn drivers_of<'a>(
        &self,
        git: Git,
        paths: impl IntoIterator<Item = &'a Name>,
    ) -> Result<BTreeMap<Name, String>> {
        let (drivers, mut found) = (self.drivers(), BTreeMap::new());
        if drivers.is_empty() {
            return Ok(found);
        }
        let output = git.args(&["-z", "--stdin", "filter"]).list(paths, 0)?.run()?;
        let mut fields = items(&output);
        while let (Some(path), Some(_), Some(driver)) =
            (fields.next(), fields.next(), fields.next().map(text))
        {
            found.extend(drivers.contains(&*driver).then(|| (path.to_vec(), driver)));
        }
        Ok(found)
    }

    /// As [`drivers_of`](Self::drivers_of), by the checkout's attributes.
    pub(super) fn drivers_here<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a Name>,
    ) -> Result<BTreeMap<Name, String>> {
        self.drivers_of(Git::in_source(&self.top).args(&["check-attr"]), paths)
    }
}

/// Git is not asked unless some attribute names a filter: Git LFS sets itself up for every repo.
pub(super) fn drivers_of_listed(
    survey: &Survey,
    root: &Path,
    files: &[Listed],
) -> Result<BTreeMap<Name, String>> {
    let attributes = files.iter().filter(|file| split(&file.path).1 == b".gitattributes");
    let mut texts = attributes.map(|file| read(&root.join(as_path(&file.path))));
    let names_filter = |bytes: Vec<u8>| text(&bytes).contains("filter=");
    if !survey.prefix.is_empty()
        || survey.drivers().is_empty()
        || !(names_filter(survey.attributes()) || texts.any(names_filter))
    {
        return Ok(BTreeMap::new());
    }
    survey.drivers_here(files.iter().map(|file| &file.path))
}

/// The settings that put the stand-in in the place of each driver that has a known file.
pub(super) fn config(dir: &Path) -> String {
    let table = text(&read(&dir.join(packs::HISTORY).join(KNOWN).join("table")));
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

/// Tells the stand-in of these files, each with its version as the checkout has it. `earlier` is
/// the folder of a session that may have them already.
pub(crate) fn teach<'a>(
    (dir, earlier): (&Path, Option<&Path>),
    contents: &Contents,
    files: impl Iterator<Item = (&'a Filtered, Entry)>,
) -> Result<()> {
    let known = |dir: &Path| dir.join(packs::HISTORY).join(KNOWN);
    let table = text(&read(&known(dir).join("table")));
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
        let link =
            |earlier: &Path| std::fs::hard_link(known(earlier).join(&working), &file).is_ok();
        if !file.exists() && !earlier.is_some_and(link) {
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

impl SessionFiles {
    /// The agent's git can check out a stored form that the stand-in does not know, such as that
    /// of an old commit. The checkout gets it as its own git would write it.
    pub(crate) fn smudge(&self, root: &Path, steps: &mut [Step]) -> Result<()> {
        let script = format!(".git/{}", SCRIPT.0).into_bytes();
        if !self.history.tracks.contains_key(&script) || steps.is_empty() {
            return Ok(());
        }
        let Some(survey) = super::survey::run(root)? else { return Ok(()) };
        let drivers = survey.drivers_here(steps.iter().map(|step| &step.path))?;
        for step in steps.iter_mut().filter(|step| drivers.contains_key(&step.path)) {
            let Some(entry) = step.new.filter(Entry::is_file) else { continue };
            let id = self.blob_id(&step.path, step.new)?;
            if !self.in_history([&id])?.is_empty() {
                step.new = Some(self.working_form(
                    &survey,
                    &self.objects()?,
                    &step.path,
                    (entry.permissions, &id),
                )?);
            }
        }
        Ok(())
    }

    /// A blob as the checkout's git would write it at `path`.
    pub(super) fn working_form(
        &self,
        survey: &Survey,
        objects: &super::objects::Objects,
        path: &[u8],
        (mode, id): (u32, &str),
    ) -> Result<Entry> {
        let mut option = std::ffi::OsString::from("--path=");
        option.push(as_path(path));
        let git = objects
            .in_source(&survey.top)
            .args(&["cat-file", "--filters"])
            .paths([option])
            .args(&[id]);
        let file = git.spool(objects.folder()).map_err(|error| error.context(label(path)))?;
        Ok(self.contents.keep((mode, file.metadata()?.len()), file, |_| Ok(()))?)
    }
}
