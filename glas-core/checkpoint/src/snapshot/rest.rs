//! What a session's folder holds beside its checkpoints: git's objects, an agent's state, empty folders.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read as _, Write as _};

use glas_core::digest::Digest;
use glas_core::{Code, Error, Result};
use rustix::fs::{self, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::POINTER_FILE;
use super::blob_store::{BlobSender, BlobStore, PIECE, receive};
use crate::cache::working::{REBUILDING, REST};
use crate::entry::{Meta, now};
use crate::folder::{OpenFolder, Unlock};
use crate::git::packs::HISTORY;
use crate::scan::{MAX_CHECKPOINT, MAX_DEPTH};
use crate::tree::{FileTree, PARTIAL, create_file};
use crate::{Name, SessionFiles, contents, failed, in_git, join, log, split};

/// The stamp and pieces of each file that has been sent, so that it is read once.
pub(crate) type SentFiles = HashMap<Name, (u64, Vec<Digest>)>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RestItem {
    Folder,
    Link(Name),
    File { permissions: u32, size: u64, pieces: Vec<Digest> },
}

struct RestWalk<'a, 'b> {
    files: &'a SessionFiles,
    sender: &'a mut BlobSender<'b>,
    staying: Vec<&'a str>,
    known: SentFiles,
    listed: Vec<(Name, RestItem)>,
    budget: u64,
}

impl SessionFiles {
    pub(super) fn send_rest(
        &mut self,
        sender: &mut BlobSender<'_>,
        staying: &[&str],
    ) -> Result<Vec<(Name, RestItem)>> {
        // It is taken out, so that after a failure no file counts as sent.
        let known = self.replace_sent_files(SentFiles::new());
        let mut staying =
            [staying, &[contents::OWN, contents::SHARED, log::NAME, POINTER_FILE, REBUILDING]]
                .concat();
        // A checkout's history can be large, and can be packed again wherever the checkout is.
        let packs = format!("{HISTORY}/pack");
        staying.extend(self.has_checkout().then_some(&*packs));
        let mut walk = RestWalk {
            files: self,
            sender,
            staying,
            known,
            listed: Vec::new(),
            budget: MAX_CHECKPOINT,
        };
        walk.folder(&OpenFolder::root(self.dir(), Unlock::Reading)?, b"", 0)?;
        let RestWalk { known, listed, sender, .. } = walk;
        sender.flush()?;
        self.replace_sent_files(known);
        Ok(listed)
    }
}

impl RestWalk<'_, '_> {
    fn folder(&mut self, folder: &OpenFolder, at: &[u8], depth: usize) -> Result<()> {
        let mut names = folder.list().map_err(failed("list", at))?;
        names.sort();
        let before = self.listed.len();
        let mut has_tracked = false;
        for (name, is_folder) in names {
            // Untracked files that were set aside while the working folder is gone are listed as if
            // they were in it.
            let path = if at.is_empty() && name == REST.as_bytes() {
                b"files".to_vec()
            } else {
                join(at, &name)
            };
            let inner = path.strip_prefix(b"files/");
            let tracks = &self.files.history().tracks;
            if inner.and_then(|path| tracks.get(path)?.now()).is_some() {
                has_tracked = true;
                continue;
            }
            let stays = match inner {
                Some(inner) if is_folder => self.files.is_out_of_view(inner, true),
                Some(inner) => !in_git(inner) || inner.ends_with(b".lock"),
                None => self.staying.iter().any(|staying| staying.as_bytes() == path),
            };
            if stays || depth > MAX_DEPTH {
            } else if !is_folder {
                self.file(folder, &name, path)?;
            } else if let Some(inner) = folder.folder(&name).map_err(failed("open", &path))? {
                self.folder(&inner, &path, depth + 1)?;
            }
        }
        if !has_tracked && self.listed.len() == before {
            self.listed.push((at.to_vec(), RestItem::Folder));
        }
        Ok(())
    }

    fn file(&mut self, folder: &OpenFolder, name: &[u8], path: Name) -> Result<()> {
        let Some((file, stat)) = folder.file(name).map_err(failed("read", &path))? else {
            let target = folder.link(name).map_err(failed("read", &path))?;
            self.listed.extend(target.map(|target| (path, RestItem::Link(target))));
            return Ok(());
        };
        let meta = Meta::from(&stat);
        let size = meta.size;
        self.budget = self.budget.checked_sub(size).ok_or_else(too_large)?;
        let pieces = match self.known.get(&path) {
            Some((known, pieces)) if *known == meta.stamp() => pieces.clone(),
            _ => {
                let settled = meta.settled_stamp(now());
                let (mut file, mut pieces, mut piece) = (file.take(size), Vec::new(), Vec::new());
                while (&mut file).take(PIECE as u64).read_to_end(&mut piece)? > 0 {
                    pieces.extend(self.sender.pieces(&std::mem::take(&mut piece))?);
                }
                self.known.insert(path.clone(), (settled, pieces.clone()));
                pieces
            }
        };
        self.listed
            .push((path, RestItem::File { permissions: stat.st_mode & 0o777, size, pieces }));
        Ok(())
    }
}

pub(super) fn unpack(
    blob_store: &dyn BlobStore,
    tree: &FileTree,
    listed: &[(Name, RestItem)],
) -> Result<()> {
    let mut wanted = Vec::new();
    for (path, item) in listed {
        match item {
            RestItem::Folder => tree.make_folder(path).map(drop).map_err(failed("write", path)),
            RestItem::Link(target) => tree.replace(path, |folder| {
                Ok(fs::symlinkat(&**target, &folder.fd, PARTIAL).map_err(std::io::Error::from)?)
            }),
            RestItem::File { permissions, size, pieces } => {
                wanted.extend(pieces.iter().map(|piece| (piece.clone(), *size, path)));
                tree.replace(path, |folder| {
                    Ok(create_file(folder, PARTIAL, permissions | 0o600).map(drop)?)
                })
            }
        }?;
    }
    receive(blob_store, wanted, |path, bytes| {
        let (parent, name) = split(path);
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let append = || {
            let file = fs::openat(&tree.make_folder(parent)?.fd, name, flags, Mode::empty())?;
            File::from(file).write_all(bytes)
        };
        append().map_err(failed("write", path))
    })
}

fn too_large() -> Error {
    let cause =
        "the session's git objects and agent state exceed 4 GiB, the most that the store takes";
    Error::new(Code::LIMIT_EXCEEDED, cause).hint("keep large files out of git")
}
