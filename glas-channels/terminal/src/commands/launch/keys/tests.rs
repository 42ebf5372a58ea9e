use super::*;

const INPUTS: &[(&str, Kind)] = &[
    ("a", Kind::Text(b'a')),
    ("\r", Kind::Enter),
    ("\x1b\r", Kind::Enter),
    ("\x1bOM", Kind::Enter),
    ("\x1b[13u", Kind::Enter),
    ("\x1b[13;2u", Kind::Enter),
    ("\x1b[57414u", Kind::Enter),
    ("\x1b[27;5;13~", Kind::Enter),
    ("\x1b[13;1:3u", Kind::Report),
    ("\t", Kind::Tab),
    ("\x1b[9;129u", Kind::Tab),
    ("\x1b[27u", Kind::Escape),
    ("\x1a", Kind::Control(b'z')),
    ("\x1b[122;69u", Kind::Control(b'z')),
    ("\x1b[1103::122;5u", Kind::Control(b'z')),
    ("\x1b[27;5;122~", Kind::Control(b'z')),
    ("\x1b[122;6u", Kind::OtherKey),
    ("\x1c", Kind::Control(b'\\')),
    ("\x1b[92;5u", Kind::Control(b'\\')),
    ("\x1b[121u", Kind::Text(b'y')),
    ("\x1bOA", Kind::Up),
    ("\x1b[6~", Kind::PageDown),
    ("\x1bb", Kind::OtherKey),
    ("\x1b[<0;13;9M", Kind::MousePress),
    ("\x1b[<32;13;9M", Kind::MouseDrag),
    ("\x1b[<0;13;9m", Kind::MouseRelease),
    ("\x1b[<35;13;9M", Kind::Report),
    ("\x1b[<65;13;9M", Kind::Report),
    ("\x1b[M yy", Kind::MousePress),
    ("\x1b[I", Kind::Report),
    ("\x1b[13;9R", Kind::Report),
    ("\x1b[?13u", Kind::Report),
    ("\x1b[?62;22c", Kind::Report),
    ("\x1b[?2026;2$y", Kind::Report),
    ("\x1b[4;600;800t", Kind::Report),
    ("\x1b]11;rgb:00/00/00\x07", Kind::Report),
    ("\x1b]4;1;rgb:00/00/00\x1b\\", Kind::Report),
    ("\x1bP>|kitty(0.40)\x1b\\", Kind::Report),
];

#[test]
fn each_input_is_known_however_it_is_cut() {
    let all: String = INPUTS.iter().map(|(bytes, _)| *bytes).collect();
    let expected: Vec<_> =
        INPUTS.iter().map(|(bytes, kind)| Input { kind: *kind, bytes: (*bytes).into() }).collect();
    for size in [1, 2, 7, all.len()] {
        let mut reader = KeyReader::default();
        let read: Vec<_> = all.as_bytes().chunks(size).flat_map(|part| reader.read(part)).collect();
        assert_eq!((read, reader.timeout()), (expected.clone(), None));
    }
}

#[test]
fn a_paste_holds_no_keys_and_esc_alone_is_a_key() {
    let mut reader = KeyReader::default();
    let pasted = b"\x1b[200~y\r\x1a\x1b[13u\x1b[20\x1b[201~";
    let read: Vec<_> = pasted.chunks(3).flat_map(|part| reader.read(part)).collect();
    assert!(read.iter().all(|input| matches!(input.kind, Kind::Pasted | Kind::PasteMark)));
    assert_eq!((reader.read(b"\x1b"), reader.timeout()), (Vec::new(), Some(KEY_TIMEOUT)));
    assert_eq!(reader.give_up().kind, Kind::Escape);
}

#[test]
fn no_byte_is_lost_or_changed() {
    let mut random = fastrand::Rng::with_seed(1);
    let alphabet = b"\x1b\x1b\x1b[[]PO\\M201;:~u<\x07\r\xff";
    for _ in 0..2000 {
        let bytes: Vec<_> = (0..40).map(|_| *random.choice(alphabet).unwrap()).collect();
        let mut reader = KeyReader::default();
        let mut read: Vec<_> =
            bytes.chunks(random.usize(1..9)).flat_map(|part| reader.read(part)).collect();
        read.push(reader.give_up());
        assert_eq!(read.into_iter().flat_map(|input| input.bytes).collect::<Vec<_>>(), bytes);
    }
}
