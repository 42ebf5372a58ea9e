//! The build tools and packages from which the sandbox's tests set up a project of each ecosystem.
//!
//! Those tests have no network, so all that they install is downloaded here.

use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result};
use serde_json::{Map, Value, json};

use super::{Install, Tools, conda, npm};
use crate::{clear, output, root, run};

/// A folder of the tools, and the arguments that fill it from conda-forge.
const PROGRAMS: [(&str, &[&str]); 3] = [
    ("go", &["go-nocgo=1.26.3"]),
    // It runs on the system's Java.
    ("gradle", &["--no-deps", "gradle=9.2.0"]),
    ("mise", &["mise=2026.4.3"]),
];
const CHANNEL: [&str; 4] = ["conda=26.7.3", "micromamba=2.9.0", "python=3.12", "pytest=8.4"];

/// These need the system's packages and the Python environment to be installed first.
pub(super) fn plan(tools: &Tools) -> Result<Vec<Install<'_>>> {
    let requirements = fs_err::read_to_string(root().join("xtask/python/wheel-requirements.txt"))?;
    let pins: Vec<_> = requirements.split_whitespace().map(str::to_owned).collect();
    let what = format!("the wheels of {}, with `pip`", pins.join(", "));
    let wheels = once(tools, "wheels", what, move |folder| {
        let download = ["-m", "pip", "download", "--only-binary=:all:", "--dest"];
        run(Command::new(tools.python()).args(download).arg(folder).args(pins))
    });
    let programs = PROGRAMS.map(|(name, arguments)| {
        let what = format!("{} from conda-forge", arguments.last().unwrap_or(&name));
        once(tools, name, what, move |folder| run(create(folder)?.args(arguments)))
    });
    let what = format!("a conda channel with {}, from conda-forge", CHANNEL.join(", "));
    let others = [
        wheels,
        npm::plan(tools, npm::PACKAGE_MANAGERS),
        once(tools, "conda-channel", what, conda_channel),
        once(tools, "old-bubblewrap", "bubblewrap 0.8 or 0.9, with `apt-get`".into(), bubblewrap),
    ];
    Ok(programs.into_iter().chain(others).flatten().collect())
}

/// Has `fill` make the folder `name` anew, unless a record in it says that it holds `what`.
fn once<'a>(
    tools: &Tools,
    name: &str,
    what: String,
    fill: impl FnOnce(&Path) -> Result<()> + 'a,
) -> Option<Install<'a>> {
    let folder = tools.folder().join(name);
    let record = folder.join("installed.txt");
    if fs_err::read_to_string(&record).is_ok_and(|installed| installed == what) {
        return None;
    }
    Some(Install::new(what.clone(), move || {
        clear(&folder)?;
        fill(&folder)?;
        Ok(fs_err::write(record, what)?)
    }))
}

fn create(prefix: &Path) -> Result<Command> {
    Ok(conda::create_command(conda::manager().context("install micromamba")?, prefix))
}

/// An environment cannot be moved, so the tests make their own from these archives.
fn conda_channel(folder: &Path) -> Result<()> {
    let work = folder.join("work");
    let (prefix, cache) = (work.join("environment"), work.join("packages"));
    fs_err::create_dir_all(&cache)?;
    run(create(&prefix)?.args(CHANNEL).env("CONDA_PKGS_DIRS", &cache))?;
    let mut records = Vec::new();
    for entry in fs_err::read_dir(prefix.join("conda-meta"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            records.push(serde_json::from_slice::<Map<String, Value>>(&fs_err::read(path)?)?);
        }
    }
    let archives = crate::files_below(&cache)?;
    let mut indexes = Map::new();
    for mut record in records {
        let text = |key| record.get(key).and_then(Value::as_str).map(str::to_owned);
        let (file, platform) = text("fn").zip(text("subdir")).context("a record names no file")?;
        let archive = archives.iter().find(|path| path.ends_with(&file));
        let archive = archive.with_context(|| format!("{file} was not downloaded"))?;
        fs_err::create_dir_all(folder.join(&platform))?;
        fs_err::rename(cache.join(archive), folder.join(&platform).join(&file))?;
        let kept = "name version build build_number depends constrains noarch sha256 size subdir";
        record.retain(|key, _| kept.split(' ').any(|name| name == key));
        let table = if file.contains(".tar.bz2") { "packages" } else { "packages.conda" };
        let empty = json!({ "packages": {}, "packages.conda": {} });
        let table = indexes.entry(platform).or_insert(empty).get_mut(table);
        table.and_then(Value::as_object_mut).context("no such table")?.insert(file, record.into());
    }
    for (platform, index) in indexes {
        fs_err::write(folder.join(platform).join("repodata.json"), index.to_string())?;
    }
    fs_err::copy(prefix.join("bin/micromamba"), folder.join("micromamba"))?;
    clear(&work)
}

/// The last versions without overlays. The package is unpacked, and the system's is left alone.
fn bubblewrap(folder: &Path) -> Result<()> {
    let fix = "this needs the package lists of Debian 12 or Ubuntu 24.04: run `apt-get update`";
    let offered = output(Command::new("apt-cache").args(["madison", "bubblewrap"])).context(fix)?;
    let mut versions = offered.lines().filter_map(|line| Some(line.split('|').nth(1)?.trim()));
    let version = versions.find(|one| one.starts_with("0.9.") || one.starts_with("0.8."));
    let package = format!("bubblewrap={}", version.context(fix)?);
    fs_err::create_dir_all(folder)?;
    let unpack = r#"apt-get download "$0" && dpkg-deb --extract ./*.deb . && rm ./*.deb"#;
    run(Command::new("sh").args(["-c", unpack, &package]).current_dir(folder))
}
