//! Installs what the demo and the tests need, after saying what that is.
//!
//! Each thing is probed rather than assumed from its folder, so an interrupted install is redone.

mod conda;
mod ecosystems;
mod llama;
mod model;
mod npm;
mod postgres;
mod program;
mod python;
mod services;
mod system;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use crate::{clear, heading};

/// What the tools are wanted for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Runs of the scripted model.
    Sandbox,
    /// Those, runs of outside agents, and the servers of a fleet.
    Agents,
    /// Those, and the other agents that the benchmark compares with.
    Peers,
    /// Making the packages, and trying them.
    Packages,
    /// Runs of the real model, if llama.cpp can be had.
    Demo,
    /// The checks that need only small programs.
    QuickChecks,
    /// Every check.
    AllChecks,
}

/// What an install left.
pub struct Provisioned {
    pub tools: Tools,
    /// Whether llama.cpp and the model are ready.
    pub has_model: bool,
}

/// The folder, outside the checkout, for whatever is not a system package.
pub struct Tools(PathBuf);

impl Tools {
    /// Names another folder than the default one.
    pub const VARIABLE: &str = "GLAS_TEST_TOOLS";

    pub fn locate() -> Result<Self> {
        let named = std::env::var_os(Self::VARIABLE).filter(|folder| !folder.is_empty());
        let default = || Some(std::env::home_dir()?.join(".cache/glas-harness-dev"));
        let folder = named.map(PathBuf::from).or_else(default);
        let folder =
            folder.with_context(|| format!("there is no home folder; set {}", Self::VARIABLE))?;
        Ok(Self(std::path::absolute(folder)?))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn llama_server(&self) -> PathBuf {
        self.0.join("llama/bin/llama-server")
    }

    pub fn model(&self) -> PathBuf {
        self.0.join("models/smollm2-135m-instruct-q8_0.gguf")
    }

    pub(crate) fn python(&self) -> PathBuf {
        self.0.join("venv/bin/python")
    }

    /// Keeps other installs out until the result is dropped.
    fn lock(&self) -> Result<std::fs::File> {
        fs_err::create_dir_all(&self.0)?;
        let lock = fs_err::File::create(self.0.join("lock"))?.into_file();
        if lock.try_lock().is_err() {
            eprintln!("Waiting for another install into {}", self.0.display());
            lock.lock()?;
        }
        Ok(lock)
    }
}

/// One thing that is missing, and how it gets here.
struct Install<'a> {
    what: String,
    how: Box<dyn FnOnce() -> Result<()> + 'a>,
}

impl<'a> Install<'a> {
    fn new(what: impl Into<String>, how: impl FnOnce() -> Result<()> + 'a) -> Self {
        Self { what: what.into(), how: Box::new(how) }
    }

    fn perform(self) -> Result<()> {
        heading(&format!("Installing {}", self.what));
        (self.how)().with_context(|| format!("cannot install {}", self.what))
    }
}

