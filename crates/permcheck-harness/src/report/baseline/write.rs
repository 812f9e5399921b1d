//! Rewrites a baseline in place, with its comments.

use std::collections::HashSet;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use toml_edit::{DocumentMut, Item, TableLike, Value};

use super::{Baseline, Entry, FORMAT};
use crate::report::CaseResult;
use crate::{Corpus, Report};

impl Baseline {
    /// Writes the file so that it accepts this run. The entries of cases that were not run stay,
    /// unless their own file no longer has them.
    pub fn update(&self, report: &Report, corpus: &Corpus) -> Result<Baseline, String> {
        let failed = |cause: &dyn std::fmt::Display| format!("{}: {cause}", self.path.display());
        if report.summary.pass + report.summary.fail + report.summary.warn == 0 {
            return Err(failed(&"not written, since no case could be judged"));
        }
        let mut document: DocumentMut = self.text.parse().map_err(|cause| failed(&cause))?;
        let mut root = document.as_table_mut() as &mut dyn TableLike;
        set(root, "format", i64::from(FORMAT).into());

        let orphans = self.orphans(report, corpus).into_iter();
        let gone: HashSet<_> = orphans
            .filter(|(_, entry)| entry.get_ref().from.is_some())
            .map(|(case, _)| case.as_str())
            .collect();
        let keys = report.subject_keys();
        // With several subjects, an entry for all would hide a new failure of one of them.
        let is_shared = keys.len() == 1 && self.tables.subject.is_empty();
        remove(child(root, "known"), &gone);
        if !is_shared {
            let ran = report.results.iter().map(|result| result.case.as_str()).collect();
            remove(child(root, "known"), &ran);
            root = child(root, "subject");
            self.tables.subject.keys().for_each(|key| remove(child(root, key), &gone));
        }
        let built_in: HashSet<_> =
            Corpus::built_in().cases.into_iter().map(|case| case.id).collect();
        for (subject, key) in keys.iter().enumerate() {
            let table = child(root, if is_shared { "known" } else { key });
            for result in report.results_of(subject) {
                if result.outcome.fails_the_run(report.strict) {
                    let entry = Entry::of(result, built_in.contains(&result.case));
                    set(table, &result.case, entry.to_toml());
                } else if !self.accepts_only_when_strict(key, result) {
                    table.remove(&result.case);
                }
            }
            table.sort_values();
        }
        let text = document.to_string();
        replace_file(&self.path, &text).map_err(|cause| failed(&cause))?;
        Baseline::parse(&self.path, text)
    }

    /// A warning that a strict run accepted stays accepted when a lenient one writes the file.
    fn accepts_only_when_strict(&self, subject: &str, result: &CaseResult) -> bool {
        let table = self.tables.subject.get(subject).unwrap_or(&self.tables.known);
        let entry = table.get(&result.case).map(|entry| entry.get_ref());
        entry.is_some_and(|entry| entry.outdated_by(result, false).is_none())
    }
}

/// A table below `parent`. A new one is written only once it has entries.
fn child<'a>(parent: &'a mut dyn TableLike, key: &str) -> &'a mut dyn TableLike {
    let mut table = toml_edit::Table::new();
    table.set_implicit(true);
    let item = parent.entry(key).or_insert(Item::Table(table));
    item.as_table_like_mut().expect("the file was parsed as a baseline")
}

fn remove(table: &mut dyn TableLike, cases: &HashSet<&str>) {
    cases.iter().for_each(|case| drop(table.remove(case)));
}

/// Keeps the comments around an old value.
fn set(table: &mut dyn TableLike, key: &str, mut new: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => drop(table.insert(key, Item::Value(new))),
    }
}

/// A reader sees the old text or the new, never a part. A symlink stays one.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
