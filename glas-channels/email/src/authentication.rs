//! Whether the operator's own server vouches for a sender, in `Authentication-Results` (RFC 8601).

/// A word, or the `=` between two.
#[derive(Debug, PartialEq)]
enum HeaderToken {
    Word(String),
    Equals,
}

/// The header's clauses, without comments; `None` if a comment or a quotation is left open.
///
/// A sender chooses some of the values, so a `;` or `=` inside either must count for nothing.
fn clauses(header: &str) -> Option<Vec<Vec<HeaderToken>>> {
    let (mut clauses, mut word) = (vec![Vec::new()], String::new());
    let (mut comments, mut quoted) = (0_usize, false);
    let mut characters = header.chars().chain([' ']);
    while let Some(character) = characters.next() {
        match character {
            '\\' if quoted => word.push(characters.next()?),
            '\\' if comments > 0 => drop(characters.next()),
            '"' if comments == 0 => quoted = !quoted,
            _ if quoted => word.push(character),
            ')' => comments = comments.checked_sub(1)?,
            '(' if comments > 0 => comments += 1,
            _ if comments > 0 => {}
            '(' | ';' | '=' | ' ' | '\t' | '\r' | '\n' => {
                let clause = clauses.last_mut()?;
                // A value may hold `=` itself, and must not begin another pair with it.
                if character == '='
                    && !word.is_empty()
                    && clause.last() == Some(&HeaderToken::Equals)
                {
                    word.push(character);
                    continue;
                }
                if !word.is_empty() {
                    clause.push(HeaderToken::Word(std::mem::take(&mut word).to_ascii_lowercase()));
                }
                match character {
                    '(' => comments = 1,
                    '=' => clause.push(HeaderToken::Equals),
                    ';' => clauses.push(Vec::new()),
                    _ => {}
                }
            }
            _ => word.push(character),
        }
    }
    (comments == 0 && !quoted).then_some(clauses)
}

fn pairs(clause: &[HeaderToken]) -> impl Iterator<Item = (&str, &str)> {
    clause.windows(3).filter_map(|tokens| match tokens {
        [HeaderToken::Word(key), HeaderToken::Equals, HeaderToken::Word(value)] => {
            Some((&**key, &**value))
        }
        _ => None,
    })
}

/// Checks the topmost header, the only one that a sender cannot have written.
pub(crate) fn check(
    header: Option<&str>,
    authserv_id: &str,
    sender: &lettre::Address,
) -> Result<(), &'static str> {
    let clauses = clauses(header.ok_or("it has no Authentication-Results header")?);
    let clauses = clauses.ok_or("its Authentication-Results header is malformed")?;
    let server = clauses.first().and_then(|clause| clause.first());
    if server != Some(&HeaderToken::Word(authserv_id.to_ascii_lowercase())) {
        return Err("its topmost Authentication-Results header does not begin with `authserv_id`");
    }
    let vouches = |clause: &Vec<HeaderToken>| {
        let mut pairs = pairs(clause);
        let (key, wanted) = match pairs.next() {
            Some(("dmarc", "pass")) => ("header.from", sender.domain()),
            Some(("dkim", "pass")) => ("header.d", sender.domain()),
            Some(("auth", "pass")) => ("smtp.auth", sender.as_ref()),
            _ => return false,
        };
        pairs.find(|(found, _)| *found == key).is_some_and(|(_, value)| value == wanted)
    };
    if clauses.iter().skip(1).any(vouches) {
        Ok(())
    } else {
        Err("neither DMARC, DKIM nor a login passed for its From address")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(header: &str) -> bool {
        check(Some(header), "MX.test", &"ann@example.org".parse().unwrap()).is_ok()
    }

    #[test]
    fn a_pass_for_the_senders_own_domain_or_login_counts() {
        for header in [
            "mx.test; dmarc=pass header.from=example.org",
            " MX.TEST 1;\r\n\tspf=none;\r\n DMARC = Pass (p=REJECT (nested)) header.from=Example.org\r\n",
            "mx.test (the server); dkim=pass header.b=\"a;b\" header.s=x= header.d=\"example.org\"",
            "mx.test; auth=pass smtp.auth=ann@example.org",
        ] {
            assert!(passes(header), "{header}");
        }
    }

    #[test]
    fn nothing_that_a_sender_chooses_counts() {
        for header in [
            "",
            "mx.test; none",
            "other.test; dmarc=pass header.from=example.org",
            "mx.test.evil.test; dmarc=pass header.from=example.org",
            "mx.test; dmarc=fail header.from=example.org",
            "mx.test; dmarc=pass",
            "mx.test; dmarc=pass header.from=evil.test",
            "mx.test; dkim=pass header.d=notexample.org",
            "mx.test; dkim=pass header.d=evil.test header.d=example.org",
            "mx.test; dkim=pass header.i=header.d=example.org",
            "mx.test; dkim=pass header.d=evil.test; dkim=fail header.d=example.org",
            "mx.test; spf=pass smtp.mailfrom=ann@example.org",
            "mx.test; auth=pass smtp.auth=bob@example.org",
            "mx.test; spf=pass smtp.mailfrom=\"x; dmarc=pass header.from=example.org \"@evil.test",
            "mx.test; spf=pass (a\\); dmarc=pass header.from=example.org ) smtp.helo=evil.test",
            "mx.test; spf=pass (x); dmarc=pass header.from=example.org is allowed)",
            "mx.test; dmarc=pass header.from=example.org (open",
        ] {
            assert!(!passes(header), "{header}");
        }
    }
}
