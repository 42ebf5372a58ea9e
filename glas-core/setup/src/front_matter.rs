//! The front matter of a rule or a command. It is often not quite YAML, so each entry is read alone.

use serde::de::DeserializeOwned;

#[derive(Default)]
pub(crate) struct FrontMatter<'a>(&'a str);

impl<'a> FrontMatter<'a> {
    /// Also gives the body, which is all of `text` where there is no front matter.
    pub(crate) fn split(text: &'a str) -> (Self, &'a str) {
        let mut lines = text.split_inclusive('\n');
        let is_fence = |line: &str| line.trim_end() == "---";
        let parts = lines.next().filter(|line| is_fence(line)).and_then(|opening| {
            let length: usize = lines.take_while(|line| !is_fence(line)).map(str::len).sum();
            let (front, rest) = text.get(opening.len()..)?.split_at_checked(length)?;
            Some((Self(front), rest.strip_prefix("---")?.trim()))
        });
        parts.unwrap_or((Self::default(), text))
    }

    /// A value on one line. What is no YAML string, such as `[issue]`, is taken as it is written.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        let written = self.entry(key)?;
        let value: String = yaml(&written).unwrap_or(written);
        Some(value.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|it| !it.is_empty())
    }

    /// The items of a list, or a single value.
    pub(crate) fn list(&self, key: &str) -> Vec<String> {
        let Some(written) = self.entry(key) else { return Vec::new() };
        yaml(&written).or_else(|| Some(vec![yaml(&written)?])).unwrap_or_else(|| {
            let written = written.trim();
            let items = written.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let items = items.unwrap_or(written).lines();
            items.map(|line| line.trim().trim_start_matches("- ").to_owned()).collect()
        })
    }

    /// What follows the key's colon, with the lines that go on from it.
    fn entry(&self, key: &str) -> Option<String> {
        let mut lines = self.0.lines();
        let first = lines.find_map(|line| {
            let (name, value) = line.split_once(':')?;
            name.trim_end().eq_ignore_ascii_case(key).then_some(value)
        })?;
        let rest = lines.take_while(|line| !line.starts_with(char::is_alphanumeric));
        Some(rest.fold(first.to_owned(), |entry, line| entry + "\n" + line))
    }
}

fn yaml<T: DeserializeOwned>(value: &str) -> Option<T> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: 4, max_nodes: 1000, max_aliases: 0 },
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(value, options).ok()
}
