//! `fuzz gateway`, beside a bare client of the same gateway.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::process::Project;
use crate::{policies, serve};

const NODE_GATEWAY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/gateway.mjs");
const TIME: Duration = Duration::from_secs(10);

/// What a client got done. A call that is sent in several copies takes several requests.
struct Work {
    calls: f64,
    requests: f64,
}

pub fn run() {
    let project = Project::new();
    let fuzz = |target: &str| {
        let line = format!("fuzz gateway --seed 1 --time {TIME:?} --format json {target}");
        let run = project.measure(&line, None);
        let requests = run.stdout.split("latency over ").nth(1);
        let requests = requests.and_then(|rest| rest.split(' ').next()?.parse().ok());
        Work { calls: run.cases(), requests: requests.expect("the report counts the requests") }
    };
    println!("| Client | Gateway | Calls | Requests | CPU time a call |\n|---|---|---|---|---|");
    row("A bare one | Node", bare_client);
    row("`fuzz gateway` | Node", || {
        let examples = "--denies bash:deploy --allows bash:ls";
        fuzz(&format!("--keep-going {examples} -- node '{NODE_GATEWAY}' {{port}}"))
    });
    row("`fuzz gateway` | `permcheck serve`, started for each policy", || {
        fuzz("-- permcheck serve --http {port} --policy {policy}")
    });
}

fn bare_client() -> Work {
    let mut node = Command::new("node");
    node.args([NODE_GATEWAY, "0"]);
    let mut gateway = node.stdout(Stdio::piped()).spawn().expect("node starts");
    let mut lines = BufReader::new(gateway.stdout.take().expect("stdout is piped")).lines();
    let port = lines.next().and_then(Result::ok).expect("it prints its port");
    let requests = serve::requests(&policies::commands(&policies::rules(700, 2), 1000));
    let answered = serve::load(&format!("127.0.0.1:{port}"), &requests, TIME) as f64;
    gateway.kill().and_then(|()| gateway.wait()).expect("node ends");
    Work { calls: answered, requests: answered }
}

fn row(names: &str, work: impl FnOnce() -> Work) {
    let (start, cpu_before) = (Instant::now(), cpu_seconds());
    let Work { calls, requests } = work();
    let (seconds, cpu) = (start.elapsed().as_secs_f64(), cpu_seconds() - cpu_before);
    let (call_rate, request_rate, cost) = (calls / seconds, requests / seconds, cpu / calls * 1e6);
    println!("| {names} | {call_rate:.0}/s | {request_rate:.0}/s | {cost:.0} µs |");
}

/// The CPU time of this process, and of all below it that have ended. Linux only.
fn cpu_seconds() -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string("/proc/self/stat").expect("there is a /proc");
    let (_, after_name) = stat.rsplit_once(") ").expect("it has a name");
    let times = after_name.split(' ').skip(11).take(4);
    times.map(|ticks| ticks.parse::<f64>().expect("a number")).sum::<f64>() / TICKS_A_SECOND
}
