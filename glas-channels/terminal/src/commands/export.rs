//! `export`: writes a run's signed bundle.

use std::fs::Permissions;
use std::io::{self, Write as _};
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use glas_core::channel::Status;
use glas_core::{Error, Result, text};
use serde_json::json;

use super::{CommandContext, RunArgs};
use crate::output;
use crate::view::{PLAIN, paint};

pub(super) const ABOUT: &str = "Write a run's evidence and journal as a signed bundle";
pub(super) const EXAMPLES: &str = "Example:
  glas-harness export last --output bundle.json";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: RunArgs,
    /// The file to write, whole or not at all; `-` is stdout
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Also put in what each call printed and changed, and what the subagents did
    #[arg(long)]
    with_transcript: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let run_id = context.harness.evidence(&context.user, &args.target.run).await?.run_id;
    let bundle = if args.with_transcript {
        context.harness.bundle_with_transcript(&context.user, &run_id).await?
    } else {
        context.harness.bundle(&context.user, &run_id).await?
    };
    if args.output == Path::new("-") {
        output::json(&bundle)?;
        return Ok(Status::Success);
    }
    let file = text::path_label(&args.output);
    write_whole(&args.output, format!("{bundle:#}\n").as_bytes())
        .map_err(|error| Error::from(error).context(format!("cannot write {file}")))?;
    output::data(args.target.json, &json!({ "run_id": run_id, "output": file }), |_| {
        paint(PLAIN, format!("Wrote the bundle of {run_id} to {file}")) + "\n"
    })?;
    Ok(Status::Success)
}

fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A rename must not put a file in the place of a device, a pipe or a link.
    if path.exists() && !path.is_file() {
        return std::fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_written_through_and_nothing_else_is_left() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        write_whole(&file, b"old and longer").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        write_whole(&link, b"new").unwrap();
        assert!(write_whole(folder.path(), b"x").is_err());
        assert!(write_whole(&folder.path().join("missing/file"), b"x").is_err());
        assert_eq!(std::fs::read(&file).unwrap(), b"new");
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
