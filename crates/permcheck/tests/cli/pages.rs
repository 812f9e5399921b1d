//! The pages of the manual, and the sessions that they show.
//!
//! Each page is played from the top in a project of its own, which also has `examples`.
//!
//! | A fenced block that opens with | Is |
//! |---|---|
//! | `LANGUAGE title="PATH"` | written to that file |
//! | `console` | run: each line after `$ ` is a command, and the lines up to the next are its output |
//! | `console published` | the same, but only by the tests of published software |
//!
//! `docs/generate outputs` writes the real outputs into the pages.

use std::fmt::Write;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use regex::Regex;

use crate::support::{BINARY, Project, repository};

/// If set, the pages are rewritten: those that it names, or all if it is empty.
const REWRITE: &str = "PERMCHECK_REWRITE_PAGES";

/// What differs between two runs: a measured time, and the width that it takes.
static TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" *\b\d+\.\d+ m?s\b").unwrap());
/// What is printed only while the cache fills.
static INSTALLING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(installing|still waiting) .*\n").unwrap());

pub struct Page {
    /// From the root of the repository.
    pub path: String,
    pub text: String,
}

pub struct Block<'a> {
    /// What follows the opening fence.
    pub info: &'a str,
    pub body: &'a str,
}

impl Block<'_> {
    /// The file whose text this is.
    pub fn title(&self) -> Option<&str> {
        self.info.split_once(" title=\"")?.1.strip_suffix('"')
    }
}

pub fn pages() -> Vec<Page> {
    let docs = std::fs::read_dir(repository("docs")).unwrap();
    let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let mut paths = Vec::from_iter(docs.filter(|path| path.ends_with(".md")));
    paths.extend(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(String::from));
    paths.sort();
    let read =
        |path: String| Page { text: std::fs::read_to_string(repository(&path)).unwrap(), path };
    paths.into_iter().map(read).collect()
}

impl Page {
    pub fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.text.split("```").skip(1).step_by(2).map(|block| {
            let (info, body) = block.split_once('\n').unwrap();
            Block { info, body }
        })
    }

    /// The page with the real output in each block that opens with `info`.
    fn played(&self, info: &str) -> String {
        let project = Project::new(&[]);
        symlink(repository("examples"), project.path("examples")).unwrap();
        let mut parts = Vec::from_iter(self.text.split("```").map(String::from));
        for (block, part) in self.blocks().zip(parts.iter_mut().skip(1).step_by(2)) {
            if let Some(path) = block.title() {
                match block.body.starts_with("#!") {
                    true => project.write_script(path, block.body),
                    false => project.write(path, block.body),
                }
            } else if block.info == info {
                let real = session(&project, block.body);
                if TIME.replace_all(&real, "") != TIME.replace_all(block.body, "") {
                    *part = format!("{info}\n{real}");
                }
            }
        }
        parts.join("```")
    }
}

/// The commands of a shown session, each with what it prints now.
fn session(project: &Project, shown: &str) -> String {
    let commands = Vec::from_iter(shown.lines().filter_map(|line| line.strip_prefix("$ ")));
    assert!(!commands.is_empty(), "no command in:\n{shown}");
    commands.into_iter().fold(String::new(), |mut real, command| {
        let output = shell(project, &format!("exec 2>&1; {command}"), None).stdout;
        let output = output.replace("ROOT/home", "/home/me").replace("ROOT/", "/home/me/");
        write!(real, "$ {command}\n{}", INSTALLING.replace_all(&output, "")).unwrap();
        real
    })
}

/// Runs a line in the project, with `bin` and then permcheck at the front of the PATH.
pub fn shell(project: &Project, line: &str, bin: Option<PathBuf>) -> crate::support::Run {
    let permcheck = project.command(&[]);
    let variables = permcheck.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let own = PathBuf::from(BINARY).parent().map(PathBuf::from);
    let inherited = std::env::var_os("PATH").unwrap();
    let path = bin.into_iter().chain(own).chain(std::env::split_paths(&inherited));
    let mut bash = assert_cmd::Command::new("bash");
    bash.args(["-c", line]).current_dir(project.path("")).env_clear().envs(variables);
    bash.env("PATH", std::env::join_paths(path).unwrap()).env("GITHUB_STEP_SUMMARY", "summary.md");
    project.finish(&mut bash)
}

/// Works on two pages at a time. The results are in no order.
pub fn in_parallel<'a, T: Send>(pages: &'a [Page], work: impl Fn(&'a Page) -> T + Sync) -> Vec<T> {
    let queue = Mutex::new(pages.iter());
    let next = || queue.lock().unwrap().next();
    let work_through = || Vec::from_iter(std::iter::from_fn(next).map(&work));
    std::thread::scope(|scope| {
        let other = scope.spawn(work_through);
        Vec::from_iter(work_through().into_iter().chain(other.join().unwrap()))
    })
}

/// Plays every block that opens with `info`.
pub fn assert_outputs_are_real(info: &str) {
    let rewrite = std::env::var(REWRITE).ok();
    let mut pages = pages();
    pages.retain(|page| page.blocks().any(|block| block.info == info));
    assert!(!pages.is_empty(), "no page has a block of `{info}`");
    if let Some(chosen) = rewrite.as_ref().filter(|chosen| !chosen.is_empty()) {
        pages.retain(|page| chosen.split_whitespace().any(|path| path == page.path));
    }
    let played = in_parallel(&pages, |page| (page, page.played(info)));
    let stale = Vec::from_iter(played.into_iter().filter(|(page, real)| page.text != *real));
    if rewrite.is_some() {
        return stale
            .iter()
            .for_each(|(page, real)| std::fs::write(repository(&page.path), real).unwrap());
    }
    let differences = String::from_iter(stale.iter().map(|(page, real)| {
        let lines = page.text.lines().zip(real.lines()).zip(1..);
        let mut different = lines.filter(|((shown, real), _)| shown != real);
        let ((shown, real), line) = different.next().unwrap();
        format!("{}:{line}\n  shown  {shown}\n  real   {real}\n", page.path)
    }));
    assert!(
        stale.is_empty(),
        "{differences}If the real output is right, run docs/generate outputs"
    );
}
