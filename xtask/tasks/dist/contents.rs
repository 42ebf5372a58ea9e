//! What is installed, laid out below a prefix such as `/usr`.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::{files_below, output, root, run};

use crate::{NAME, notices};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/glas-harness"),
    ("fish", "fish/vendor_completions.d/glas-harness.fish"),
    ("zsh", "zsh/vendor-completions/_glas-harness"),
];

pub(crate) fn write(binary: &Path, prefix: &Path) -> Result<()> {
    let (share, docs) = (prefix.join("share"), prefix.join("share/doc").join(NAME));
    put(&prefix.join("bin").join(NAME), fs_err::read(binary)?)?;
    run(Command::new("strip").arg(prefix.join("bin").join(NAME)))?;
    for (shell, file) in COMPLETIONS {
        put(&share.join(file), output(Command::new(binary).args(["completions", shell]))?)?;
    }
    let pages = share.join("man/man1");
    fs_err::create_dir_all(&pages)?;
    clap_mangen::generate_to(glas_cli::Cli::new().command()?, &pages)?;
    run(Command::new("gzip").args(["-9", "--no-name"]).args(files_below(&pages)?))?;

    let beside = ["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT"]
        .map(|name| root().join(name));
    for file in xtask::project_files("docs")?.into_iter().chain(beside) {
        put(&docs.join(file.strip_prefix(root())?), fs_err::read(&file)?)?;
    }
    put(&docs.join("copyright"), notices::text()?)?;
    // The builder's umask must not reach the user.
    run(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(prefix))?;
    run(Command::new("chmod").arg("755").arg(prefix.join("bin").join(NAME)))
}

fn put(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    file.parent().map(fs_err::create_dir_all).transpose()?;
    Ok(fs_err::write(file, content)?)
}