/// Installs whatever `purpose` needs and this machine lacks.
pub fn install(purpose: Purpose) -> Result<Provisioned> {
    let tools = Tools::locate()?;
    let _lock = tools.lock()?;
    // The demo can do without llama.cpp, and then has no use for the model.
    let without_llama = |error: anyhow::Error| {
        let error = anyhow::anyhow!("{error:#}\n{}", llama::HOW_TO_GET);
        if purpose == Purpose::AllChecks {
            return Err(error);
        }
        eprintln!("\n{error}\nGoing on with the scripted model.");
        Ok(false)
    };
    let wants_model = matches!(purpose, Purpose::Demo | Purpose::AllChecks);
    let (llama, mut has_model) = match wants_model.then(|| llama::plan(&tools)) {
        None => (None, false),
        Some(Ok(install)) => (install, true),
        Some(Err(error)) => (None, without_llama(error)?),
    };
    let model = has_model.then(|| model::plan(&tools)).flatten();
    let (packages, requirements): (&[_], &[_]) = match purpose {
        // mypy needs the packages that the converter imports.
        Purpose::QuickChecks => {
            (&system::FOR_QUICK_CHECKS, &[python::CONVERTER, python::QUICK_CHECKS])
        }
        Purpose::AllChecks => (
            &system::FOR_ALL_CHECKS,
            &[python::CONVERTER, python::QUICK_CHECKS, python::LARGE_TESTS],
        ),
        Purpose::Agents | Purpose::Peers => (&system::FOR_AGENTS, &[]),
        Purpose::Packages => (&system::FOR_PACKAGES, &[]),
        _ if model.is_some() => (&system::FOR_CONVERTER, &[python::CONVERTER]),
        _ => (&system::FOR_SANDBOX, &[]),
    };
    let system = system::plan(packages)?;
    let python = python::plan(&tools, "venv", requirements)?;
    let sets: &[_] = match purpose {
        Purpose::AllChecks => {
            &[npm::AGENTS, npm::BROWSER, npm::MCP, npm::CONFORMANCE, npm::SLACK, npm::TELEGRAM]
        }
        Purpose::Agents => &[npm::AGENTS],
        Purpose::Peers => &[npm::AGENTS, npm::OPENCLAW],
        Purpose::Sandbox | Purpose::Packages | Purpose::Demo | Purpose::QuickChecks => &[],
    };
    let mut programs: Vec<_> = sets.iter().filter_map(|set| npm::plan(&tools, *set)).collect();
    if purpose == Purpose::AllChecks {
        let wanted = [&program::NODE, &program::MAILPIT, &program::CARGO_DENY];
        programs.extend(wanted.into_iter().filter_map(|one| program::plan(&tools, one)));
    }
    if purpose == Purpose::Peers {
        programs.extend(program::plan(&tools, &program::NODE));
        programs.extend(python::plan(&tools, "hermes", &[python::HERMES])?);
    }
    if matches!(purpose, Purpose::AllChecks | Purpose::Agents | Purpose::Peers) {
        programs.extend(program::plan(&tools, &program::TEMPORAL));
        programs.extend(postgres::plan(&tools));
    }

    let ecosystems =
        if purpose == Purpose::AllChecks { ecosystems::plan(&tools)? } else { Vec::new() };

    let missing = [&system, &llama, &python, &model].into_iter().flatten();
    let missing: Vec<_> = missing.chain(&programs).chain(&ecosystems).collect();
    if !missing.is_empty() {
        heading("This will install");
        for install in missing {
            eprintln!("  - {}", install.what);
        }
        eprintln!("What no system package manager installs goes into {}", tools.0.display());
    }
    system.map_or(Ok(()), Install::perform)?;
    programs.into_iter().try_for_each(Install::perform)?;
    if let Some(Err(error)) = llama.map(Install::perform) {
        has_model = without_llama(error)?;
    }
    // The demo wants Python only in order to convert the model.
    python.filter(|_| has_model || purpose != Purpose::Demo).map_or(Ok(()), Install::perform)?;
    ecosystems.into_iter().try_for_each(Install::perform)?;
    model.filter(|_| has_model).map_or(Ok(()), Install::perform)?;
    Ok(Provisioned { tools, has_model })
}

/// Installs `eslint` and `tsc` if they are missing, and returns their `node_modules`.
pub(crate) fn javascript_checkers(tools: &Tools) -> Result<PathBuf> {
    let _lock = tools.lock()?;
    npm::plan(tools, npm::CHECKERS).map_or(Ok(()), Install::perform)?;
    Ok(tools.folder().join(npm::CHECKERS.0).join("node_modules"))
}

/// Installs `shellcheck` if it is missing.
pub(crate) fn shellcheck(tools: &Tools) -> Result<()> {
    let _lock = tools.lock()?;
    system::plan(&[system::SHELLCHECK])?.map_or(Ok(()), Install::perform)
}

/// Makes `prefix` a folder whose `bin/NAME` leads to a program that is installed elsewhere.
fn link(program: &Path, prefix: &Path, name: &str) -> Result<()> {
    clear(prefix)?;
    fs_err::create_dir_all(prefix.join("bin"))?;
    Ok(fs_err::os::unix::fs::symlink(program, prefix.join("bin").join(name))?)
}
