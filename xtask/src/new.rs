//! `cargo xtask new`: a working crate from `xtask/templates/`, in this workspace or outside it.

mod manifest;
mod register;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, bail, ensure};

use crate::{files_below, root};

/// What a template calls itself.
const PLACEHOLDER: &str = "sample";

struct CrateKind {
    name: &'static str,
    /// Where such a crate goes in this workspace.
    folder: &'static str,
    needs: &'static [&'static str],
    tests_need: &'static [&'static str],
}

const KINDS: [CrateKind; 6] = [
    CrateKind {
        name: "binary",
        folder: "glas-cli",
        needs: &["glas-cli"],
        tests_need: &["glas-testkit", "serde_json", "tempfile"],
    },
    CrateKind {
        name: "channel",
        folder: "glas-channels",
        needs: &["glas-conversation", "glas-core", "schemars", "serde", "tokio"],
        tests_need: &["glas-cli", "glas-testkit"],
    },
    CrateKind {
        name: "memory",
        folder: "glas-tools",
        needs: &["glas-core", "serde", "serde_json", "tokio"],
        tests_need: &["glas-testkit"],
    },
    CrateKind {
        name: "rein",
        folder: "glas-reins",
        needs: &["glas-core", "serde_json"],
        tests_need: &["glas-cli", "glas-testkit", "tokio"],
    },
    CrateKind {
        name: "sandbox",
        folder: "glas-sandbox",
        needs: &["glas-core", "glas-workspace", "tokio"],
        tests_need: &["glas-testkit"],
    },
    CrateKind {
        name: "tool",
        folder: "glas-tools",
        needs: &["glas-core", "schemars", "serde"],
        tests_need: &["glas-cli", "glas-testkit", "serde_json", "tokio"],
    },
];

/// A crate to write.
pub(crate) struct NewCrate {
    kind: &'static CrateKind,
    name: String,
    /// The checkout that it joins, or takes Glas from.
    pub checkout: PathBuf,
    /// Its folder, if that is outside the checkout.
    pub path: Option<PathBuf>,
    /// Where it takes Glas from instead.
    pub git: Option<String>,
    /// For a binary: the folders of extension crates.
    pub with: Vec<PathBuf>,
    /// For a binary: further features.
    pub features: Vec<String>,
}

/// Reads `KIND NAME [FLAG VALUE]...`, and writes that crate.
pub fn run(arguments: &[&str]) -> Result<()> {
    let [kind, name, flags @ ..] = arguments else { bail!("say what to make: `new KIND NAME`") };
    let mut new_crate = NewCrate::new(kind, name)?;
    for flag in flags.chunks(2) {
        match *flag {
            ["--path", folder] => new_crate.path = Some(std::path::absolute(folder)?),
            ["--git", url] => new_crate.git = Some(url.into()),
            ["--with", folder] => new_crate.with.push(fs_err::canonicalize(folder)?),
            ["--features", list] => new_crate.features.extend(list.split(',').map(str::to_owned)),
            _ => bail!("unknown or incomplete: {}; see `cargo xtask help`", flag.join(" ")),
        }
    }
    let folder = new_crate.write()?;
    let test = match new_crate.path {
        Some(_) => "`cargo test` there".into(),
        None => format!("`cargo test -p {}`", new_crate.package()),
    };
    eprintln!("Wrote {}. Try it with {test}.", folder.display());
    Ok(())
}

