//! Which files a search looks at.

use std::path::Path;

use glas_core::Result;
use glas_core::common::Grep;
use glas_workspace::path_from;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::types::{Types, TypesBuilder};

use super::within;
use crate::failure;

const MAX_GLOB_BYTES: usize = 256;

pub(crate) struct FileFilter<'a> {
    /// The glob as it was written, and compiled without a leading `!`.
    glob: Option<(&'a str, GlobSet)>,
    file_type: Option<Types>,
    workdir: &'a Path,
    /// The folder that is searched. A glob may start here or in `workdir`.
    base: &'a Path,
}

impl<'a> FileFilter<'a> {
    pub(crate) fn new(call: &'a Grep, workdir: &'a Path, base: &'a Path) -> Result<Self> {
        let glob =
            call.glob.as_deref().filter(|glob| !glob.is_empty()).map(compiled).transpose()?;
        let file_type = call.file_type.as_deref().filter(|name| !name.is_empty());
        Ok(Self { glob, file_type: file_type.map(known_type).transpose()?, workdir, base })
    }

    /// For a search by name.
    pub(crate) fn by_name(glob: &'a str, workdir: &'a Path, base: &'a Path) -> Result<Self> {
        Ok(Self { glob: Some(compiled(glob)?), file_type: None, workdir, base })
    }

    pub(crate) fn wants(&self, path: &Path) -> bool {
        let fits_glob = match &self.glob {
            // Leaving a folder out leaves out all that is in it.
            Some((text, glob)) if text.starts_with('!') => {
                let mut below_base = path.ancestors().take_while(|above| *above != self.base);
                !below_base.any(|path| self.matches(glob, path))
            }
            Some((_, glob)) => self.matches(glob, path),
            None => true,
        };
        fits_glob
            && self.file_type.as_ref().is_none_or(|kind| kind.matched(path, false).is_whitelist())
    }

    /// Some agents let their models write a list of globs, such as `*.rs,*.md`. Read as one glob it
    /// matches nothing, which would pass for a search that found nothing.
    pub(crate) fn check_is_one_glob<'p>(
        &self,
        paths: impl Iterator<Item = &'p Path>,
    ) -> Result<()> {
        let Some((text, glob)) = &self.glob else { return Ok(()) };
        let may_be_list =
            text.contains(char::is_whitespace) || (text.contains(',') && !text.contains('{'));
        if !may_be_list || paths.flat_map(Path::ancestors).any(|path| self.matches(glob, path)) {
            return Ok(());
        }
        Err(failure("`glob` matches no file, and looks like a list of globs")
            .hint("give one glob, with alternatives in braces, such as {*.rs,*.md}"))
    }

    fn matches(&self, glob: &GlobSet, path: &Path) -> bool {
        glob.is_match(path_from(self.workdir, path))
            || path.strip_prefix(self.base).is_ok_and(|below| glob.is_match(below))
    }
}

/// As in `.gitignore`, a glob without a slash matches at any depth.
fn compile(glob: &str) -> Result<GlobSet> {
    let glob = within(glob, "glob", MAX_GLOB_BYTES)?;
    let glob = glob.trim_end_matches('/');
    let anchored = if glob.contains('/') {
        glob.trim_start_matches("./").into()
    } else {
        format!("**/{glob}")
    };
    let parsed = GlobBuilder::new(&anchored).literal_separator(true).build();
    parsed
        .and_then(|parsed| GlobSetBuilder::new().add(parsed).build())
        .map_err(|error| failure(format!("`glob` cannot be used: {}", error.kind())))
}

fn compiled(written: &str) -> Result<(&str, GlobSet)> {
    Ok((written, compile(written.strip_prefix('!').unwrap_or(written))?))
}

fn known_type(name: &str) -> Result<Types> {
    TypesBuilder::new().add_defaults().select(name).build().map_err(|_| {
        failure("the file type is not one that ripgrep knows, such as rust, py or js")
            .hint("choose the files with `glob` instead")
    })
}
