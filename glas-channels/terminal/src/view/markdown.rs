//! An agent's Markdown as painted rows. A link's address is text, and so is HTML.

mod emphasis;
mod stream;
mod table;

use anstyle::Style;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

pub(crate) use self::stream::MarkdownStream;
use self::table::Table;
use super::layout::{Layout, joined, paint_line, width};
use super::{CYAN, DIM, PLAIN, block, paint};

const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);
/// Lists and quotes that lie deeper are not indented further.
const MAX_DEPTH: usize = 8;
const RULE_COLUMNS: usize = 40;

/// All of `text` behind `margin`. It is rendered only for a terminal.
pub(crate) fn whole(margin: &str, text: &str, layout: Layout) -> String {
    if layout.columns.is_none() {
        return block(margin, text.trim_matches(['\r', '\n']).trim_end());
    }
    let mut stream = MarkdownStream::default();
    stream.push(text);
    let rows = stream.finish(layout.beside(margin));
    joined(&rows.iter().map(|row| format!("{margin}{row}")).collect::<Vec<_>>())
}

fn render(source: &str, layout: Layout) -> Vec<String> {
    let mut renderer = Renderer { layout, ..Renderer::default() };
    let mut parser = Parser::new_ext(source, OPTIONS).into_offset_iter();
    for (event, span) in parser.by_ref() {
        let literal = emphasis::literal_mark(&event, source, span);
        renderer.add(literal.map_or(event, |mark| Event::Text(mark.into())));
    }
    // The parser swallows these, and the links that use them may have been shown already.
    let mut definitions: Vec<_> = parser.reference_definitions().iter().collect();
    definitions.sort_by_key(|(_, definition)| definition.span.start);
    for (label, definition) in definitions {
        renderer.line = paint(DIM, format!("[{label}]: {}", definition.dest));
        renderer.end_line();
    }
    renderer.rows
}

/// A quote or a list's item.
struct Container {
    /// What goes before its first row, until that is written.
    first: Option<String>,
    rest: String,
}

#[derive(Default)]
struct Renderer {
    layout: Layout,
    rows: Vec<String>,
    line: String,
    styles: Vec<Style>,
    containers: Vec<Container>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    /// Each open link's address, and where its text starts in `line`.
    links: Vec<(String, usize)>,
    /// The text of an open block of code or HTML.
    verbatim: Option<String>,
    table: Option<Table>,
    owes_gap: bool,
}

impl Renderer {
    fn add(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                match &mut self.verbatim {
                    Some(verbatim) => *verbatim += &text,
                    None => self.line += &paint_line(self.style(), &text.replace('\n', " ")),
                }
            }
            Event::Code(code) => {
                self.mark("`");
                self.line += &paint_line(CYAN.effects(self.style().get_effects()), &code);
                self.mark("`");
            }
            // Agents break lines where they mean to.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.end_line();
                let room = self.layout.columns.unwrap_or_default().min(RULE_COLUMNS);
                self.line = paint(DIM, "─".repeat(room));
                self.end_block();
            }
            Event::TaskListMarker(is_done) => self.line += if is_done { "[x] " } else { "[ ] " },
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        let style = self.style();
        match tag {
            Tag::Heading { level, .. } => {
                self.end_line();
                self.mark(&("#".repeat(level as usize) + " "));
                let is_top = level == HeadingLevel::H1;
                self.styles.push(if is_top { style.bold().underline() } else { style.bold() });
            }
            Tag::BlockQuote(_) => {
                self.open(paint(DIM, "> "), paint(DIM, "> "));
                self.styles.push(style.italic());
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => {
                self.end_line();
                self.verbatim = Some(String::new());
            }
            Tag::List(first) => {
                self.end_line();
                self.lists.push(first);
            }
            Tag::Item => {
                let marker = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "• ".to_owned(),
                };
                let indent = " ".repeat(width(&marker));
                self.open(marker, indent);
            }
            Tag::Table(alignments) => {
                self.end_line();
                self.table = Some(Table::new(alignments));
            }
            Tag::TableHead | Tag::Strong => self.styles.push(style.bold()),
            Tag::Emphasis => self.styles.push(style.italic()),
            Tag::Strikethrough => {
                self.mark("~~");
                self.styles.push(style.strikethrough());
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.line.len()));
            }
            Tag::Paragraph => self.end_line(),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph => self.end_block(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::BlockQuote(_) => {
                self.styles.pop();
                self.close();
                self.owes_gap = true;
            }
            TagEnd::CodeBlock => self.end_verbatim("  ", CYAN),
            TagEnd::HtmlBlock => self.end_verbatim("", PLAIN),
            TagEnd::List(_) => {
                self.lists.pop();
                self.owes_gap |= self.lists.is_empty();
            }
            TagEnd::Item => self.close(),
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                self.table.iter_mut().for_each(|table| table.push(cell.clone()));
            }
            TagEnd::Table => {
                let layout = self.layout.beside(&self.margin());
                for row in self.table.take().map(|table| table.rows(layout)).unwrap_or_default() {
                    self.write("", &row);
                }
                self.owes_gap = true;
            }
            TagEnd::TableHead | TagEnd::Strong | TagEnd::Emphasis => drop(self.styles.pop()),
            TagEnd::Strikethrough => {
                self.styles.pop();
                self.mark("~~");
            }
            TagEnd::Link | TagEnd::Image => {
                let Some((address, start)) = self.links.pop() else { return };
                if self.line.get(start..) != Some(&paint_line(self.style(), &address)) {
                    self.line += &paint(DIM, format!(" ({address})"));
                }
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(PLAIN)
    }

    /// Writes what a style would otherwise say.
    fn mark(&mut self, mark: &str) {
        if !self.layout.has_styles {
            self.line += mark;
        }
    }

    fn open(&mut self, first: String, rest: String) {
        self.end_line();
        self.pay_gap();
        let first = (self.containers.len() < MAX_DEPTH).then_some(first);
        self.containers.push(Container { first, rest });
    }

    fn close(&mut self) {
        self.end_line();
        if self.containers.last().is_some_and(|empty| empty.first.is_some()) {
            self.write("", "");
        }
        self.containers.pop();
    }

    fn end_verbatim(&mut self, indent: &str, style: Style) {
        for line in self.verbatim.take().unwrap_or_default().lines() {
            self.write(indent, &paint_line(style, line));
        }
        self.owes_gap = true;
    }

    fn end_block(&mut self) {
        self.end_line();
        self.owes_gap = true;
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.is_empty() {
            self.write("", &line);
        }
    }

    fn margin(&self) -> String {
        self.containers.iter().take(MAX_DEPTH).map(|open| open.rest.as_str()).collect()
    }

    fn pay_gap(&mut self) {
        if std::mem::take(&mut self.owes_gap) && !self.rows.is_empty() {
            self.rows.push(self.margin());
        }
    }

    fn write(&mut self, indent: &str, line: &str) {
        self.pay_gap();
        let shown = self.containers.iter_mut().take(MAX_DEPTH);
        let first: String =
            shown.map(|open| open.first.take().unwrap_or_else(|| open.rest.clone())).collect();
        let rest = self.margin() + indent;
        // Margins must leave the text some room in a narrow window.
        let is_cramped = self.layout.columns.is_some_and(|all| width(&rest) > all / 2);
        let rows = if is_cramped {
            self.layout.rows("", "", &format!("{first}{indent}{line}"))
        } else {
            self.layout.rows(&(first + indent), &rest, line)
        };
        self.rows.extend(rows);
    }
}

#[cfg(test)]
mod tests;
