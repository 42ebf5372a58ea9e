//! Memory as plain Markdown files, and the `memory` command.

mod command;
mod folder;
mod query;
mod search;

use glas_core::memory::{Hit, Memory, Scope};
use glas_core::registry::{Extension, NoConfig};
use glas_core::{Code, Error, Result, async_trait};

use crate::folder::Folder;

glas_core::register_extension!(
    Extension::memory("fs", "Keeps notes as Markdown files in the data folder", |_: NoConfig| Ok(
        Files
    ))
    .commands(command::describe)
);

struct Files;

#[async_trait]
impl Memory for Files {
    async fn get(&self, scope: &Scope, name: &str) -> Result<Option<String>> {
        let name = name.to_owned();
        in_folder(scope, move |folder| folder.get(&name)).await
    }

    async fn put(&self, scope: &Scope, name: &str, text: &str) -> Result<()> {
        let (name, text) = (name.to_owned(), text.to_owned());
        in_folder(scope, move |folder| folder.put(&name, &text)).await
    }

    async fn search(&self, scope: &Scope, query: &str, limit: usize) -> Result<Vec<Hit>> {
        let query = query.to_owned();
        in_folder(scope, move |folder| search::search(folder, &query, limit)).await
    }

    async fn delete(&self, scope: &Scope, name: &str) -> Result<bool> {
        let name = name.to_owned();
        in_folder(scope, move |folder| folder.delete(&name)).await
    }
}

async fn in_folder<T: Send + 'static>(
    scope: &Scope,
    work: impl FnOnce(&Folder) -> Result<T> + Send + 'static,
) -> Result<T> {
    let folder = Folder::of(scope);
    let outcome = tokio::task::spawn_blocking(move || work(&folder)).await;
    outcome.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
}
