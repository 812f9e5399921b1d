//! Keeps a token out of reports, however a service spells it when it echoes it.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use regex::Regex;

pub struct Redactor(Regex);

impl Redactor {
    pub fn new(token: &str) -> anyhow::Result<Redactor> {
        let encoded = [token.to_owned(), format!("Bearer {token}")].into_iter().flat_map(|text| {
            [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD].map(|base64| base64.encode(&text))
        });
        // Some cases send the token with another ending, which would give away all the rest.
        let most = Some(without_last_character(token)).filter(|most| most.len() > 3);
        let forms = encoded.chain([token].into_iter().chain(most).map(String::from));
        let patterns: Vec<String> =
            forms.map(|form| form.chars().map(spellings).collect()).collect();
        Ok(Redactor(Regex::new(&patterns.join("|"))?))
    }

    pub fn apply(&self, text: &str) -> String {
        self.0.replace_all(text, "<token>").into_owned()
    }
}

pub fn without_last_character(token: &str) -> &str {
    &token[..token.floor_char_boundary(token.len().saturating_sub(1))]
}

/// A pattern for `c` as itself, and as JSON, a string literal, a URL or HTML may escape it, even twice.
fn spellings(c: char) -> String {
    let (plain, code) = (regex::escape(&c.to_string()), u32::from(c));
    let numbered =
        format!(r"(?i:\\+(?:u00|x){code:02x}|%(?:25)*{code:02x}|&#x0*{code:x};)|&#0*{code};");
    match c.is_ascii_alphanumeric() {
        true => format!("(?:{numbered}|{plain})"),
        false => format!(r"(?:{numbered}|&[a-z]+;|\\*{plain})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_hidden_in_every_spelling() {
        let redactor = Redactor::new("a/b+c=").unwrap();
        for echo in [
            "a/b+c=",
            r"a\/b+c=",
            r"a\\\/b+c=",
            r"a\u002fb\u002Bc\u003d",
            r"\x61/b+c=",
            "a%2Fb%2bc%3D",
            "a%252Fb+c=",
            "a&#x2F;b&#43;c&equals;",
            "YS9iK2M9",
        ] {
            assert_eq!(redactor.apply(&format!("bad {echo}!")), "bad <token>!");
        }
        assert_eq!(redactor.apply("a/b+d="), "a/b+d=");
    }
}
