//! The commands that the manual shows must print what it shows, and its links must lead somewhere.

use std::path::PathBuf;

use crate::pages::{Page, assert_outputs_are_real, pages};
use crate::support::{HeavyTest, repository};

#[test]
fn each_output_in_the_manual_is_the_real_one() {
    let _heavy = HeavyTest::start();
    assert_outputs_are_real("console");
}

/// The anchors that GitHub gives to the headings of a page.
fn anchors(text: &str) -> impl Iterator<Item = String> {
    let headings = text.lines().filter(|line| line.starts_with('#'));
    headings.map(|line| {
        let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&it| it.is_alphanumeric() || it == '-' || it == '_').collect()
    })
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for Page { path, text } in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let page = PathBuf::from(repository(&path));
            let file = if file.is_empty() { page } else { page.parent().unwrap().join(file) };
            let has_heading =
                || anchors(&std::fs::read_to_string(&file).unwrap()).any(|it| it == anchor);
            if !(file.exists() && (anchor.is_empty() || has_heading())) {
                broken.push(format!("{path}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
