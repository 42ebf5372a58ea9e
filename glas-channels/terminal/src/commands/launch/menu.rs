//! Glas's own menu, which works whatever the agent does.

use super::keys::Kind;
use crate::view::layout::Layout;
use crate::view::{BOLD, DIM, YELLOW, block, count, paint};

/// Ctrl with this opens it.
pub(super) const KEY: u8 = b'\\';
/// So does Ctrl-C, pressed this often in a row. No agent needs as many to leave.
pub(super) const INTERRUPTS: usize = 4;

pub(super) struct Menu {
    /// The agent's text for the clipboard, as it was when the menu opened.
    pub(super) offered: Option<String>,
}

pub(super) enum MenuChoice {
    Back,
    End,
    Copy(String),
}

impl Menu {
    pub(super) fn rows(&self, agent: &str, (height, columns): (usize, usize)) -> Vec<String> {
        let choice = |key, what: &str| format!("  {}  {what}", paint(BOLD, format!("{key:<3}")));
        let mut rows = vec![
            paint(YELLOW.bold(), "Glas"),
            choice("q", &format!("end {agent} now; its changes are kept")),
            choice("Esc", "go back"),
        ];
        if let Some(text) = &self.offered {
            let size = count(text.chars().count(), "character");
            rows.push(choice("c", &format!("copy this text from the sandbox ({size}):")));
            let layout = Layout { columns: Some(columns), has_styles: true };
            let margin = paint(DIM, "       │ ");
            let lines = block("", glas_core::text::head(text, height * columns));
            rows.extend(lines.lines().flat_map(|line| layout.rows(&margin, &margin, line)));
            if rows.len() >= height {
                rows.truncate(height.saturating_sub(2));
                rows.push(paint(YELLOW, "       … and more"));
            }
        }
        rows.push(String::new());
        rows.truncate(height);
        rows
    }

    pub(super) fn press(&mut self, key: Kind) -> Option<MenuChoice> {
        match key {
            Kind::Text(b'q' | b'Q') => Some(MenuChoice::End),
            Kind::Text(b'c' | b'C') => self.offered.take().map(MenuChoice::Copy),
            Kind::Escape | Kind::Enter => Some(MenuChoice::Back),
            _ => None,
        }
    }
}
