//! Which tools a hook's `matcher` selects.

use super::Event;

/// How a host reads a matcher: as a wildcard, else as a list of names, else as a regex.
#[derive(Clone, Debug)]
pub struct Matching {
    /// Whether blanks around a matcher are dropped.
    pub trims: bool,
    /// The matchers for every tool. A hook without a matcher is always for every tool.
    pub wildcards: &'static [&'static str],
    /// What a list of names may hold beside letters and digits. Empty if the host has no such lists.
    pub list_characters: &'static str,
    pub regex: Regex,
    /// Further names by which a list selects a tool: the host's own name, and the further one.
    pub aliases: &'static [(&'static str, &'static str)],
    /// Whether a regex is tried on those names too.
    pub regex_sees_aliases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Regex {
    /// JavaScript's syntax, anywhere in the name.
    JavaScript,
    /// JavaScript's syntax, over the whole name.
    JavaScriptAnchored,
    /// The syntax of Rust's `regex`, anywhere in the name.
    Rust,
}

impl Regex {
    /// An invalid pattern matches nothing.
    fn matches(self, pattern: &str, name: &str) -> bool {
        let javascript = |pattern: &str| {
            regress::Regex::new(pattern).is_ok_and(|regex| regex.find(name).is_some())
        };
        match self {
            Regex::JavaScript => javascript(pattern),
            Regex::JavaScriptAnchored => javascript(&format!("^(?:{pattern})$")),
            Regex::Rust => regex::Regex::new(pattern).is_ok_and(|regex| regex.is_match(name)),
        }
    }
}

impl Event {
    /// Whether a hook with this matcher fires for the tool that the host calls `own`.
    pub fn selects(&self, matcher: Option<&str>, own: &str) -> bool {
        let Matching { trims, wildcards, list_characters, regex, aliases, regex_sees_aliases } =
            &self.matching;
        let Some(written) = matcher else { return true };
        let matcher = if *trims { written.trim() } else { written };
        if wildcards.contains(&matcher) || matcher.is_empty() && !written.is_empty() {
            return true;
        }
        let sent = self.tool_name(own);
        let mut aliases = aliases.iter().filter(|(tool, _)| *tool == own).map(|(_, alias)| *alias);
        let is_list = !list_characters.is_empty()
            && matcher.chars().all(|c| c.is_ascii_alphanumeric() || list_characters.contains(c));
        if is_list {
            let is_listed = |name| matcher.split(['|', ',']).any(|item| item.trim() == name);
            return is_listed(sent) || is_listed(own) || aliases.any(is_listed);
        }
        regex.matches(matcher, sent)
            || *regex_sees_aliases && aliases.any(|alias| regex.matches(matcher, alias))
    }
}
