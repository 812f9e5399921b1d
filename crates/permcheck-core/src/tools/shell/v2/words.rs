//! Unquoted text: a word of a command, an array, and the inside of `[[ ]]`.

use std::ops::Range;

use super::commands::{Draft, Place};
use super::expansions::{ASSIGNED_SUBSCRIPT, Quoting, SUBSCRIPT};
use super::hazards::{DECLARATIONS, Use};
use super::scanner::{
    CONTINUATION, DELIMITERS, Malformed, SPACES, Scanner, Step, after_continuations, is_name,
    is_word_end, require,
};

const COMPARISONS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];

/// What is known of a piece of text without running it.
#[derive(Default)]
pub struct Text {
    /// Without quotes, but with its expansions as written.
    pub value: String,
    /// Without its expansions.
    pub literal: String,
    /// The literal words of the substitutions in it.
    pub printed: String,
}

impl Text {
    pub fn push(&mut self, character: char) {
        self.value.push(character);
        self.literal.push(character);
    }

    pub fn push_str(&mut self, text: &str) {
        self.value.push_str(text);
        self.literal.push_str(text);
    }
}

#[derive(Default)]
pub struct Word {
    pub text: Text,
    pub span: Range<usize>,
    pub is_assignment: bool,
    pub is_quoted: bool,
}

impl Word {
    /// Whether what follows is the whole value of an assignment, and so may be an array.
    fn awaits_value(&self, draft: &Draft) -> bool {
        let value = &self.text.value;
        let may_assign =
            draft.words.first().is_none_or(|name| DECLARATIONS.contains(&name.written.as_str()));
        self.is_assignment && may_assign && value.ends_with('=') && !value.ends_with("==")
    }

    fn is_bare_name(&self, name: &str) -> bool {
        !self.is_assignment && !self.is_quoted && is_name(name)
    }
}

/// What JavaScript takes for white space.
fn is_white_space(character: char) -> bool {
    character == '\u{feff}' || character.is_whitespace() && character != '\u{85}'
}

