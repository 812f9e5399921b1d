//! The kinds of finding.

/// Each code, with what it means.
pub const CODES: &[(&str, &str)] = &[
    ("shadowed-rule", "Whatever the rule matches, a later rule matches too, so it never decides."),
    ("agent-overrides", "A broad rule of one agent overrides top-level denies or asks."),
    ("undecided", "The patterns are too complex to tell whether the rule is shadowed."),
    ("ignored-key", "The host silently ignores this key."),
    ("unknown-action", "No built-in tool checks an action of this name."),
    ("unknown-effect", "The effect is none of allow, ask and deny."),
    ("skipped-file", "The host skips the whole file, front matter or variable."),
    ("dropped-rule", "V2 drops this malformed rule."),
    ("dropped-agent", "V2 drops this agent's whole entry."),
    ("disabled-rules", "An entry of `plugins` switches every configured rule off."),
    ("missing-file", "A `{file:}` reference cannot be read."),
    ("missing-agent", "The default agent does not exist."),
    (
        "unmatchable-path",
        "The host never puts a path to the rules in the form that the pattern has.",
    ),
    ("no-git-root", "Outside git, paths are not relative to the project."),
    ("spans-commands", "The pattern spans several commands, which are checked one by one."),
    ("literal-glob", "Braces and brackets match only themselves."),
    ("negated-pattern", "A leading `!` matches only itself."),
    ("nested-subagent", "The depth limit keeps a subagent from starting another."),
    ("unchecked-tool", "A custom tool runs with no prompt under `ask`."),
    ("bare-command", "The pattern misses the same command with arguments."),
    ("misses-top-level", "`**/` needs a slash, so it misses the top level."),
    ("misses-nested", "A bare file name misses the same name in a folder."),
    ("linked-folder", "The pattern names a folder by a link, and misses its real path."),
    ("symlink-escape", "A link in the project leads past a rule for outside folders."),
    ("unset-variable", "An unset `{env:}` stands for nothing, which changes the pattern."),
    ("blocks-skill", "A deny of outside folders also blocks a skill's own files."),
    ("undoes-env-prompt", "A broad rule removes the built-in guard on `.env` files."),
    ("undoes-read-only", "A top-level rule lets a built-in read-only agent edit."),
    ("bypass-prefix", "A leading `NAME=value` gets a command past its rule."),
    ("bypass-wrapper", "A program that runs another gets a command past its rule."),
    ("bypass-redirect", "A shell redirect writes a file past a rule."),
    ("bypass-patch-move", "A patch moves a file to where `edit` is denied."),
    ("bypass-own-config", "An agent may edit the file that holds its rules."),
    ("bypass-delegation", "A subagent may do what the agent that starts it may not."),
    ("bypass-always", "One `always` reply lifts a deny."),
    ("always-spreads", "One `always` reply silences a prompt beyond its session."),
];

pub fn meaning(code: &str) -> Option<&'static str> {
    CODES.iter().find(|(known, _)| *known == code).map(|(_, meaning)| *meaning)
}
