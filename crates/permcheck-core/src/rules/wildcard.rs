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
    /// How every matching value starts. Most values fail on this.
    start: Start,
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

/// Up to eight bytes of a literal, which are compared in one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Start {
    word: u64,
    mask: u64,
}

impl Start {
    pub fn of(literal: &[u8]) -> Start {
        let mask = u64::MAX.checked_shr(8 * (8 - literal.len().min(8) as u32)).unwrap_or(0);
        Start { word: first_word(literal), mask }
    }

    /// Whether a text with this [`first_word`] starts so.
    #[inline]
    pub fn begins(self, word: u64) -> bool {
        word & self.mask == self.word
    }
}

/// The first eight bytes, or as many as there are.
#[inline]
pub(super) fn first_word(bytes: &[u8]) -> u64 {
    let half = |chunk: &[u8; 4]| u64::from(u32::from_le_bytes(*chunk));
    match (bytes.first_chunk(), bytes.first_chunk().zip(bytes.last_chunk())) {
        (Some(whole), _) => u64::from_le_bytes(*whole),
        (_, Some((low, high))) => half(low) | half(high) << (8 * (bytes.len() - 4)),
        _ => bytes.iter().rfold(0, |start, &byte| start << 8 | u64::from(byte)),
    }
}

/// Eight bytes at a time, since values are too short for `memchr` to pay off.
#[inline(always)]
fn has_backslash(bytes: &[u8]) -> bool {
    const ONES: u64 = u64::MAX / 0xFF;
    let zeroes = |word: u64| word.wrapping_sub(ONES) & !word & (ONES * 0x80);
    let found = |word: u64| zeroes(word ^ (ONES * u64::from(b'\\')));
    let last =
        bytes.last_chunk().map_or_else(|| first_word(bytes), |last| u64::from_le_bytes(*last));
    bytes.as_chunks().0.iter().any(|&word| found(u64::from_le_bytes(word)) != 0) || found(last) != 0
}

impl Subject<'_> {
    /// Backslash equals slash, in values as in patterns.
    #[inline(always)]
    pub fn new(text: &str) -> Subject<'_> {
        let bytes = if has_backslash(text.as_bytes()) {
            text.replace('\\', "/").into_bytes().into()
        } else {
            Cow::from(text.as_bytes())
        };
        Subject { start: first_word(&bytes), bytes }
    }
}

impl Pattern {
    pub fn new(pattern: &str, profile: Profile) -> Pattern {
        let text = Subject::new(pattern).bytes;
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
        let counts_utf16 = profile.has(Deviation::QuestionCountsUtf16);
        Pattern {
            start: Start::of(&text[..prefix]),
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
        self.start.begins(subject.start)
    }

    /// The other half, for a subject that [`Pattern::may_match`].
    #[inline(always)]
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

    /// The literals that every matching value holds.
    pub(super) fn literals(&self) -> impl Iterator<Item = &[u8]> {
        let required = self.text.strip_suffix(b" *").unwrap_or(&self.text);
        required.split(|&byte| byte == b'*' || byte == b'?')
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
