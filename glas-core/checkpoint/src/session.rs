//! Makes and opens a session's files.

mod checkpoint;
pub(crate) mod untracked;
pub(crate) mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use glas_core::text::path_label;
use glas_core::{Code, Error, Result};
use rustix::fs::AtFlags;

pub use self::checkpoint::ScanMode;
use self::checkpoint::WatchState;
use self::view::WorkspaceView;
use crate::cache::{Cache, Earlier};
use crate::contents::ContentStore;
use crate::folder::{OpenFolder, Unlock, present};
use crate::history::note::{Branched, LogNote};
use crate::history::record::{LogRecord, ScanResult};
use crate::history::{FileHistory, TrackedFile};
use crate::log::{self, CheckpointLog};
use crate::rules::IgnoreFileCache;
use crate::scan::MAX_DEPTH;
use crate::snapshot::SentFiles;
use crate::{Change, FilesLayout, Guarded, Name, Source, as_name, as_path, copy, in_git, parents};

/// A workspace and its checkpoints, of which 0 is the copy. Only the session's owner may change it.
///
/// Other modules add the operations, such as apply and sync. They can read the history, and they
/// change it through `record`, which writes the log first. The state of scanning belongs to this
/// module and its children.
pub struct SessionFiles {
    dir: PathBuf,
    history: FileHistory,
    contents: ContentStore,
    log: CheckpointLog,
    /// Whether records are only added to the history, and not written to the log.
    is_reader: bool,
    sent_files: SentFiles,
    guarded: Option<Arc<dyn Guarded>>,
    ignore_files: IgnoreFileCache,
    watch_state: Option<WatchState>,
    /// How many walks there have been. Each marks the files that it finds with its number.
    walks: u64,
    /// What was out of view at the last scan, if there has been one.
    skipped: Option<BTreeSet<Name>>,
    /// The ignored paths that git's index has gained.
    added: BTreeSet<Name>,
    /// The ignored paths that stay in a sandbox on another machine, and whether each is a folder.
    remote: BTreeMap<Name, bool>,
}

impl SessionFiles {
    /// Copies the source into `dir`, with what `cache` gave it. Nothing else may write there until this returns.
    pub fn create(
        dir: &Path,
        source: Source,
        cache: Option<(&Cache, Earlier)>,
        guarded: Arc<dyn Guarded>,
    ) -> Result<Self> {
        source.layout(dir)?;
        let dir = std::path::absolute(dir)?;
        let log = CheckpointLog::open(&dir, |_| None).map_err(|_| {
            Error::new(Code::CONFLICT, format!("{} already holds a session", dir.display()))
        })?;
        let (cache, earlier) = cache.unzip();
        let (origin, baseline, upstream) = copy::run(&dir, source, earlier.unwrap_or_default())?;
        let mut files = Self::new(dir, FileHistory::default(), log, false)?;
        files.guarded = Some(guarded);
        files.record(LogRecord::Files(0, baseline))?;
        files.name_git_paths()?;
        files.record(LogNote::Surveyed(upstream).into())?;
        files.record(LogNote::Created(Box::new(origin)).into())?;
        files.watch_fresh_copy()?;
        cache.inspect(|cache| cache.remember(&files.dir));
        Ok(files)
    }

    /// Opens what [`create`](Self::create) made. Until [`guard`](Self::guard), no new ignored path is tracked.
    pub fn open(dir: &Path) -> Result<Self> {
        Self::load(dir, false)?.with_first_format()
    }

    /// As [`open`](Self::open), for a review by someone who need not own the session.
    pub fn read(dir: &Path) -> Result<Self> {
        Self::load(dir, true)?.with_first_format()
    }

    pub(crate) fn load(dir: &Path, is_reader: bool) -> Result<Self> {
        let dir = std::path::absolute(dir)?;
        let missing = || {
            Error::new(Code::NOT_FOUND, format!("{} holds no complete workspace", dir.display()))
                .hint("it was removed, or cut short; start a new session, and `glas-harness diff RUN --sealed` still prints each run's patch")
        };
        if !dir.join(log::NAME).try_exists()? {
            return Err(missing());
        }
        let mut history = FileHistory::default();
        let log = CheckpointLog::open(&dir, |record| history.replay(LogRecord::read(record)?))?;
        if history.is_complete { Self::new(dir, history, log, is_reader) } else { Err(missing()) }
    }

