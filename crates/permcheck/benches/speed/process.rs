//! Runs the command line in a scratch project, and measures it.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_permcheck");

pub struct Project(TempDir);

pub struct Measured {
    pub seconds: f64,
    /// The peak of permcheck's own process, as last seen.
    pub megabytes: f64,
    pub stdout: String,
}

/// The peak memory of a running process. Linux only.
pub fn megabytes(child: &Child) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().trim_end_matches(" kB");
    Some(kilobytes.parse::<f64>().ok()? / 1024.0)
}

impl Project {
    pub fn new() -> Project {
        Project(TempDir::new().expect("there is a temporary folder"))
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).expect("the file can be written");
    }

    /// The words of `line` are permcheck's arguments, and `permcheck` among them is the binary.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(
            shlex::split(line)
                .expect("a command line")
                .iter()
                .map(|word| if word == "permcheck" { BINARY } else { word }),
        );
        command
            .current_dir(self.0.path())
            .env("XDG_CONFIG_HOME", self.0.path())
            .env("PERMCHECK_OPENCODE", "1.19.5")
            .stderr(Stdio::null());
        command
    }

    /// `input` names the file for stdin.
    pub fn measure(&self, line: &str, input: Option<&str>) -> Measured {
        let output = self.0.path().join("stdout");
        let mut command = self.command(line);
        command.stdout(fs::File::create(&output).expect("the file can be written"));
        input.into_iter().for_each(|name| {
            _ = command.stdin(fs::File::open(self.0.path().join(name)).expect("the input exists"))
        });
        let (start, mut peak) = (Instant::now(), 0.0);
        let mut child = command.spawn().expect("permcheck starts");
        let status = loop {
            peak = megabytes(&child).unwrap_or(peak);
            match child.try_wait().expect("it can be waited for") {
                Some(status) => break status,
                None => std::thread::sleep(
                    (start.elapsed() / 50)
                        .clamp(Duration::from_micros(100), Duration::from_millis(20)),
                ),
            }
        };
        assert!(matches!(status.code(), Some(0 | 1)), "permcheck {line}: {status}");
        Measured {
            seconds: start.elapsed().as_secs_f64(),
            megabytes: peak,
            stdout: fs::read_to_string(output).unwrap_or_default(),
        }
    }

    pub fn best_of(&self, runs: usize, line: &str, input: Option<&str>) -> Measured {
        (0..runs)
            .map(|_| self.measure(line, input))
            .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
            .expect("there is a run")
    }
}

impl Measured {
    /// The sum of the counts in a JSON report.
    pub fn cases(&self) -> f64 {
        let report: serde_json::Value = serde_json::from_str(&self.stdout).expect("a JSON report");
        report["summary"]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(_, count)| count.as_f64())
            .sum()
    }
}

impl std::fmt::Display for Measured {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.2} s, {:.0} MB", self.seconds, self.megabytes)
    }
}
