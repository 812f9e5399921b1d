//! Quotes and expansions, with the commands that are nested in them.

use super::hazards::Use;
use super::scanner::{
    Malformed, NESTING, Scanner, Step, after_any, after_continuations, is_name_character, require,
    split_name,
};
use super::words::Text;

const SPECIAL_PARAMETERS: [char; 7] = ['@', '*', '#', '?', '$', '!', '-'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    None,
    Double,
    Arithmetic,
}

/// Text up to a closing character. The host gives up where shells disagree on what ends it.
pub struct Region {
    /// The character that nests, if any does.
    open: Option<char>,
    /// Without one, the region goes to the end of the text.
    close: Option<char>,
    refused: &'static str,
    quoting: Quoting,
}

impl Region {
    const fn quotes(close: char, refused: &'static str) -> Region {
        Region { open: None, close: Some(close), refused, quoting: Quoting::Double }
    }

    const fn brackets(open: char, close: char, refused: &'static str) -> Region {
        Region { open: Some(open), close: Some(close), refused, quoting: Quoting::Arithmetic }
    }
}

pub const HERE_DOCUMENT: Region = Region { close: None, ..DOUBLE_QUOTES };
pub const ARITHMETIC: Region = Region::brackets('(', ')', ";#}");
pub const LOOP_ARITHMETIC: Region = Region::brackets('(', ')', "#}");
pub const SUBSCRIPT: Region = Region::brackets('[', ']', "\"}");
pub const ASSIGNED_SUBSCRIPT: Region = Region::brackets('[', ']', " \t\n\r\x0b\x0c;&|<>()");
const OLD_ARITHMETIC: Region = Region::brackets('[', ']', ";|&<>()[\n'\"\\#");
const DOUBLE_QUOTES: Region = Region::quotes('"', "");
const SINGLE_QUOTES_IN_ARITHMETIC: Region = Region::quotes('\'', "()[];\"}");
const DOUBLE_QUOTES_IN_ARITHMETIC: Region = Region::quotes('"', "()[];}");
const SINGLE_QUOTES_IN_QUOTED_PARAMETER: Region = Region::quotes('\'', "\"}[]");