    fn new(
        dir: PathBuf,
        history: FileHistory,
        log: CheckpointLog,
        is_reader: bool,
    ) -> Result<Self> {
        Ok(Self {
            contents: if is_reader {
                ContentStore::scratch(&dir)
            } else {
                ContentStore::own(&dir)?
            },
            dir,
            history,
            log,
            is_reader,
            sent_files: SentFiles::new(),
            guarded: None,
            ignore_files: IgnoreFileCache::default(),
            watch_state: None,
            walks: 0,
            skipped: None,
            added: BTreeSet::new(),
            remote: BTreeMap::new(),
        })
    }

    /// Format 1 delivered every tracked file, and named its last branch in a file of its own.
    fn with_first_format(mut self) -> Result<Self> {
        if self.history.first_format_until == 0 {
            return Ok(self);
        }
        let branched =
            std::fs::read_to_string(self.dir.join("branched")).ok().and_then(|at| at.parse().ok());
        if let Some(at) = branched.filter(|at| *at <= self.latest()) {
            self.history.branches.push(Branched {
                commit: None,
                tip: self.head(at)?,
                files: Some(at),
                without: Vec::new(),
            });
        }
        let until = self.history.first_format_until;
        let was_delivered =
            |path: &&Name| !in_git(path) && self.history.origin.ignores(path, false);
        let ignored: Vec<_> =
            self.history.touched(0, until)?.into_iter().filter(was_delivered).cloned().collect();
        self.history.kept.extend(ignored.into_iter().map(|path| (path, 0)));
        Ok(self)
    }

    /// What to tell the user, once, after a torn record has been set aside.
    pub fn take_warning(&mut self) -> Option<String> {
        let aside = self.log.set_aside.take()?;
        Some(format!("a checkpoint that a crash cut short was moved to {}", aside.display()))
    }

    /// Where the files are.
    pub fn layout(&self) -> FilesLayout {
        let (origin, tracks) = (&self.history.origin, &self.history.tracks);
        let held = origin.left_behind.iter().flat_map(|top| {
            tracks.get_key_value(top).into_iter().chain(crate::history::below(tracks, top))
        });
        let held = held.filter(|(_, track)| track.now().is_some());
        let tracked = held.map(|(path, _)| crate::as_path(path).to_owned()).collect();
        FilesLayout { tracked, ..origin.layout(&self.dir) }
    }

    /// The newest checkpoint.
    pub fn latest(&self) -> u64 {
        self.history.latest()
    }

    /// Adds empty checkpoints until `checkpoint` exists, and says whether any was missing. A power cut
    /// can lose the end of the log, and a number that has been recorded elsewhere must not be reused.
    pub fn pad_to(&mut self, checkpoint: u64) -> Result<bool> {
        let missing = self.latest() + 1..=checkpoint;
        for number in missing.clone() {
            self.record(LogRecord::Files(number, Vec::new()))?;
        }
        Ok(!missing.is_empty())
    }

    /// `checked`, or the last of the checkpoints right after it that are not the agent's doing.
    /// Those need no check by policy.
    pub fn past_rewrites(&self, checked: u64) -> u64 {
        self.history.past_rewrites(checked)
    }

    /// The checkout's HEAD when the workspace last followed it, and whether it had uncommitted changes.
    pub fn source_state(&self) -> Result<(Option<String>, Option<bool>)> {
        self.upstream(self.latest()).map(|(upstream, _)| (upstream.commit, upstream.dirty))
    }

    /// Whether a sandbox on another machine may keep `path`, with all below it, to itself.
    pub fn leaves_remote(&mut self, path: &Path, is_folder: bool) -> bool {
        let name = as_name(path);
        let stays = self.is_out_of_view(&name, is_folder);
        if stays && !parents(&name).any(|folder| self.remote.contains_key(folder)) {
            self.remote.insert(name, is_folder);
        } else if !stays {
            self.remote.remove(&name);
        }
        stays
    }

    /// Whether checkpoints have no use for a path outside `.git`, nor for anything below it.
    pub(crate) fn is_out_of_view(&self, path: &[u8], is_folder: bool) -> bool {
        let view = self.view();
        !as_path(path).starts_with(".git")
            && self.history.origin.ignores(path, is_folder)
            && self.ignored(path, is_folder, self.latest()).is_some()
            && !(view.wants(path) || view.names(path) || is_folder && view.reaches_into(path))
    }

    /// The net changes, with guarded paths that are ignored or under `.git`.
    pub fn changes(&self, from: u64, to: u64) -> Result<Vec<Change>> {
        Ok(self.history.reported(&self.history.steps(from, to)?))
    }

    /// Whether git's HEAD names another commit at `to` than at `from`.
    pub fn head_moved(&self, from: u64, to: u64) -> Result<bool> {
        Ok(self.head(from)? != self.head(to)?)
    }

