//! What a wire format has to provide, and the code that works with any of them. It does no I/O, and
//! names no format: those are in [`crate::formats`].

mod builder;
mod decoder;
mod encoder;
mod error_response;
mod format;
mod history;
pub(crate) mod raw_json;
mod relay_half;
mod value;

pub(crate) use builder::{PartialCall, ReplyBuilder, ReplyPart, ReplyStage};
pub(crate) use decoder::{Decoder, ReplyJson};
pub(crate) use encoder::Encoder;
pub(crate) use error_response::ErrorResponse;
pub(crate) use format::{
    CacheMarks, ClientHalf, Encoded, ReplyReader, RequestOptions, Requester, SchemaRules,
    WireFormat, encoded, url_under,
};
pub(crate) use history::{MessagePart, call_extras, ordered_parts, sendable_arguments};
pub(crate) use raw_json::{FieldEdit, RawObject};
pub(crate) use relay_half::{
    HistoryItem, HistoryKind, Operation, OutputLimit, RelayHalf, ReplyWriter, RequestTool,
    ResultEdit, TokenCounting, ToolRunner, ToolsEdit,
};
pub(crate) use value::{append, count, list, merge, pick, present, string};
