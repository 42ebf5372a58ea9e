//! `cargo xtask codegen`: the files that are generated from the code.

#![expect(clippy::print_stderr, reason = "progress is this command's output")]

mod commands;
mod partial;
mod registry;
mod reins;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use glas_core::approval::Approval;
use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::{Body, Record, RolledBack, ToolDecided, ToolFinished};
use glas_core::registry::Registry;
use glas_core::request::ExecutionRequest;
use schemars::{JsonSchema, Schema, schema_for};
use xtask::{files_below, root};

fn main() -> std::process::ExitCode {
    xtask::exit(generate())
}

fn generate() -> Result<()> {
    let has_flag = |flag| std::env::args().any(|argument| argument == flag);
    let is_partial = has_flag("--check-linked");
    let only_check = is_partial || has_flag("--check");
    // Each file's content, or `None` for one that must go.
    let mut files = BTreeMap::<PathBuf, Option<String>>::new();
    let schemas = schemas()?.into_iter().map(|(name, schema)| (name, schema.to_value())).collect();
    for (folder, documents) in
        [("catalog/schemas", schemas), ("catalog/registry", registry::files()?)]
    {
        let folder = root().join(folder);
        if folder.exists() {
            files.extend(files_below(&folder)?.into_iter().map(|file| (file, None)));
        }
        for (name, mut document) in documents {
            document.sort_all_objects();
            files.insert(folder.join(format!("{name}.json")), Some(format!("{document:#}\n")));
        }
    }
    let reference = commands::page(glas_cli::Cli::new().command()?)?;
    files.insert(root().join("docs/commands.md"), Some(reference));
    let page = root().join("docs/reins.md");
    let with_table = reins::with_table(&fs_err::read_to_string(&page)?)?;
    files.insert(page, Some(with_table));

    let mut outdated = Vec::new();
    for (file, wanted) in files {
        let committed =
            match fs_err::read(&file).map(|text| String::from_utf8_lossy(&text).into_owned()) {
                Ok(text) if is_partial => partial::without_slow_feature(&file, text)?,
                read => read.ok(),
            };
        if committed != wanted {
            outdated.push((file, wanted));
        }
    }
    for (file, wanted) in &outdated {
        let name = file.strip_prefix(root())?.display();
        if only_check {
            eprintln!("out of date: {name}");
        } else if let Some(content) = wanted {
            file.parent().map(fs_err::create_dir_all).transpose()?;
            fs_err::write(file, content)?;
            eprintln!("wrote {name}");
        } else {
            fs_err::remove_file(file)?;
            eprintln!("removed {name}");
        }
    }
    ensure!(!only_check || outdated.is_empty(), "run `cargo xtask codegen`, and commit the result");
    Ok(())
}

fn schemas() -> Result<Vec<(String, Schema)>> {
    let contract = [
        ("approval", schema_for!(Approval)),
        ("bundle", glas_bundle::schema()),
        ("evidence", schema_for!(ExecutionEvidence)),
        ("record", schema_for!(Record)),
        ("request", schema_for!(ExecutionRequest)),
    ];
    let documents = glas_catalog::schemas().into_iter().chain(contract);
    let mut schemas: Vec<_> = documents.map(|(name, schema)| (name.to_owned(), schema)).collect();
    schemas.extend([body::<ToolDecided>(), body::<ToolFinished>(), body::<RolledBack>()]);
    schemas.extend(Registry::linked()?.iter().map(|extension| {
        (format!("extensions/{}-{}", extension.kind(), extension.id), extension.config_schema())
    }));
    Ok(schemas)
}

fn body<B: Body + JsonSchema>() -> (String, Schema) {
    (format!("records/{}", B::TYPE), schema_for!(B))
}
