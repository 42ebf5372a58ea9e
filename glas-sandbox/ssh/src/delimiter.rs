//! Delimiters that a remote shell prints between the outputs of programs.
//!
//! SSH reports an exit only when every child has closed its output, and reports 255 for a lost
//! connection too. A delimiter arrives in order with the output, and only from a shell that lives.

use glas_core::Result;
use glas_core::workspace::Reader;
use tokio::io::AsyncReadExt;

/// The first byte of a delimiter. It is not valid in UTF-8, so text is never held back as the possible
/// start of one.
const FIRST: u8 = 0xff;
const DIGITS: usize = 10;
const READ_BYTES: usize = 64 << 10;

/// A random string that no output holds by chance. A number follows it.
#[derive(Clone)]
pub(crate) struct Delimiter(String);

impl Delimiter {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self(format!("{:032x}", u128::from_ne_bytes(glas_core::id::random_bytes()?))))
    }

    /// The command that prints it, with the number that the shell makes of `number`.
    pub(crate) fn print(&self, number: &str) -> String {
        format!("printf '\\377%s%0{DIGITS}d' {} {number}", self.0)
    }

    /// Whether `bytes`, which start with [`FIRST`], agree with a delimiter for as far as they go.
    fn opens(&self, bytes: &[u8]) -> bool {
        let mut rest = bytes.iter().skip(1);
        self.0.bytes().zip(rest.by_ref()).all(|(ours, theirs)| ours == *theirs)
            && rest.take(DIGITS).all(u8::is_ascii_digit)
    }
}

pub(crate) enum StreamPiece {
    Output(Vec<u8>),
    Delimiter(u64),
    End,
}

/// An output stream of a remote shell, split at its delimiters.
pub(crate) struct DelimitedStream {
    reader: Reader,
    unread: Vec<u8>,
}

impl DelimitedStream {
    pub(crate) fn new(reader: Reader) -> Self {
        Self { reader, unread: Vec::new() }
    }

    pub(crate) async fn next(&mut self, delimiter: &Delimiter) -> StreamPiece {
        let length = 1 + delimiter.0.len() + DIGITS;
        loop {
            let start = self.start_of(delimiter);
            if start > 0 {
                let rest = self.unread.split_off(start);
                return StreamPiece::Output(std::mem::replace(&mut self.unread, rest));
            }
            if self.unread.len() >= length {
                let digits = self.unread.drain(..length).skip(length - DIGITS);
                return StreamPiece::Delimiter(
                    digits.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')),
                );
            }
            self.unread.reserve(READ_BYTES);
            if !matches!(self.reader.read_buf(&mut self.unread).await, Ok(1..)) {
                let rest = std::mem::take(&mut self.unread);
                return if rest.is_empty() { StreamPiece::End } else { StreamPiece::Output(rest) };
            }
        }
    }

    /// The end of the text before the next delimiter, and that delimiter's number unless the stream ended.
    pub(crate) async fn text_until(&mut self, delimiter: &Delimiter) -> (String, Option<u64>) {
        let mut text = glas_core::text::HeadTail::new(2000);
        loop {
            match self.next(delimiter).await {
                StreamPiece::Output(bytes) => text.push(&bytes),
                StreamPiece::Delimiter(number) => return (text.into_text(), Some(number)),
                StreamPiece::End => return (text.into_text(), None),
            }
        }
    }

    fn start_of(&self, delimiter: &Delimiter) -> usize {
        let all = self.unread.len();
        if !self.unread.contains(&FIRST) {
            return all;
        }
        let from = |at: usize| self.unread.get(at..).unwrap_or_default();
        let mut bytes = self.unread.iter().enumerate();
        bytes.position(|(at, byte)| *byte == FIRST && delimiter.opens(from(at))).unwrap_or(all)
    }
}
