use crate::support::{BINARY, Project, fixture, install, isolated, opencode, snapshot};

#[test]
fn the_matcher_of_opencode_pty_fails_last_match() {
    let (bun, package, adapter) = (
        opencode().path,
        install("opencode-pty@0.1.3").folder,
        fixture("adapters/opencode-pty.mjs"),
    );
    let command =
        ["env", "BUN_BE_BUN=1", bun.to_str().unwrap(), &adapter, package.to_str().unwrap()];
    let args = [
        &["check", "evaluator", "--only", "later-broad-deny-beats-narrow-allow", "--"],
        &command[..],
    ]
    .concat();
    let project = Project::new(&[]);
    let run =
        isolated(BINARY, &args, &project.path(""), &[&bun, &package, adapter.as_ref()]).exits(1);
    let without_rerun: Vec<_> = run.stdout.lines().filter(|line| !line.contains("rerun")).collect();
    snapshot("opencode-pty", &without_rerun.join("\n"));
}
