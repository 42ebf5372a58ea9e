//! `read_file`.

use glas_core::common::{ReadFile, or_here};
use glas_core::image::Image;
use glas_core::run::RunContext;
use glas_core::text::{self, HeadTail};
use glas_core::tool::{ToolContext, ToolOutput};
use glas_core::{Error, Result};

use crate::{OUTPUT_BUDGET, failure, files, numbers, size};

pub(crate) async fn run(
    call: &ReadFile,
    numbers_lines: bool,
    context: &dyn ToolContext,
) -> Result<ToolOutput> {
    let workspace = context.workspace().as_ref();
    let path = files::locate(workspace, or_here(Some(&call.path))).await?;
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
    page(call, numbers_lines, &files::unless_binary(workspace, &path, bytes)?).map(ToolOutput::ok)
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

fn page(call: &ReadFile, numbers_lines: bool, bytes: &[u8]) -> Result<String> {
    let decoded = String::from_utf8_lossy(bytes);
    let content = text::without_bom(&decoded);
    if content.is_empty() {
        return Ok("[The file is empty.]".into());
    }
    let total = content.lines().count();
    let first = call.offset.map_or(1, size).max(1);
    if first > total {
        return Err(failure(format!("offset {first} is past the end: the last line is {total}")));
    }

    let (mut page, mut notes) = (String::new(), Vec::new());
    let mut next = first;
    let limit = call.limit.map_or(usize::MAX, size);
    for line in content.split_inclusive('\n').skip(first - 1).take(limit) {
        let numbered = numbers_lines.then(|| numbers::shown(next, line));
        let line = numbered.as_deref().unwrap_or(line);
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
