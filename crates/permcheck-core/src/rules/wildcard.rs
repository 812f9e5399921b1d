//! Wildcard patterns: `*` is any run, `?` is one character, and all else is literal.
//!
//! The stars cut a pattern into pieces of fixed width. Taking the leftmost place for each piece
//! never loses a match, so nothing backtracks.

use std::borrow::Cow;

use memchr::{memchr, memmem};
use smallvec::SmallVec;

use crate::{Deviation, Profile};

#[derive(Clone, Debug)]
pub struct Pattern {
    /// The first bytes of every matching value, under a mask of as many. Most values fail on these.
    start: u64,
    start_mask: u64,
    form: Form,
    /// The length of the literal that every matching value starts with.
    prefix: usize,
    counts_utf16: bool,
    text: SmallVec<[u8; 32]>,
}

/// What follows a pattern's prefix. All but the last need no search, and most patterns are those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Nothing,
    Star,
    /// A final ` *`.
    Arguments,
    Other {
        has_question: bool,
    },
}

/// A value, made ready to be held against many patterns.
pub(super) struct Subject<'a> {
    pub bytes: Cow<'a, [u8]>,
    start: u64,
}

/// The first eight bytes, or as many as there are.
fn start_of(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(chunk) => u64::from_le_bytes(*chunk),
        None => bytes.iter().rfold(0, |start, &byte| start << 8 | u64::from(byte)),
    }
}

impl Subject<'_> {
    /// Backslash equals slash, in values as in patterns.
    #[inline]
    pub fn new(text: &str) -> Subject<'_> {
        // Without an early exit this loop is vectorised, and values are short.
        let has_backslash = text.bytes().fold(false, |found, byte| found | (byte == b'\\'));
        let bytes = if has_backslash {
            text.replace('\\', "/").into_bytes().into()
        } else {
            Cow::from(text.as_bytes())
        };
        Subject { start: start_of(&bytes), bytes }
    }
}

impl Pattern {
    pub fn new(pattern: &str, profile: Profile) -> Pattern {
        let Subject { bytes: text, start } = Subject::new(pattern);
        let required = text.strip_suffix(b" *").unwrap_or(&text);
        let prefix = required
            .iter()
            .position(|&byte| byte == b'*' || byte == b'?')
            .unwrap_or(required.len());
        let form = match &text[prefix..] {
            b"" => Form::Nothing,
            b"*" => Form::Star,
            b" *" => Form::Arguments,
            rest => Form::Other { has_question: rest.contains(&b'?') },
        };
        let start_mask = u64::MAX.checked_shr(8 * (8 - prefix.min(8) as u32)).unwrap_or(0);
        let counts_utf16 = profile.has(Deviation::QuestionCountsUtf16);
        Pattern {
            start: start & start_mask,
            start_mask,
            form,
            prefix,
            counts_utf16,
            text: SmallVec::from_slice(&text),
        }
    }

    pub fn matches(&self, value: &str) -> bool {
        let subject = Subject::new(value);
        self.may_match(&subject) && self.does_match(&subject)
    }

    /// Whether `value` matches only because a final ` *` may be left out.
    pub fn matches_only_bare(&self, value: &str) -> bool {
        self.matches(value) && !self.fits(&self.text, &Subject::new(value).bytes)
    }

    /// The quick half of matching.
    #[inline]
    pub(super) fn may_match(&self, subject: &Subject) -> bool {
        subject.start & self.start_mask == self.start
    }

    /// The other half, for a subject that [`Pattern::may_match`].
    #[inline]
    pub(super) fn does_match(&self, subject: &Subject) -> bool {
        let Some((head, rest)) = subject.bytes.split_at_checked(self.prefix) else { return false };
        (self.prefix <= 8 || head == self.prefix())
            && match self.form {
                Form::Nothing => rest.is_empty(),
                Form::Star => true,
                Form::Arguments => rest.first().is_none_or(|&byte| byte == b' '),
                Form::Other { .. } => self.search(rest),
            }
    }

    /// The part of the pattern that every matching value fits: all but a final ` *`.
    pub(super) fn required(&self) -> &[u8] {
        self.text.strip_suffix(b" *").unwrap_or(&self.text)
    }

    /// The bytes that every matching value starts with.
    pub(super) fn prefix(&self) -> &[u8] {
        &self.text[..self.prefix]
    }

    /// Matches what follows the prefix.
    fn search(&self, value: &[u8]) -> bool {
        let pattern = &self.text[self.prefix..];
        self.fits(pattern, value)
            || pattern.strip_suffix(b" *").is_some_and(|bare| self.fits(bare, value))
    }

    fn fits(&self, pattern: &[u8], value: &[u8]) -> bool {
        let mut pieces = pattern.split(|&byte| byte == b'*');
        let rest = self.strip_start(pieces.next().unwrap_or_default(), value);
        let Some(last) = pieces.next_back() else { return rest.is_some_and(<[u8]>::is_empty) };
        let between = rest.and_then(|rest| self.strip_end(last, rest));
        between
            .and_then(|between| pieces.try_fold(between, |rest, piece| self.skip_past(piece, rest)))
            .is_some()
    }

    fn strip_start<'v>(&self, piece: &[u8], value: &'v [u8]) -> Option<&'v [u8]> {
        piece.iter().try_fold(value, |rest, &byte| match byte {
            b'?' => rest.get(self.unit_length(*rest.first()?)..),
            _ => rest.strip_prefix(&[byte]),
        })
    }

    fn strip_end<'v>(&self, piece: &[u8], value: &'v [u8]) -> Option<&'v [u8]> {
        piece.iter().rev().try_fold(value, |rest, &byte| match byte {
            b'?' => self.strip_last_unit(rest),
            _ => rest.strip_suffix(&[byte]),
        })
    }

    /// What follows the leftmost place where `piece` fits.
    fn skip_past<'v>(&self, piece: &[u8], mut value: &'v [u8]) -> Option<&'v [u8]> {
        // A proper search takes linear time on any value, but longer to start.
        if value.len() > 256 && self.form == (Form::Other { has_question: false }) {
            return memmem::find(value, piece).map(|at| &value[at + piece.len()..]);
        }
        loop {
            if let Some(&first) = piece.first().filter(|&&first| first != b'?') {
                value = &value[memchr(first, value)?..];
            }
            if let Some(rest) = self.strip_start(piece, value) {
                return Some(rest);
            }
            value = value.get(self.unit_length(*value.first()?)..)?;
        }
    }

    /// Bytes in the unit that starts with `byte`. Counted in UTF-16, a four-byte character is two
    /// units of two bytes, and the second of them starts with a continuation byte.
    fn unit_length(&self, byte: u8) -> usize {
        match byte {
            0x00..0x80 => 1,
            0x80..0xE0 => 2,
            0xE0..0xF0 => 3,
            0xF0.. if self.counts_utf16 => 2,
            0xF0.. => 4,
        }
    }

    fn strip_last_unit<'v>(&self, value: &'v [u8]) -> Option<&'v [u8]> {
        let is_continuation = |byte: &u8| (0x80..0xC0).contains(byte);
        let length = match value.iter().rposition(|byte| !is_continuation(byte)) {
            Some(start) => self.unit_length(value[start]),
            None => 2,
        };
        value.get(..value.len().checked_sub(length)?)
    }
}