impl NewCrate {
    pub(crate) fn new(kind: &str, name: &str) -> Result<Self> {
        let kinds = KINDS.each_ref().map(|kind| kind.name).join(", ");
        let kind = KINDS.iter().find(|known| known.name == kind);
        let kind = kind.with_context(|| format!("the kinds are {kinds}"))?;
        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_lowercase())
                && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        };
        ensure!(
            name.len() <= 32 && name.split('-').all(is_word),
            "a name is up to 32 lower-case letters, digits and dashes, such as `my-pager`"
        );
        let (path, git, with, features) = Default::default();
        Ok(Self { kind, name: name.into(), checkout: root().into(), path, git, with, features })
    }

    fn is_binary(&self) -> bool {
        self.kind.name == "binary"
    }

    fn feature(&self) -> String {
        format!("{}-{}", self.kind.name, self.name)
    }

    fn package(&self) -> String {
        if self.is_binary() { self.name.clone() } else { format!("glas-{}", self.feature()) }
    }

    /// Its folder from the checkout's root, were it inside.
    fn member(&self) -> String {
        let name = if self.kind.name == "memory" { self.feature() } else { self.name.clone() };
        format!("{}/{name}", self.kind.folder)
    }

    /// Returns the crate's folder.
    pub(crate) fn write(&self) -> Result<PathBuf> {
        let folder = self.path.clone().unwrap_or_else(|| self.checkout.join(self.member()));
        self.check(&folder)?;
        let manifest = manifest::of(self)?;
        let template = root().join("xtask/templates").join(self.kind.name);
        for file in files_below(&template)? {
            let name =
                file.strip_prefix(&template)?.to_string_lossy().replace(PLACEHOLDER, &self.name);
            create(&folder.join(&name), &self.filled(&name, &fs_err::read_to_string(&file)?)?)?;
        }
        create(&folder.join("Cargo.toml"), &manifest)?;
        if self.path.is_some() {
            // The versions that Glas is tested with. Cargo drops those that it has no use for.
            fs_err::copy(self.checkout.join("Cargo.lock"), folder.join("Cargo.lock"))?;
            fs_err::copy(self.checkout.join("rustfmt.toml"), folder.join("rustfmt.toml"))?;
            create(&folder.join(".gitignore"), "/target\n")?;
        } else {
            register::in_workspace(self)?;
        }
        // The name decides how long lines are, and the order of imports.
        let mut sources = files_below(&folder)?;
        sources.retain(|file| file.extension().is_some_and(|end| end == "rs"));
        crate::run(Command::new("rustfmt").arg("--edition=2024").args(sources))?;
        Ok(folder)
    }

    fn check(&self, folder: &Path) -> Result<()> {
        ensure!(!folder.exists(), "{} exists; choose another name or --path", folder.display());
        let is_outside = self.path.as_ref().is_some_and(|path| !path.starts_with(&self.checkout));
        ensure!(is_outside || self.path.is_none(), "--path is for a folder outside this checkout");
        ensure!(is_outside || self.git.is_none(), "--git needs --path");
        let has_choices = !(self.with.is_empty() && self.features.is_empty());
        ensure!(self.is_binary() || !has_choices, "--with and --features are for a binary");
        let cli = fs_err::read_to_string(self.checkout.join("glas-cli/Cargo.toml"))?;
        let has = |feature: &str| cli.contains(&format!("\n{feature} = ["));
        ensure!(!has(&self.feature()), "Glas has a {} called {}", self.kind.name, self.name);
        match self.features.iter().find(|feature| !has(feature)) {
            Some(unknown) => bail!("there is no feature `{unknown}`; docs/settings.md lists them"),
            None => Ok(()),
        }
    }

    fn filled(&self, file: &str, template: &str) -> Result<String> {
        let own_crate = format!("glas_{}_{PLACEHOLDER}", self.kind.name);
        let pieces = template.split(&own_crate).map(|piece| piece.replace(PLACEHOLDER, &self.name));
        let text = pieces.collect::<Vec<_>>().join(&self.package().replace('-', "_"));
        if file != "src/main.rs" || self.with.is_empty() {
            return Ok(text);
        }
        let names = self.with.iter().map(|folder| manifest::package_in(folder));
        let uses = names.map(|name| Ok(format!("use {} as _;\n", name?.replace('-', "_"))));
        Ok(text.replacen("fn main", &format!("{}\nfn main", uses.collect::<Result<String>>()?), 1))
    }
}

fn create(file: &Path, content: &str) -> Result<()> {
    file.parent().map(fs_err::create_dir_all).transpose()?;
    Ok(fs_err::write(file, content)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_order_writes_nothing() {
        let site = tempfile::tempdir().unwrap();
        let [taken, free] = ["", "new"].map(|name| site.path().join(name).display().to_string());
        for (words, cause) in [
            (&["pager"][..], "say what to make"),
            (&["plugin", "pager"], "the kinds are"),
            (&["tool", "../Pager"], "a name is"),
            (&["tool", "pager", "--path"], "incomplete"),
            (&["tool", "pager", "--path", &taken], "exists"),
            (&["tool", "pager", "--git", "file:///x"], "needs --path"),
            (&["tool", "web", "--path", &free], "Glas has a tool called web"),
            (&["binary", "mine", "--path", &free, "--features", "wings"], "no feature `wings`"),
            (&["binary", "mine", "--path", &free, "--with", &taken], "Cargo.toml"),
        ] {
            let error = run(words).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        assert_eq!(site.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_working_channel_takes_under_100_lines() {
        assert!(include_str!("../templates/channel/src/lib.rs").lines().count() < 100);
    }
}