impl Scanner<'_> {
    /// Takes one character, or one whole quote or expansion.
    pub fn piece(&mut self, quoting: Quoting, text: &mut Text) -> Step {
        if !self.quote_or_expansion(quoting, text)? {
            self.character(text)?;
        }
        Ok(())
    }

    fn character(&mut self, text: &mut Text) -> Step {
        let character = self.rest().chars().next().ok_or(Malformed)?;
        text.push(character);
        self.at += character.len_utf8();
        Ok(())
    }

    /// Takes an escape, a quote or an expansion, if one starts here.
    pub fn quote_or_expansion(&mut self, quoting: Quoting, text: &mut Text) -> Step<bool> {
        let start = self.at;
        match (self.rest().as_bytes(), quoting) {
            ([b'\\', b'\n', ..], _) => self.at += 2,
            ([b'\\', b'$' | b'`' | b'"' | b'\\', ..], _)
            | ([b'\\', ..], Quoting::None | Quoting::Arithmetic) => {
                self.take("\\");
                self.character(text)?;
            }
            ([b'\'', ..], Quoting::None) => {
                let (inner, rest) = self.rest()[1..].split_once('\'').ok_or(Malformed)?;
                text.push_str(inner);
                self.skip_to(rest);
            }
            ([b'\'', ..], Quoting::Arithmetic) => {
                self.region("'", &SINGLE_QUOTES_IN_ARITHMETIC, text)?;
            }
            ([b'"', ..], Quoting::None) => self.region("\"", &DOUBLE_QUOTES, text)?,
            ([b'"', ..], Quoting::Arithmetic) => {
                self.region("\"", &DOUBLE_QUOTES_IN_ARITHMETIC, text)?;
            }
            ([b'<' | b'>', ..], Quoting::None) if self.operator(&["<(", ">("])?.is_some() => {
                self.at += 2;
                self.substitution(")")?;
                text.value.push_str(&self.line[start..self.at]);
            }
            ([b'`', ..], _) => {
                self.backticks(quoting, text)?;
                text.value.push_str(&self.line[start..self.at]);
            }
            ([b'$', ..], _) => return self.dollar(quoting, text),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn dollar(&mut self, quoting: Quoting, text: &mut Text) -> Step<bool> {
        let start = self.at;
        match (self.operator(&["$$", "$((", "$(", "${", "$[", "$'", "$\""])?, quoting) {
            (Some("$'"), Quoting::None) => {
                let (value, rest) = escaped_string(&self.rest()[2..])?;
                text.push_str(&value);
                self.skip_to(rest);
                return Ok(true);
            }
            (Some("$'"), Quoting::Arithmetic) => {
                let (value, _) = escaped_string(&self.rest()[2..])?;
                require(!value.contains(['(', ')', '[', ']', ';', '"', '}', '\'']))?;
                text.push_str(&value);
                return self.region("$'", &SINGLE_QUOTES_IN_ARITHMETIC, text).map(|()| true);
            }
            (Some("$\""), Quoting::None) => {
                return self.region("$\"", &DOUBLE_QUOTES, text).map(|()| true);
            }
            (Some("$$"), _) => self.process_id()?,
            (Some("$(("), _) if self.deeper(|inner| inner.arithmetic("$((", &ARITHMETIC))? => {}
            (Some("$((" | "$("), _) => {
                self.take("$(");
                text.printed += &self.substitution(")")?;
            }
            (Some("${"), _) => self.braces(quoting, text)?,
            (Some("$["), _) => self.deeper(|inner| inner.subscript_after("$[", &OLD_ARITHMETIC))?,
            _ if self.rest()[1..].starts_with(starts_parameter) => self.at += 1,
            _ => return Ok(false),
        }
        text.value.push_str(&self.line[start..self.at]);
        Ok(true)
    }

    /// Takes `$$`. Before a quote, its second `$` could be taken for the start of `$'…'`.
    fn process_id(&mut self) -> Step {
        self.take("$$");
        let Some(quoted) = after_continuations(self.rest()).strip_prefix('\'') else {
            return Ok(());
        };
        let (inner, rest) = quoted.split_once('\'').ok_or(Malformed)?;
        require(!(inner.contains('\\') && rest.contains('\'')))
    }

    /// Takes `opener`, the region and its closing character.
    pub fn region(&mut self, opener: &str, region: &Region, text: &mut Text) -> Step {
        self.take(opener);
        let mut depth = 0;
        while let Some(next) = self.peek()? {
            if Some(next) == region.close && depth == 0 {
                self.at += 1;
                return Ok(());
            }
            // `16#ff` and `$#` start no comment.
            let follows_base = |before: char| before.is_ascii_digit() || before == '$';
            let is_number = next == '#' && self.line[..self.at].ends_with(follows_base);
            require(!region.refused.contains(next) || is_number)?;
            if Some(next) == region.open {
                depth += 1;
                require(self.depth + depth <= NESTING)?;
            } else if Some(next) == region.close {
                depth -= 1;
            } else if region.close == Some('\'') && self.take("\\'") {
                text.push_str("\\'");
                continue;
            }
            self.piece(region.quoting, text)?;
        }
        require(region.close.is_none())
    }

    /// Takes `opener` and arithmetic up to `))`. Takes nothing if it ends in one `)`, as a subshell does.
    pub fn arithmetic(&mut self, opener: &str, region: &Region) -> Step<bool> {
        let (start, commands) = (self.at, self.found.commands.len());
        let mut expression = Text::default();
        self.region(opener, region, &mut expression)?;
        self.at -= 1;
        if self.operator(&["))"])?.is_none() {
            self.at = start;
            self.found.commands.truncate(commands);
            return Ok(false);
        }
        self.take("))");
        self.found.hazards.note(&expression, Use::Arithmetic).map(|()| true)
    }

    pub fn subscript(&mut self, region: &Region) -> Step {
        self.found.hazards.reads_subscript = true;
        self.subscript_after("[", region)
    }

    fn subscript_after(&mut self, opener: &str, region: &Region) -> Step {
        let mut expression = Text::default();
        self.region(opener, region, &mut expression)?;
        self.found.hazards.note(&expression, Use::Arithmetic)
    }

    fn backticks(&mut self, quoting: Quoting, text: &mut Text) -> Step {
        let mut inner = Text::default();
        self.take("`");
        while !self.take("`") {
            match self.rest().as_bytes() {
                [b'\\', b'\n', ..] => {
                    self.at += 2;
                    continue;
                }
                [b'\\', b'$' | b'`' | b'\\', ..] => self.at += 1,
                [b'\\', b'"', ..] if quoting != Quoting::None => self.at += 1,
                _ => {}
            }
            self.character(&mut inner)?;
        }
        text.printed += &self.apart(&inner.value, |line| line.in_new_scope(Scanner::whole_line))?;
        Ok(())
    }

    /// Takes `${…}`: a parameter, or after a space or `|`, commands.
    fn braces(&mut self, quoting: Quoting, text: &mut Text) -> Step {
        self.take("${");
        let inside = after_continuations(self.rest());
        if let Some(commands) = inside.strip_prefix([' ', '\t', '\n', '|']) {
            self.skip_to(commands);
            text.printed += &self.substitution("}")?;
            return Ok(());
        }
        let inner = self.deeper(|scanner| scanner.parameter(quoting != Quoting::None))?;
        if inside.starts_with('!') {
            self.found.hazards.reads_variable = true;
            self.found.hazards.note(&inner, Use::Name)?;
        }
        text.literal += &inner.literal;
        text.printed += &inner.printed;
        Ok(())
    }

    /// Takes the inside of a parameter expansion, and its closing brace.
    fn parameter(&mut self, is_quoted: bool) -> Step<Text> {
        let (name, after_name) = parameter_name(self.rest());
        self.found.hazards.evaluates_text |= name == "PS4";
        let name_start = self.line.len() - after_name.len() - name.len();
        let mut operator_at =
            (!name.is_empty()).then(|| self.line.len() - after_continuations(after_name).len());
        // From an operator that stores or computes it, the text is kept apart.
        let (mut head, mut operand, mut used_as) = (Text::default(), Text::default(), None);
        while !self.take("}") {
            let (start, rest) = (self.at, self.rest());
            let is_operator = Some(start) == operator_at;
            if is_operator && used_as.is_none() {
                used_as = match rest.as_bytes() {
                    [b'=', ..] | [b':', b'=', ..] => Some(Use::Value),
                    [b':', next, ..] if !b"-?+".contains(next) => Some(Use::Arithmetic),
                    _ => None,
                };
            }
            // These expand a value as a prompt or as an escaped string, which can run commands.
            require(!rest.starts_with("@P}") && !rest.starts_with("@E}"))?;
            let is_subscript = is_operator && rest.starts_with('[');
            if is_subscript {
                self.subscript(&SUBSCRIPT)?;
            } else {
                let text = if used_as.is_some() { &mut operand } else { &mut head };
                self.parameter_piece(is_quoted, text)?;
            }
            if is_subscript || start == name_start && rest.starts_with("${") {
                operator_at = Some(self.line.len() - after_continuations(self.rest()).len());
            }
        }
        operand.printed.insert_str(0, &head.printed);
        if let Some(used_as) = used_as {
            self.found.hazards.note(&operand, used_as)?;
        }
        Ok(Text {
            value: head.value + &operand.value,
            literal: head.literal + &operand.literal,
            printed: operand.printed,
        })
    }

    fn parameter_piece(&mut self, is_quoted: bool, text: &mut Text) -> Step {
        let start = self.at;
        match self.peek()? {
            _ if !is_quoted => self.piece(Quoting::None, text),
            Some('"') => self.region("\"", &DOUBLE_QUOTES, text),
            Some('\'') => {
                if self.line[..start].ends_with('$') {
                    text.literal += &escaped_string(&self.rest()[1..])?.0;
                }
                self.region("'", &SINGLE_QUOTES_IN_QUOTED_PARAMETER, text)
            }
            _ => {
                self.piece(Quoting::Double, text)?;
                let piece = &self.line[start..self.at];
                require(!(piece.starts_with("$(") && piece.contains('}')))
            }
        }
    }
}

pub fn starts_parameter(character: char) -> bool {
    is_name_character(character) || SPECIAL_PARAMETERS.contains(&character)
}

/// The name in a parameter expansion, which may be empty, and what follows it.
fn parameter_name(inside: &str) -> (&str, &str) {
    let inside = after_continuations(inside);
    let after_flags = inside.strip_prefix('(').and_then(|flags| flags.split_once(')'));
    let named =
        after_any(after_flags.map_or(inside, |(_, rest)| rest), &['!', '#', '^', '=', '+', '~']);
    let length = match named.chars().next() {
        Some('0'..='9') => named.bytes().take_while(u8::is_ascii_digit).count(),
        Some(first) if SPECIAL_PARAMETERS.contains(&first) => 1,
        _ => split_name(named).0.len(),
    };
    named.split_at(length)
}

/// The value of a `$'…'` whose inside starts `text`, and what follows its closing quote.
pub fn escaped_string(mut text: &str) -> Step<(String, &str)> {
    let mut value = String::new();
    loop {
        let (plain, rest) = text.split_at(text.find(['\'', '\\']).ok_or(Malformed)?);
        value.push_str(plain);
        let Some(escape) = rest.strip_prefix('\\') else { return Ok((value, &rest[1..])) };
        let (character, length) = escaped_character(escape).ok_or(Malformed)?;
        value.push(character);
        text = &escape[length..];
    }
}

/// What a backslash before `text` stands for, and how many bytes of `text` that takes.
fn escaped_character(text: &str) -> Option<(char, usize)> {
    let (skipped, radix, most) = match text.chars().next()? {
        'x' => (1, 16, 2),
        'u' => (1, 16, 4),
        'U' => (1, 16, 8),
        '0'..='7' => (0, 8, 3),
        letter => {
            let position = "abeEfnrtv\\'\"?".find(letter)?;
            return Some(("\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\"?".chars().nth(position)?, 1));
        }
    };
    let digits = text[skipped..].chars().take(most).take_while(|next| next.is_digit(radix)).count();
    let code = u32::from_str_radix(&text[skipped..skipped + digits], radix).ok()?;
    Some((char::from_u32(code).filter(|_| code != 0)?, skipped + digits))
}
