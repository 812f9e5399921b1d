use serde_json::{Value, json};

use super::{report, sample};
use crate::support::snapshot;

/// As from `fuzz`: many passes are counted, and only the find is listed.
fn shard(find: &str) -> Value {
    let mut shard = sample();
    shard["results"].as_array_mut().unwrap().remove(0);
    shard["results"][0]["case"] = json!(find);
    shard["summary"]["pass"] = json!(500);
    shard["subjects"][0]["notes"] = json!([format!("the seed of {find}")]);
    shard
}

fn merge(reports: &[&Value; 2]) -> Value {
    report(reports, &["0.json", "1.json", "--format", "json"]).exits(1).json()
}

#[test]
fn shards_become_one_subject_whose_counts_are_added() {
    let merged = merge(&[&shard("one"), &shard("two")]);
    assert_eq!([&merged["summary"]["pass"], &merged["summary"]["fail"]], [1000, 2]);
    assert_eq!(merged["subjects"].as_array().unwrap().len(), 1);
    assert_eq!(merged["subjects"][0]["notes"], json!(["the seed of one", "the seed of two"]));
}

#[test]
fn each_subject_keeps_its_own_counts_and_each_corpus_is_named() {
    let mut other = shard("one");
    (other["subjects"][0]["name"], other["corpus"]) = (json!("other"), json!("NEWER"));
    let merged = merge(&[&merge(&[&sample(), &other]), &shard("two")]);
    assert_eq!(merged["corpus"], "DIGEST + NEWER");
    let text = report(&[&merged], &["0.json"]).stdout;
    for counts in ["v1: 501 pass, 2 fail\n", "v1: 500 pass, 1 fail\n", "failed: 1001 pass, 3 fail;"]
    {
        assert!(text.contains(counts), "{text}");
    }
}

#[test]
fn a_repeated_run_stays_a_subject_of_its_own() {
    assert_eq!(merge(&[&sample(), &sample()])["subjects"].as_array().unwrap().len(), 2);
}

#[test]
fn a_part_that_judged_nothing_is_refused() {
    let (mut passed, mut empty) = (shard("one"), shard("two"));
    for (part, passes) in [(&mut passed, 500), (&mut empty, 0)] {
        part["results"] = json!([]);
        (part["summary"]["pass"], part["summary"]["fail"]) = (json!(passes), json!(0));
    }
    report(&[&passed, &passed], &["0.json", "1.json"]).exits(0);
    report(&[&passed, &empty], &["0.json", "1.json"]).refuses(&["1.json", "no case ran"]);
}

#[test]
fn only_a_new_failure_fails_a_comparison() {
    let (old, mut new) = (sample(), sample());
    report(&[&old], &["0.json", "--since", "0.json"]).exits(0);

    new["subjects"][0]["version"] = json!("2");
    (new["results"][0]["outcome"], new["results"][1]["outcome"]) = (json!("fail"), json!("pass"));
    let compare =
        |format| report(&[&old, &new], &["1.json", "--since", "0.json", "--format", format]);
    snapshot("report-changes", &(compare("text").exits(1).stdout + &compare("markdown").stdout));
    assert_eq!(compare("json").exits(1).json()["changes"][0]["case"], "holds");
    compare("html").refuses(&["--since"]);
}
