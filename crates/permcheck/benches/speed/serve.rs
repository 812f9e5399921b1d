//! The reference gateway under load, and what permcheck adds to a latency that it reports.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::policies;
use crate::process::{Project, megabytes};

const CONNECTIONS: usize = 8;
const LOAD_TIME: Duration = Duration::from_secs(3);

pub fn run() {
    println!(
        "| Rules | Requests | Memory | Median round trip: bare client | as permcheck reports it |\n|---|---|---|---|---|"
    );
    for size in [700, 7000] {
        let (project, rules) = (Project::new(), policies::rules(size, 2));
        project.write("rules.json", &json!({ "rules": rules }).to_string());
        let mut server = project
            .command("serve --http 0 --policy rules.json")
            .stderr(Stdio::piped())
            .spawn()
            .expect("serve starts");
        let mut line = String::new();
        BufReader::new(server.stderr.take().expect("stderr is piped"))
            .read_line(&mut line)
            .expect("it says where it listens");
        let address = line.trim().trim_start_matches("listening on http://");

        let requests = requests(&policies::commands(&rules, 1000));
        let total = load(address, &requests, LOAD_TIME);
        let mut alone = round_trips(address, &requests, LOAD_TIME / 10);
        alone.sort();
        let report = project
            .measure(
                &format!(
                    "check gateway http://{address} --policy rules.json --only 'held-rule-1??-*'"
                ),
                None,
            )
            .stdout;
        let reported = report
            .split("p50 ")
            .nth(1)
            .and_then(|rest| rest.split(',').next())
            .expect("the report has percentiles");
        let (rate, memory) =
            (total as f64 / LOAD_TIME.as_secs_f64(), megabytes(&server).unwrap_or_default());
        println!(
            "| {size} | {rate:.0}/s | {memory:.0} MB | {:.2} ms | {reported} |",
            alone[alone.len() / 2].as_secs_f64() * 1000.0
        );
        server.kill().and_then(|()| server.wait()).expect("serve ends");
    }
}

pub fn requests(commands: &[String]) -> Vec<String> {
    let request = |command: &String| {
        let body = json!({ "tool_name": "bash", "tool_input": { "command": command } }).to_string();
        format!(
            "POST /govern/tool-use HTTP/1.1\r\nhost: bench\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    commands.iter().map(request).collect()
}

/// How many requests bare clients get answered in `time`.
pub fn load(address: &str, requests: &[String], time: Duration) -> usize {
    std::thread::scope(|scope| {
        let clients =
            [(); CONNECTIONS].map(|()| scope.spawn(|| round_trips(address, requests, time).len()));
        clients.into_iter().map(|client| client.join().expect("the client ends")).sum()
    })
}

fn round_trips(address: &str, requests: &[String], time: Duration) -> Vec<Duration> {
    let mut stream = TcpStream::connect(address).expect("serve listens");
    let (start, mut reply) = (Instant::now(), [0; 4096]);
    let exchange = |request: &String| {
        let sent = Instant::now();
        stream.write_all(request.as_bytes()).expect("the request is sent");
        let length = stream.read(&mut reply).expect("a reply comes");
        assert!(reply.starts_with(b"HTTP/1.1 200") && reply[..length].ends_with(b"}"));
        sent.elapsed()
    };
    requests.iter().cycle().take_while(|_| start.elapsed() < time).map(exchange).collect()
}
