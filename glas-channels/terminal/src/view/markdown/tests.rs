//! Markdown as it is rendered, whole and in pieces.

use super::*;
use crate::fixtures::{columns, plain};

const SAMPLE: &str = "# Findings\n\nThe sum is **rounded twice**, in `total()` and *again* in \
    [the report](https://example.com/r).\nSee <https://example.com> and [1].\n\n\
    1. Round once\n   - in `total`\n   - [x] tested\n2. ~~Guess~~ Measure\n\n\
    > A cent is lost\n> each time.\n\n```py\ndef total():\n\n\treturn 1\n```\n\n---\n\n\
    | File | Lines | Why |\n|---|--:|---|\n| total.py | 2 | It rounded each line of the order |\n\
    | 合計.py | 14 | New |\n\n<b>Done</b>\n";

#[test]
fn each_kind_of_block() {
    let bare = Layout { has_styles: false, ..columns(24) };
    let shown = [columns(44), bare].map(|layout| plain(&whole("│ ", SAMPLE, layout)));
    let trimmed: Vec<_> = shown.iter().flat_map(|text| text.lines()).map(str::trim_end).collect();
    insta::assert_snapshot!(trimmed.join("\n"));
}

#[test]
fn pieces_give_the_same_rows_as_the_whole_and_so_does_crlf() {
    let (mut stream, mut rows) = (MarkdownStream::default(), Vec::new());
    for c in SAMPLE.chars() {
        stream.push(&c.to_string());
        rows.extend(stream.settle(columns(40)));
    }
    assert!(rows.len() > 15, "{rows:?}");
    rows.extend(stream.finish(columns(40)));
    assert_eq!(rows, render(SAMPLE, columns(40)));
    assert_eq!(whole("", &SAMPLE.replace('\n', "\r\n"), columns(40)), joined(&rows));
}

#[test]
fn nothing_steers_the_terminal_and_no_address_is_hidden() {
    let text = "\x1b[2J &#27;]8;; &#x202e; a&#10;b&#13;c [safe](http://a.test/&#27;x) ![](b.png) \
        `\x07`\n\n```\n\u{9b}\n```\n\n[ref]\n\nText\n\n[ref]: http://c.test";
    let shown = whole("│ ", text, columns(200));
    assert!(
        shown.split('\x1b').skip(1).all(|rest| rest.starts_with('[') && !rest.starts_with("[2J"))
    );
    let shown = plain(&shown);
    for part in [r"\u{1b}[2J \u{1b}]8;; \u{202e} a b\rc", r"safe (http://a.test/\u{1b}x)", "b.png"]
    {
        assert!(shown.contains(part), "{shown}");
    }
    assert!(shown.contains(r"\u{9b}") && shown.contains("[ref]: http://c.test"), "{shown}");
}

#[test]
fn huge_and_deep_texts_keep_their_words_and_their_margin() {
    let wide = format!("{0}|\n{1}|\n{0}|\n", "|h".repeat(900), "|-".repeat(900));
    let fenced = format!("```\n{}```\n", "# code\n".repeat(5000));
    for text in [">".repeat(99_999), "- ".repeat(30_000), "*[".repeat(30_000), wide, fenced] {
        let shown = whole("│ ", &format!("{text}\n\nend"), columns(30));
        assert!(shown.lines().all(|row| row.starts_with("│ ") && width(row) <= 30));
        assert!(shown.ends_with("│ end\n") && shown.len() < 40 * text.len());
        assert_eq!(shown.matches("# code").count(), text.matches("# code").count());
    }
    assert_eq!(whole("", &"x".repeat(1 << 20), columns(64)).matches('x').count(), 1 << 20);
}

#[test]
fn marks_within_a_name_or_a_formula_stay_and_emphasis_is_still_rendered() {
    let shown = |text| plain(&whole("", text, columns(80))).trim_end().to_owned();
    for text in [
        "__init__.py and src/__main__.py",
        "pkg/__pycache__/, __name__ and self.__dict__",
        "_draft_.md, docs/_old_ and _get_(x)",
        "a*b*c, a***b***c",
        "2*3 + 4*5 and 2**3 + 4**5",
        "src/*.rs and lib/*.rs",
        "a/**/b and c/**/d",
        "*.test.*",
    ] {
        assert_eq!(shown(text), text);
    }
    for (text, meant) in [
        (
            "It is _so_. And *so*, (**so**) and __quite so__!",
            "It is so. And so, (so) and quite so!",
        ),
        ("**__init__.py** and **.gitignore**", "__init__.py and .gitignore"),
        ("**yes**/**no**, ***both***", "yes/no, both"),
        ("这是**重点**内容", "这是重点内容"),
    ] {
        assert_eq!(shown(text), meant);
    }
}
