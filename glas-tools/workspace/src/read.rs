//! `read_file`. Lines carry no numbers, so that whatever a model copies from them matches the file.

use glas_core::image::Image;
use glas_core::run::RunContext;
use glas_core::text::{self, HeadTail};
use glas_core::tool::{ToolContext, ToolOutput};
use glas_core::{Error, Result};

use crate::arguments::Arguments;
use crate::{OUTPUT_BUDGET, failure, files};

pub(crate) async fn run(arguments: Arguments<'_>, context: &dyn ToolContext) -> Result<ToolOutput> {
    let workspace = context.workspace().as_ref();
    let path = files::locate(workspace, arguments.path()).await?;
    let bytes = files::read_any(workspace, &path).await?;
    // Text, too, can start with `GIF89a`.
    if let Some(media_type) = Image::media_type_of(&bytes).filter(|_| files::is_binary(&bytes)) {
        let what = format!(
            "`{}` is an image ({media_type}, {} bytes)",
            files::shown(workspace, &path),
            bytes.len()
        );
        return image(&what, &bytes, context);
    }
    page(arguments, &files::unless_binary(workspace, &path, bytes)?).map(ToolOutput::ok)
}

fn image(what: &str, bytes: &[u8], context: &dyn ToolContext) -> Result<ToolOutput> {
    if !context.run().is_ok_and(RunContext::has_vision) {
        return Err(failure(format!("{what}, and this model cannot see images")).hint(
            "use a program that understands its format, or say that you could not look at it",
        ));
    }
    let image = Image::from_bytes(bytes).map_err(|error| Error {
        hint: error.hint,
        ..failure(format!("{what}, but {}", error.message))
    })?;
    Ok(ToolOutput::ok(format!("[{what}.]")).with_image(image))
}

fn page(arguments: Arguments<'_>, bytes: &[u8]) -> Result<String> {
    let decoded = String::from_utf8_lossy(bytes);
    let content = text::without_bom(&decoded);
    if content.is_empty() {
        return Ok("[The file is empty.]".into());
    }
    let total = content.lines().count();
    let first = arguments.count("offset").unwrap_or(1).max(1);
    if first > total {
        return Err(failure(format!("offset {first} is past the end: the last line is {total}")));
    }

    let (mut page, mut notes) = (String::new(), Vec::new());
    let mut next = first;
    let limit = arguments.count("limit").unwrap_or(usize::MAX);
    for line in content.split_inclusive('\n').skip(first - 1).take(limit) {
        if page.len() + line.len() <= OUTPUT_BUDGET {
            page.push_str(line);
        } else if page.is_empty() {
            page = HeadTail::cut(line, OUTPUT_BUDGET);
            notes.push(format!(
                "[Line {next} is too long to show whole; search it for the part that you need.]"
            ));
        } else {
            break;
        }
        next += 1;
    }
    if next <= total {
        notes
            .push(format!("[Lines {first}-{} of {total}. Continue with offset {next}.]", next - 1));
    } else if first > 1 {
        notes.push(format!("[Lines {first}-{total} of {total}.]"));
    }
    if str::from_utf8(bytes).is_err() {
        notes.push(
            "[The file is not UTF-8: \u{fffd} stands for bytes that cannot be shown.]".into(),
        );
    }
    if !notes.is_empty() && !page.ends_with('\n') {
        page.push('\n');
    }
    Ok(page + &notes.join("\n"))
}
