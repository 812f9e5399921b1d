use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Condvar, Mutex, Once};
use std::time::Duration;

use permcheck_targets::host::Binary;
use permcheck_targets::npm::{Installed, Package};
use permcheck_targets::process::{Isolation, Process, SYSTEM_PATH, Sandbox};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_permcheck");

/// A path below the root of the repository.
pub fn repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
        .join(path)
        .to_str()
        .unwrap()
        .into()
}

/// A path below this crate's `tests` folder.
pub fn fixture(path: &str) -> String {
    repository(&format!("crates/permcheck/tests/{path}"))
}

pub fn example_plugin(name: &str) -> String {
    repository(&format!("examples/plugins/{name}.js"))
}

pub fn permcheck(args: &[&str]) -> Run {
    Command::new(BINARY).args(args).output().unwrap().into()
}

pub fn install(spec: &str) -> Installed {
    spec.parse::<Package>().unwrap().install().unwrap()
}

pub fn opencode() -> Binary {
    Binary::find(&Binary::PINNED_V1.parse().unwrap(), Isolation::Sandbox).unwrap()
}

pub fn node() -> PathBuf {
    let run = Run::from(Command::new("node").args(["-p", "process.execPath"]).output().unwrap());
    run.exits(0).stdout.trim().into()
}

/// Runs a program in permcheck's sandbox, with `folder` as its home and the only place to write.
pub fn isolated(program: &str, args: &[&str], folder: &Path, readable: &[&Path]) -> Run {
    let mut command = Command::new(program);
    command
        .args(args)
        .current_dir(folder)
        .env_clear()
        .env("PATH", SYSTEM_PATH)
        .env("HOME", folder)
        .env("TMPDIR", folder);
    let readable =
        readable.iter().copied().chain([Path::new(program)]).map(Path::to_owned).collect();
    let sandbox = Sandbox { writable: folder.into(), readable, ..Sandbox::default() };
    let output = permcheck_targets::block_on(async {
        Process::spawn(command, Some(&sandbox))
            .unwrap()
            .output(b"", Duration::from_secs(600))
            .await
            .unwrap()
    });
    Run { code: output.code, stdout: output.stdout, stderr: output.stderr }
}

/// Runs a shell script in a sandbox that also has permcheck, its cache, node and `readable`.
pub fn isolated_script(script: &str, folder: &Path, readable: &[&Path]) -> Run {
    let cache = permcheck_targets::npm::cache_folder().unwrap().canonicalize().unwrap();
    let node = node();
    let setup = format!(
        "export PERMCHECK_CACHE='{}' PATH=\"$PATH:{}\"; permcheck='{BINARY}'",
        cache.display(),
        node.parent().unwrap().display()
    );
    isolated(
        "/bin/sh",
        &["-c", &format!("{setup}\n{script}")],
        folder,
        &[readable, &[Path::new(BINARY), &cache, &node]].concat(),
    )
}

/// Whether `holds` comes true within a minute.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    (0..6000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(10)), false).1)
}

pub fn signal(name: &str, pid: u32) {
    Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).output().unwrap();
}

/// Held by tests that start many processes, so that they do not starve one another's subjects.
pub struct HeavyTest(());

static HEAVY_TESTS: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

impl HeavyTest {
    pub fn start() -> HeavyTest {
        let (running, ended) = &HEAVY_TESTS;
        *ended
            .wait_while(running.lock().unwrap(), |running| *running == crate::HEAVY_TESTS_AT_ONCE)
            .unwrap() += 1;
        HeavyTest(())
    }
}

impl Drop for HeavyTest {
    fn drop(&mut self) {
        *HEAVY_TESTS.0.lock().unwrap() -= 1;
        HEAVY_TESTS.1.notify_one();
    }
}

