use super::super::filter::tests::hostile_output;
use super::*;

/// A display, and the terminal that it writes to, on which a shell has left a line.
struct Desk {
    display: Display,
    terminal: vt100::Parser,
}

impl Desk {
    fn new() -> Self {
        let size = TerminalSize { rows: 6, columns: 20 };
        let (rows, columns) = not_zero(size);
        let (mut display, mut terminal) =
            (Display::new(size), vt100::Parser::new(rows, columns, 99));
        terminal.process(b"$ launch\r\n");
        display.give_to(Owner::Agent);
        Self { display, terminal }
    }

    fn screen(&mut self) -> &vt100::Screen {
        self.terminal.process(self.display.take().as_bytes());
        self.terminal.screen()
    }

    fn resize(&mut self, size: TerminalSize) {
        self.screen();
        let (rows, columns) = not_zero(size);
        self.terminal.set_size(rows, columns);
        self.display.resize(size);
    }
}

#[test]
fn a_question_hides_the_agent_whose_screen_is_whole_afterwards() {
    let mut desk = Desk::new();
    desk.display.draw(b"\x1b[?1049h\x1b[?1003h\x1b[?25l\x1b[?2026h\x1b[31mbefore\x1b[3;");
    desk.display.cover(&["Allow?".into()]);
    desk.display.draw(b"2Hduring\x1b[c\x1b[?2004h");
    desk.resize(TerminalSize { rows: 5, columns: 12 });
    let screen = desk.screen();
    assert_eq!((screen.contents().as_str(), screen.hide_cursor()), ("Allow?", false));
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);

    desk.display.give_to(Owner::Agent);
    assert!(desk.display.out.ends_with("\x1b[c"));
    let mirrored = desk.display.mirror.screen().state_formatted();
    assert_eq!(desk.screen().state_formatted(), mirrored);
    assert_eq!(desk.screen().contents(), "before\n\n during");
    desk.display.close();
    assert_eq!(desk.screen().contents(), "$ launch");
}

#[test]
fn a_banner_leaves_no_trace_on_the_main_screen_or_in_the_scrollback() {
    let mut desk = Desk::new();
    desk.display.draw(b"1\r\n2");
    desk.display.set_banner(vec!["news".into()]);
    desk.display.draw(b"\r\n3\r\n4\r\n5\r\n6\r\n7\r\n8");
    assert_eq!(desk.screen().contents().replace(' ', ""), "news\n4\n5\n6\n7\n8");
    desk.display.set_banner(Vec::new());
    assert_eq!(desk.screen().contents(), "3\n4\n5\n6\n7\n8");
    desk.terminal.screen_mut().set_scrollback(99);
    assert_eq!(desk.screen().contents(), "$ launch\n1\n2\n3\n4\n5");
}

#[test]
fn lines_that_scroll_away_behind_a_question_reach_the_scrollback() {
    let mut desk = Desk::new();
    desk.display.draw(b"1\r\n\x1b[31m2");
    desk.display.cover(&["Allow?".into()]);
    desk.display.draw(b"\r\n3\r\n4\r\n5\r\n6\r\n7\r\n8\r\n9");
    desk.display.give_to(Owner::Agent);
    assert_eq!(desk.screen().contents(), "4\n5\n6\n7\n8\n9");
    assert_eq!(desk.screen().fgcolor(), vt100::Color::Idx(1));
    desk.terminal.screen_mut().set_scrollback(99);
    assert_eq!(desk.screen().contents(), "$ launch\n1\n2\n3\n4\n5");
}

#[test]
fn no_output_shows_through_a_question_or_outlasts_the_end() {
    let mut random = fastrand::Rng::with_seed(3);
    let at_first = Desk::new().screen().input_mode_formatted();
    for _ in 0..300 {
        let mut desk = Desk::new();
        desk.display.draw(&hostile_output(&mut random));
        desk.display.set_banner(vec!["news".into()]);
        desk.resize(TerminalSize { rows: random.u16(1..9), columns: random.u16(6..30) });
        desk.display.draw(&hostile_output(&mut random));
        desk.display.cover(&["Allow?".into()]);
        assert_eq!(desk.screen().contents(), "Allow?");
        desk.display.draw(&hostile_output(&mut random));
        assert_eq!(desk.display.take(), "");
        if random.bool() {
            desk.display.give_to(Owner::Agent);
        }
        desk.display.close();
        let screen = desk.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.input_mode_formatted(), at_first);
        assert_eq!(screen.attributes_formatted(), "\x1b[m");
    }
}

#[test]
fn a_new_width_ends_the_scroll_region_on_the_terminal_too() {
    let mut desk = Desk::new();
    desk.display.draw(b"\x1b[3;4r");
    desk.resize(TerminalSize { rows: 6, columns: 12 });
    assert!(desk.display.take().contains("\x1b[r"));
}