    /// Removes the lock files of a git that was killed. Where a git may still be running, only
    /// those go that are `older_than` that.
    pub fn remove_git_locks(&self, older_than: Option<Duration>) -> Result<()> {
        let age = older_than.map(|age| i64::try_from(age.as_nanos()).unwrap_or(i64::MAX));
        let until = age.map_or(i64::MAX, |age| crate::entry::now().saturating_sub(age));
        let git = OpenFolder::root(&self.files(), Unlock::Writing)?.folder(b".git")?;
        Ok(git.map_or(Ok(()), |git| remove_locks(&git, until, 0))?)
    }

    /// Deletes `dir`, whatever its depth and permissions. It need not exist.
    pub fn remove(dir: &Path) -> Result<()> {
        let dir = std::path::absolute(dir)?;
        if let (Some(parent), Some(name), true) = (dir.parent(), dir.file_name(), dir.exists()) {
            let parent = OpenFolder::root(&fs_err::canonicalize(parent)?, Unlock::Writing)?;
            let removed = parent.remove_all(&as_name(name.as_ref()));
            removed.map_err(crate::failed("remove", &as_name(&dir)))?;
        }
        Ok(())
    }

    /// The bytes that `dir` takes on disk, as far as it can be read.
    pub fn disk_usage(dir: &Path) -> u64 {
        OpenFolder::root(dir, Unlock::Nothing).map_or(0, |folder| folder.usage(MAX_DEPTH))
    }

    /// The session's folder.
    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn history(&self) -> &FileHistory {
        &self.history
    }

    pub(crate) fn contents(&self) -> &ContentStore {
        &self.contents
    }

    pub(crate) fn view(&self) -> WorkspaceView<'_> {
        WorkspaceView(self)
    }

    pub(crate) fn ignore_files(&self) -> &IgnoreFileCache {
        &self.ignore_files
    }

    pub(crate) fn remote_paths(&self) -> &BTreeMap<Name, bool> {
        &self.remote
    }

    pub(crate) fn replace_sent_files(&mut self, sent: SentFiles) -> SentFiles {
        std::mem::replace(&mut self.sent_files, sent)
    }

    /// Takes the ignored paths that `source` has now for those that were not copied. This is not
    /// logged, since every sync lists them again.
    pub(crate) fn refresh_left_behind(&mut self, source: &Source) {
        self.history.origin.left_behind.clone_from(&source.origin.left_behind);
    }

    pub(crate) fn sync_log(&self) -> Result<()> {
        self.log.sync()
    }

    /// The log's whole records from byte `from` on.
    pub(crate) fn log_since(&self, from: u64) -> Result<Vec<u8>> {
        self.log.since(from)
    }

    /// The working folder.
    pub(crate) fn files(&self) -> PathBuf {
        self.dir.join("files")
    }

    /// Appends `record` to the log, and adds it to the history.
    pub(crate) fn record(&mut self, record: LogRecord) -> Result<()> {
        if !self.is_reader {
            self.log.append(&record.bytes()?)?;
        }
        self.history.replay(record).ok_or_else(|| log::damaged("a new record"))
    }

    pub(crate) fn is_reader(&self) -> bool {
        self.is_reader
    }

    /// Records which tracked paths under `.git` the rules name.
    pub(crate) fn name_git_paths(&mut self) -> Result<()> {
        let Some(rules) = &self.guarded else { return Ok(()) };
        let newly_named = |(path, track): (&Vec<u8>, &TrackedFile)| {
            let named = !track.named && in_git(path) && rules.matches(&path_label(as_path(path)));
            named.then(|| ScanResult {
                named,
                modified: track.modified,
                ..ScanResult::of(path, track.now())
            })
        };
        let named: Vec<_> = self.history.tracks.iter().filter_map(newly_named).collect();
        if named.is_empty() { Ok(()) } else { self.record(LogRecord::Files(self.latest(), named)) }
    }
}

fn remove_locks(folder: &OpenFolder, until: i64, depth: usize) -> io::Result<()> {
    for (name, is_folder) in folder.list()? {
        if !is_folder && name.ends_with(b".lock") {
            if folder.meta(&name)?.is_some_and(|lock| lock.modified <= until) {
                present(rustix::fs::unlinkat(&folder.fd, &*name, AtFlags::empty()))?;
            }
        } else if is_folder && depth < MAX_DEPTH && (depth > 0 || name != b"objects") {
            folder.folder(&name)?.map_or(Ok(()), |inner| remove_locks(&inner, until, depth + 1))?;
        }
    }
    Ok(())
}