pub fn snapshot(name: &str, text: &str) {
    let text = text.replace(&repository(""), "").replace(env!("CARGO_PKG_VERSION"), "VERSION");
    insta::with_settings!(
        { snapshot_path => repository("snapshots"), prepend_module_to_snapshot => false, omit_expression => true },
        { insta::assert_snapshot!(name, text) }
    );
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Run {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        let unexpected = || {
            self.stdout
                .lines()
                .filter(|line| !line.is_empty())
                .take(400)
                .collect::<Vec<_>>()
                .join("\n")
        };
        assert_eq!(
            self.code,
            code,
            "\n{}\n{}",
            self.stderr,
            self.trouble().unwrap_or_else(unexpected)
        );
        self
    }

    /// Exit 2, with each of `words` in the message.
    #[track_caller]
    pub fn refuses(self, words: &[&str]) -> Run {
        words
            .iter()
            .for_each(|word| assert!(self.stderr.contains(word), "no {word:?} in {self:#?}"));
        self.exits(2)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The results of a JSON report that have this outcome.
    pub fn results(&self, outcome: &str) -> Vec<Value> {
        self.json()["results"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|result| result["outcome"] == outcome)
            .cloned()
            .collect()
    }

    /// The requirements that those results name.
    pub fn requirements(&self, outcome: &str) -> BTreeSet<String> {
        let results = self.results(outcome);
        let ids = results.iter().flat_map(|result| result["requirements"].as_array().unwrap());
        ids.map(|id| id.as_str().unwrap().into()).collect()
    }

    /// The requirement or case that the text of this JSON report names first, on one screen.
    #[track_caller]
    pub fn first_cause(&self) -> String {
        let text = self.trouble().expect("a report");
        assert!(text.lines().count() <= 40, "{text}");
        let text = anstream::adapter::strip_str(&text).to_string();
        let after = |line: &str| {
            Some(line.strip_prefix("FAIL ").or(line.strip_prefix("WARN "))?.to_owned())
        };
        let heading = text.lines().find_map(after).unwrap_or_default();
        heading.split([',', ':', ' ']).next().unwrap_or_default().into()
    }

    pub fn trouble(&self) -> Option<String> {
        serde_json::from_str::<permcheck::Report>(&self.stdout)
            .ok()
            .map(|report| report.to_string())
    }
}

/// A git project with a home directory beside it, and nothing of the real user's.
pub struct Project(TempDir);

impl Project {
    /// Paths are relative to the project, or start with `~/`.
    pub fn new(files: &[(&str, &str)]) -> Project {
        let project = Project(TempDir::new().unwrap());
        project.write(".git/HEAD", "ref: refs/heads/main\n");
        std::fs::create_dir_all(project.path("~/")).unwrap();
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    pub fn path(&self, path: &str) -> PathBuf {
        let root = self.0.path().canonicalize().unwrap();
        path.strip_prefix("~/")
            .map_or_else(|| root.join("project").join(path), |rest| root.join("home").join(rest))
    }

    pub fn write(&self, path: &str, text: &str) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
    }

    pub fn write_script(&self, path: &str, text: &str) {
        self.write(path, text);
        std::fs::set_permissions(self.path(path), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// permcheck in the project. It keeps the PATH and the package cache.
    pub fn command(&self, args: &[&str]) -> assert_cmd::Command {
        // It has none of the user's settings for npm, so it may be unable to install these itself.
        static HOSTS: Once = Once::new();
        HOSTS.call_once(|| {
            for host in [Binary::PINNED_V1, Binary::PINNED_V2] {
                let binary = Binary::find(&host.parse().unwrap(), Isolation::Sandbox).unwrap();
                install(binary.release().sdk.0);
            }
        });
        let mut command = assert_cmd::Command::new(BINARY);
        command
            .env_clear()
            .env("HOME", self.path("~/").components().as_path())
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.env("PERMCHECK_CACHE", permcheck_targets::npm::cache_folder().unwrap());
        command.env("PERMCHECK_OPENCODE", "none");
        command.current_dir(self.path("")).args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.finish(&mut self.command(args))
    }

    /// Runs a command, and puts `ROOT` in its output in place of the temporary folder.
    pub fn finish(&self, command: &mut assert_cmd::Command) -> Run {
        let Run { code, stdout, stderr } = command.output().unwrap().into();
        let root = self.0.path().canonicalize().unwrap();
        let [stdout, stderr] =
            [stdout, stderr].map(|text| text.replace(root.to_str().unwrap(), "ROOT"));
        Run { code, stdout, stderr }
    }
}
