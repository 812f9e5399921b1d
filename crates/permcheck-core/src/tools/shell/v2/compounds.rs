//! Groups, conditionals, loops and `case`.

use super::commands::{Draft, Place};
use super::expansions::{ARITHMETIC, LOOP_ARITHMETIC};
use super::lists::{End, Within, after_comments};
use super::scanner::{
    Malformed, NESTING, Scanner, Step, after_continuations, is_word_end, require, starts_spaced,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compound {
    Whole,
    /// The header of a loop with no `do`, whose body is whatever command comes next.
    LoopHeader,
}

/// How a `for` or `select` names what it goes through.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Items {
    NotYet,
    Listed,
    /// In zsh's form, `for f (*.ts)`, which the host takes under bash too.
    Parenthesised,
}

impl<'a> Scanner<'a> {
    /// Takes a compound command, if one starts here.
    pub fn compound(&mut self) -> Step<Option<Compound>> {
        let opener = self.operator(&["((", "[["])?;
        if opener == Some("((") && self.on_one_line(|line| line.arithmetic("((", &ARITHMETIC))? {
            return Ok(Some(Compound::Whole));
        }
        if self.take("(") {
            self.group(")")?;
        } else if starts_spaced(self.rest(), "{") {
            self.take("{");
            self.group("}")?;
            require(is_word_end(self.rest()))?;
        } else if starts_spaced(self.rest(), "[[") {
            self.on_one_line(Self::conditional)?;
        } else {
            return self.keyword_compound();
        }
        Ok(Some(Compound::Whole))
    }

    fn group(&mut self, closer: &str) -> Step {
        let start = self.at;
        self.in_new_scope(|group| require(group.list(Within::Other)?.end == End::Token(closer)))?;
        require(!self.line[start..self.at - closer.len()].trim().is_empty())
    }

    fn keyword_compound(&mut self) -> Step<Option<Compound>> {
        let Some(keyword @ ("if" | "while" | "until" | "for" | "select" | "case")) = self.keyword()
        else {
            return Ok(None);
        };
        require(self.depth + self.scope.open_compounds < NESTING)?;
        self.take(keyword);
        self.scope.open_compounds += 1;
        let mut compound = Compound::Whole;
        match keyword {
            "if" => self.branches()?,
            "case" => self.case()?,
            "for" | "select" => compound = self.item_loop()?,
            _ => {
                self.section(&["do"])?;
                self.section(&["done"])?;
            }
        }
        self.scope.open_compounds -= 1;
        Ok(Some(compound))
    }

    /// Takes at least one command and one of `closers`, which it returns.
    fn section(&mut self, closers: &[&str]) -> Step<&'a str> {
        let list = self.list(Within::Other)?;
        match list.end {
            End::Token(closer) if closers.contains(&closer) && !list.is_empty => Ok(closer),
            _ => Err(Malformed),
        }
    }

    fn branches(&mut self) -> Step {
        loop {
            self.section(&["then"])?;
            match self.section(&["elif", "else", "fi"])? {
                "elif" => {}
                "else" => return self.section(&["fi"]).map(drop),
                _ => return Ok(()),
            }
        }
    }

    fn item_loop(&mut self) -> Step<Compound> {
        let mut items = self.loop_header(Items::NotYet)?;
        loop {
            if items == Items::Parenthesised && !opens_loop_body(self.rest()) {
                return Ok(Compound::LoopHeader);
            }
            self.skip_lines()?;
            if self.take_keyword("do") {
                return self.section(&["done"]).map(|_| Compound::Whole);
            } else if starts_spaced(self.rest(), "{") {
                return Ok(Compound::LoopHeader);
            } else if items == Items::NotYet && self.take_keyword("in") {
                items = self.loop_header(Items::Listed)?;
            } else {
                require(self.take(";"))?;
            }
        }
    }

    fn loop_header(&mut self, mut items: Items) -> Step<Items> {
        let mut draft = Draft::default();
        loop {
            self.skip_blanks();
            let (words, is_listed) = (draft.word_count(), items == Items::Listed);
            let place = if is_listed { Place::LoopItem } else { Place::Command };
            if self.rest().starts_with("((") {
                require(words == 0)?;
                require(self.on_one_line(|line| line.arithmetic("((", &LOOP_ARITHMETIC))?)?;
                return Ok(Items::Listed);
            } else if self.rest().starts_with('(') {
                self.on_one_line(Self::array)?;
                items = Items::Parenthesised;
                break;
            } else if !is_listed && words > 0 && self.take_keyword("in") {
                items = Items::Listed;
            } else if !is_listed && words == 1 && self.keyword() == Some("do") {
                break;
            } else if is_listed && words == 0 && self.rest().starts_with('\n') {
                self.skip_lines()?;
            } else if !self.word_or_redirect(&mut draft, place)? {
                require(self.rest().starts_with([';', '\n']) && (is_listed || words > 0))?;
                break;
            }
        }
        draft.require_name().map(|()| items)
    }

    fn case(&mut self) -> Step {
        let mut subject = Draft::default();
        self.skip_lines()?;
        require(self.keyword() != Some("in"))?;
        self.bare_word(&mut subject, Place::Command)?;
        subject.require_name()?;
        self.skip_lines()?;
        require(self.take_keyword("in"))?;
        loop {
            self.skip_lines()?;
            if self.take_keyword("esac") {
                return Ok(());
            }
            self.patterns()?;
            match self.list(Within::CaseItem)?.end {
                End::CaseItem(_) => {}
                end => return require(end == End::Token("esac")),
            }
        }
    }

    fn patterns(&mut self) -> Step {
        if self.take("(") {
            self.skip_lines()?;
        }
        let mut patterns = Draft::default();
        self.bare_word(&mut patterns, Place::Pattern)?;
        loop {
            self.skip_blanks();
            if self.take(")") {
                return patterns.require_name();
            } else if !self.take("|") {
                self.bare_word(&mut patterns, Place::Pattern)?;
            }
        }
    }

    fn bare_word(&mut self, draft: &mut Draft, place: Place) -> Step {
        require(self.word_or_redirect(draft, place)? && !draft.has_redirect())
    }
}

fn opens_loop_body(text: &str) -> bool {
    let text = after_comments(text, &[' ', '\t', '\n', ';']);
    let ends_keyword = |rest: &str| {
        let rest = after_continuations(rest);
        rest.is_empty() || rest.starts_with([' ', '\t', '\n', ';', '{', '('])
    };
    text.strip_prefix("do").is_some_and(ends_keyword) || starts_spaced(text, "{")
}
