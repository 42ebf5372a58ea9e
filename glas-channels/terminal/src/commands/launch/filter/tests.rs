use super::*;

/// Each passes as it is.
const NEEDED: &[&str] = &[
    "█é界 text\r\n\t\x08\x07",
    "\x1b[2;5H\x1b[H\x1b[3A\x1b[K\x1b[2J\x1b[2L\x1b[5X\x1b[3b\x1bM",
    "\x1b7\x1b[2;9r\x1b[r\x1b8",
    "\x1b[38;2;1;2;3m\x1b[4:3m\x1b[0m",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\x1b[?2026h\x1b[?25l\x1b[?2004h\x1b[?1003h\x1b[?1006h\x1b[?1004h",
    "\x1b[>5u\x1b[<u\x1b[>4;2m\x1b=\x1b[5 q",
    "\x1b]8;id=a-1;https://example.com/a;b\x1b\\link\x1b]8;;\x1b\\",
    "\x1b]12;#aabbcc\x1b\\",
    "\x1b[c\x1b[>0q\x1b[6n\x1b[?u\x1b[?2026$p\x1b[14t\x1b]11;?\x07\x1b]4;1;?\x1b\\",
];
/// Nothing of these passes.
const HARMFUL: &[&str] = &[
    "\x1b]52;c;?\x07",
    "\x1b]52;c;aGk=\x07",
    "\x1b]2;PAYLOAD\x07\x1b[21t\x1b[20t",
    "\x1bP$qPAYLOAD\x1b\\",
    "\x1bP+q5041594c4f4144\x1b\\",
    "\x1bPtmux;\x1b\x1b]52;c;aGk=\x07\x1b\\",
    "\x1bP1000p",
    "\x1b_Ga=q,t=f;PAYLOAD\x1b\\",
    "\x1b]1337;File=name=PAYLOAD:aGk=\x07",
    "\x1b]5113;ac=send;id=PAYLOAD\x1b\\",
    "\x1b]50;?\x07\x1b]7;file:///PAYLOAD\x07",
    "\x1b]4;PAYLOAD;?\x07\x1b]10;#000000\x07\x1b]11;?;PAYLOAD\x07",
    "\x1b]8;;file:///PAYLOAD\x1b\\",
    "\x1b]8;;https://example.com/\u{9c}\u{9b}21t\x1b\\",
    "\x05\x1bZ\x0e\x1b(0\x1b#8",
    "\x1b[3J\x1b[?3J\x1b[03J\x1bc\x1b[!p",
    "\x1b[5n\x1b[5i\x1b[8;1;1t\x1b[?3h\x1b[?6h\x1b[?1001h\x1b[1;2;3;4;5T\x1b[12l",
    "\x1b[1;1;1;1;9;9*y",
];

/// Whole and broken sequences of both kinds, with noise between them.
pub(crate) fn hostile_output(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..12 {
        let list = if random.bool() { NEEDED } else { HARMFUL };
        let piece = random.choice(list).unwrap().as_bytes();
        let end = if random.bool() { piece.len() } else { random.usize(..piece.len()) };
        bytes.extend(&piece[..end]);
        match random.u8(..4) {
            0 => bytes.push(random.u8(..)),
            1 => {
                let (first, second) = (random.u16(..) >> random.u8(..16), random.u8(..30));
                let second = if random.bool() { format!(";{second}") } else { String::new() };
                bytes.extend(format!("\x1b[{first}{second}{}", random.char('@'..='~')).bytes());
            }
            _ => {}
        }
    }
    bytes
}

#[test]
fn what_agents_need_passes_and_the_rest_does_not() {
    let mut filter = Filter::default();
    for needed in NEEDED {
        assert_eq!(filter.pass(needed.as_bytes()).text, *needed);
        for harmful in HARMFUL {
            assert_eq!(filter.pass(harmful.as_bytes()).text, "", "{harmful:?}");
        }
    }
    assert_eq!(filter.pass("\u{9b}21t\u{9d}".as_bytes()).text, "21t");
}

#[test]
fn any_output_gives_the_same_whole_sequences_however_it_is_cut() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..1000 {
        let bytes = hostile_output(&mut random);
        let whole = Filter::default().pass(&bytes).text;
        let (mut filter, (first, second)) =
            (Filter::default(), bytes.split_at(random.usize(..=bytes.len())));
        let parts = [first].into_iter().chain(second.chunks(random.usize(1..9)));
        assert_eq!(parts.map(|part| filter.pass(part).text).collect::<String>(), whole);

        assert!(!whole.contains(|it: char| it.is_control() && !"\x1b\x07\x08\t\n\r".contains(it)));
        for sequence in whole.split('\x1b').skip(1) {
            let is_known = match sequence.strip_prefix(']') {
                Some(rest) => ["4;", "8;", "11;?", "12;#"].iter().any(|it| rest.starts_with(it)),
                None => sequence.starts_with(['[', '\\', '7', '8', 'M', '=', '>']),
            };
            let is_barred = ["[3J", "[21t", "[5n"].iter().any(|it| sequence.starts_with(it));
            assert!(is_known && !is_barred, "{sequence:?} of {:?}", bytes.escape_ascii());
        }
    }
}

#[test]
fn a_copy_is_plain_text_and_an_endless_sequence_is_given_up() {
    let mut filter = Filter::default();
    let copy = format!("\x1b]52;c;{}\x07", STANDARD.encode("a\x1b[201~\r\n\tb"));
    assert_eq!(filter.pass(copy.as_bytes()).copy.unwrap(), "a[201~\n\tb");
    let endless = format!("\x1b]52;c;{}", "A".repeat(MAX_SEQUENCE_BYTES + 9));
    assert!(filter.pass(endless.as_bytes()).text.ends_with("AAA"));
}

#[test]
fn the_shells_keyboard_flags_are_out_of_reach_and_each_setting_is_undone() {
    let mut filter = Filter::default();
    let mut pass = |text: &str| filter.pass(text.as_bytes()).text;
    assert_eq!(pass("\x1b[<9u"), "");
    assert_eq!(pass("\x1b[>1u\x1b[=4;2u"), "\x1b[>1u\x1b[<u\x1b[>5u");
    assert_eq!(pass("\x1b[?47h\x1b[>7u"), "\x1b[<u\x1b[?1049h\x1b[>7u");
    pass("\x1b[?1000;2026h\x1b[?25l\x1b[>4;1m\x1b=\x1b[3 q\x1b]12;#000000\x07\x1b[2;3r");
    assert_eq!(
        filter.modes.undo(),
        "\x1b[<u\x1b[?1000l\x1b[?2026l\x1b[?25h\x1b[>4m\x1b>\x1b[0 q\x1b]112\x1b\\\x1b[r\x1b[?1049l\x1b[m"
    );
    assert_eq!(
        filter.modes.redo(),
        "\x1b[?1049h\x1b[>7u\x1b[?1000h\x1b[?2026h\x1b[?25l\x1b[>4;1m\x1b=\x1b[3 q\x1b]12;#000000\x1b\\\x1b[2;3r"
    );
}

#[test]
fn a_mode_that_may_have_started_on_is_saved_and_restored() {
    let mut filter = Filter::default();
    let passed = filter.pass(b"\x1b[?1007h\x1b[?1007l\x1b]12;?\x07");
    assert_eq!(passed.text, "\x1b[?1007s\x1b[?1007h\x1b[?1007l");
    assert_eq!(filter.modes.undo(), "\x1b[?1007r\x1b[m");
}
