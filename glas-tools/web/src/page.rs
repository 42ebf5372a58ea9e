//! What the model is told of a fetched page.

use std::fmt::Write as _;

use encoding_rs::{Encoding, UTF_8};
use glas_core::Result;
use glas_core::image::Image;
use glas_core::text::{head, preview};
use glas_core::tool::ToolOutput;
use mime::Mime;
use reqwest::StatusCode;
use url::{Position, Url};

use crate::{failure, html};

const PART_BYTES: usize = 24 * 1024;
const ERROR_PAGE_BYTES: usize = 1024;

pub(crate) struct WebPage {
    /// Where the redirects ended.
    pub(crate) url: Url,
    pub(crate) status: StatusCode,
    pub(crate) media_type: Option<Mime>,
    pub(crate) body: Vec<u8>,
}

impl WebPage {
    /// The part of its text that starts `offset` bytes in, or its picture.
    pub(crate) fn present(&self, offset: usize, has_vision: bool) -> Result<ToolOutput> {
        if !self.status.is_success() {
            let text = self.text().unwrap_or_default();
            let excerpt = head(&text, ERROR_PAGE_BYTES);
            return Ok(ToolOutput::error(format!(
                "The server answered {}.\n{excerpt}",
                self.status
            )));
        }
        // The query is left out: a redirect often puts a signed token there.
        let source = preview(&self.url[..Position::AfterPath], 1024);
        if Image::media_type_of(&self.body).is_some() {
            if !has_vision {
                return Err(failure("it is an image, and this model cannot see images"));
            }
            let image = Image::from_bytes(&self.body)?;
            return Ok(ToolOutput::ok(format!("The image at {source}")).with_image(image));
        }
        let text = self.text()?;
        if offset > text.len() {
            return Err(failure(format!("the page's text ends at offset {}", text.len())));
        }
        let start = text.floor_char_boundary(offset);
        let part = head(text.get(start..).unwrap_or_default(), PART_BYTES);
        let mut shown = format!("From {source}\n\n{part}");
        let end = start + part.len();
        if end < text.len() {
            let _ =
                write!(shown, "\n[{} more bytes; continue with offset {end}]", text.len() - end);
        }
        Ok(ToolOutput::ok(shown))
    }

    fn text(&self) -> Result<String> {
        let media_type = self.media_type.as_ref().unwrap_or(&mime::TEXT_PLAIN);
        let charset = media_type.get_param(mime::CHARSET);
        let encoding = charset.and_then(|name| Encoding::for_label(name.as_str().as_bytes()));
        let (text, ..) = encoding.unwrap_or(UTF_8).decode(&self.body);
        match media_type.essence_str() {
            "text/html" | "application/xhtml+xml" => html::to_text(&text),
            other if other == "application/pdf" || text.contains('\0') => {
                Err(failure(format!("it is not text or an image, but {}", preview(other, 80))))
            }
            _ => Ok(text.into_owned()),
        }
    }
}