impl Scanner<'_> {
    /// Takes the word that starts here, if one does.
    pub fn word(&mut self, draft: &Draft, place: Place) -> Step<Option<Word>> {
        require(!self.rest().starts_with('}'))?;
        let mut word = Word { span: self.at..self.at, ..Word::default() };
        loop {
            self.skip_to(after_continuations(self.rest()));
            if !self.word_part(&mut word, draft, place)? {
                return Ok((!word.span.is_empty()).then_some(word));
            }
            word.span.end = self.at;
        }
    }

    /// Takes one character, quote or expansion of a word, unless the word ends here.
    fn word_part(&mut self, word: &mut Word, draft: &Draft, place: Place) -> Step<bool> {
        let Some(next) = self.peek()? else { return Ok(false) };
        let (start, rest) = (self.at, self.rest());
        require(rest != "\\")?;
        word.is_quoted |= matches!(next, '\'' | '"' | '\\')
            || rest.strip_prefix('$').is_some_and(|after| after.starts_with(['\'', '"']));
        if self.quote_or_expansion(Quoting::None, &mut word.text)? {
            return Ok(true);
        }
        let may_name_array = place != Place::Pattern && draft.words.is_empty();
        if next == '['
            && may_name_array
            && word.is_bare_name(&word.text.value)
            && self.assigned_subscript()?
        {
            word.is_assignment = true;
        } else if rest.starts_with("=(") && (word.span.is_empty() || word.awaits_value(draft)) {
            // zsh's process substitution.
            self.take("=(");
            self.substitution(")")?;
        } else if next == '(' && word.awaits_value(draft) {
            self.on_one_line(Self::array)?;
            require(self.peek()?.is_none_or(|after| after != '(' && DELIMITERS.contains(&after)))?;
        } else if next == '(' {
            require(word.text.value.ends_with(['?', '*', '+', '@', '!']))?;
            self.on_one_line(Self::extended_glob)?;
        } else if DELIMITERS.contains(&next) {
            return Ok(false);
        } else {
            require(!is_white_space(next))?;
            let name = word.text.value.strip_suffix('+').unwrap_or(&word.text.value);
            word.is_assignment |= next == '=' && word.is_bare_name(name);
            word.text.push(next);
            self.at += next.len_utf8();
            return Ok(true);
        }
        word.text.value.push_str(&self.line[start..self.at]);
        Ok(true)
    }

    /// Takes `[…]` if an assignment follows it.
    fn assigned_subscript(&mut self) -> Step<bool> {
        let (start, commands) = (self.at, self.found.commands.len());
        self.subscript(&ASSIGNED_SUBSCRIPT)?;
        let is_assigned = self.operator(&["+=", "="])?.is_some();
        if !is_assigned {
            self.at = start;
            self.found.commands.truncate(commands);
        }
        Ok(is_assigned)
    }

    pub fn array(&mut self) -> Step {
        self.take("(");
        self.deeper(|array| {
            loop {
                array.skip_blanks();
                if array.take(")") {
                    return Ok(());
                } else if !array.take("\n") {
                    let element = array.array_element()?;
                    array.found.hazards.note(&element, Use::Value)?;
                }
            }
        })
    }

    fn array_element(&mut self) -> Step<Text> {
        let mut element = Text::default();
        loop {
            match self.peek()?.ok_or(Malformed)? {
                ' ' | '\t' | '\n' | ')' => return Ok(element),
                ';' | '&' | '|' | '(' => return Err(Malformed),
                '[' => self.subscript(&SUBSCRIPT)?,
                _ if self.take("=(") => drop(self.substitution(")")?),
                _ => self.piece(Quoting::None, &mut element)?,
            }
        }
    }

    fn extended_glob(&mut self) -> Step {
        self.take("(");
        self.deeper(|glob| {
            while !glob.take(")") {
                match glob.peek()?.ok_or(Malformed)? {
                    '\n' | ';' | '&' => return Err(Malformed),
                    '(' => glob.extended_glob()?,
                    '[' => glob.subscript(&SUBSCRIPT)?,
                    _ => glob.piece(Quoting::None, &mut Text::default())?,
                }
            }
            Ok(())
        })
    }

    /// Takes `[[ … ]]`.
    pub fn conditional(&mut self) -> Step {
        self.take("[[");
        let (mut operands, mut open_groups) = (Vec::<Text>::new(), 0_usize);
        loop {
            self.skip_blanks();
            if self.take("\n") {
                continue;
            }
            if self.operator(&["]]"])?.is_some() && is_word_end(&self.rest()[2..]) {
                self.take("]]");
                break;
            }
            let is_pattern = operands
                .last()
                .is_some_and(|operator| matches!(&*operator.value, "=" | "==" | "!=" | "=~"));
            let operand = self.operand(is_pattern)?;
            match operand.value.as_str() {
                "(" if operand.literal.is_empty() => open_groups += 1,
                ")" if operand.literal.is_empty() => {
                    open_groups = open_groups.checked_sub(1).ok_or(Malformed)?;
                }
                _ => {}
            }
            operands.push(operand);
        }
        require(open_groups == 0)?;
        for pair in operands.windows(2) {
            let (left, right) = (&pair[0], &pair[1]);
            if left.value == "-v" {
                self.found.hazards.note(right, Use::Name)?;
            } else if COMPARISONS.contains(&left.value.as_str()) {
                self.found.hazards.note(right, Use::Arithmetic)?;
            }
            if COMPARISONS.contains(&right.value.as_str()) {
                self.found.hazards.note(left, Use::Arithmetic)?;
            }
        }
        Ok(())
    }

    /// Takes one word or operator of a conditional. In a pattern, parentheses belong to the word.
    fn operand(&mut self, is_pattern: bool) -> Step<Text> {
        let (mut operand, mut is_started, mut depth) = (Text::default(), false, 0_usize);
        loop {
            let next = self.peek()?.ok_or(Malformed)?;
            require(next != ';')?;
            if self.take(CONTINUATION) {
                continue;
            }
            if !self.quote_or_expansion(Quoting::None, &mut operand)? {
                match next {
                    '(' if is_pattern => depth += 1,
                    ')' if depth > 0 => depth -= 1,
                    _ if depth > 0 || !DELIMITERS.contains(&next) => {}
                    _ if is_started => return Ok(operand),
                    operator => {
                        self.at += 1;
                        return Ok(Text { value: operator.into(), ..operand });
                    }
                }
                if !SPACES.contains(&next) {
                    operand.push(next);
                }
                self.at += next.len_utf8();
            }
            is_started = true;
        }
    }
}
