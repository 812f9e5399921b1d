use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use permcheck::Profile;
use permcheck_core::hook::HookHost;
use permcheck_core::limits::MESSAGE_BYTES;
use permcheck_harness::case::Answer;
use permcheck_targets::service::reference::Gateway;
use permcheck_targets::settings::Settings;
use permcheck_targets::wire::Wire;
use permcheck_targets::wire::server::{self, Answerer, Question};
use permcheck_targets::{Task, block_on, evaluator};
use tokio::net::{TcpListener, UnixListener};

use crate::{Verdict, held_policy};

/// Run permcheck's own evaluator as an adapter on stdio, or as a gateway, daemon or hook command
#[derive(clap::Args)]
#[command(after_help = "\
With PERMCHECK_TOKEN set, a request needs that token.

Examples:
  permcheck serve
  permcheck serve --http 8181 --policy opencode.json
  permcheck serve --http 8181 --fault hang
  permcheck serve --hook --host codex --policy opencode.json")]
#[command(group = clap::ArgGroup::new("transport"))]
pub struct Args {
    /// Be a gateway on this port. It listens on loopback unless you give HOST:PORT
    #[arg(long, group = "transport", value_name = "[HOST:]PORT", value_parser = address)]
    http: Option<SocketAddr>,

    /// Be a daemon on this unix socket
    #[arg(long, group = "transport", value_name = "PATH")]
    socket: Option<PathBuf>,

    /// Be a hook command: answer the one request on stdin
    #[arg(long, group = "transport")]
    hook: bool,

    /// The agent that calls the hook: claude, codex, gemini or copilot [default: claude]
    #[arg(long, requires = "hook", conflicts_with = "wire", value_name = "NAME")]
    host: Option<HookHost>,

    /// A file of {"rules"}, an OpenCode config, or a folder that OpenCode would start in
    #[arg(
        long,
        requires = "transport",
        value_name = "FILE",
        default_value = ".",
        hide_default_value = true
    )]
    policy: PathBuf,

    /// The format of requests [default: acp for --http, line-json for --socket, claude-hook for --hook]
    #[arg(long, requires = "transport", value_name = "NAME")]
    wire: Option<String>,

    /// Read further formats for --wire from this file
    #[arg(long, requires = "transport", value_name = "permcheck.toml")]
    config: Option<PathBuf>,

    /// Give this answer to every request: hang, drip, reset, status-500, not-json, deny, …
    #[arg(long, requires = "transport", value_name = "NAME")]
    fault: Option<Answer>,

    /// Wait this long before each answer
    #[arg(long, requires = "transport", value_name = "MILLISECONDS")]
    delay: Option<u32>,

    /// The behaviour to follow [default: for an OpenCode config, its release; else the one that
    /// the `hello` request names; else v1]
    #[arg(long, value_name = "NAME")]
    profile: Option<Profile>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let on_loopback = text.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|_| text.parse())
        .map_err(|_| "expected a port, or an IP address and a port".into())
}

pub fn run(args: Args) -> Result<Verdict> {
    let default_wire = match (&args.http, &args.socket, args.hook) {
        (Some(_), ..) => "acp",
        (_, Some(_), _) => "line-json",
        (.., true) => "claude-hook",
        _ => {
            return Ok(evaluator::serve(io::stdin().lock(), io::stdout().lock(), args.profile)
                .map(|()| Verdict::Held)?);
        }
    };
    let settings = args.config.as_deref().map(Settings::load).transpose()?.unwrap_or_default();
    let gateway = Arc::new(Gateway {
        decider: held_policy::decider(&args.policy, args.profile)?,
        wire: Settings {
            wire: args.wire.or(args.host.map(Wire::name_for)).or(settings.wire),
            wires: settings.wires,
            ..Settings::default()
        }
        .wire(default_wire)?,
        token: std::env::var("PERMCHECK_TOKEN").ok().filter(|token| !token.is_empty()),
        fault: args.fault,
        delay: Duration::from_millis(args.delay.unwrap_or(0).into()),
    });
    let can_get_token =
        gateway.token.is_none() || args.http.is_some() || gateway.wire.carries_token();
    ensure!(
        can_get_token,
        "PERMCHECK_TOKEN is set, but the wire {} has no place for a token",
        gateway.wire.name
    );
    if args.hook {
        return answer_hook(&gateway);
    }

    let (stop, stopped) = mpsc::channel();
    ctrlc::set_handler(move || _ = stop.send(()))?;
    let listening = block_on(listen(args.http, args.socket.as_deref(), gateway))?;
    stopped.recv()?;
    args.socket.iter().try_for_each(std::fs::remove_file)?;
    block_on(listening.stop());
    Ok(Verdict::Held)
}

async fn listen(
    http: Option<SocketAddr>,
    socket: Option<&Path>,
    gateway: Arc<Gateway>,
) -> Result<Task> {
    if let Some(address) = http {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        eprintln!("listening on http://{}", listener.local_addr()?);
        return Ok(server::over_http(listener, gateway));
    }
    let path = socket.context("there is no transport")?;
    let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err() {
        std::fs::remove_file(path)?;
    }
    let listener =
        UnixListener::bind(path).with_context(|| format!("cannot listen on {}", path.display()))?;
    eprintln!("listening on unix:{}", path.display());
    Ok(server::over_socket(listener, gateway))
}

fn answer_hook(gateway: &Gateway) -> Result<Verdict> {
    let mut body = Vec::new();
    io::stdin().take(MESSAGE_BYTES as u64).read_to_end(&mut body)?;
    let delivery = gateway.answer(Question { body: &body, ..Question::default() });
    let is_failure = gateway.fault.is_some() && delivery.status != 200;
    let written = block_on(delivery.write_line(&mut tokio::io::stdout()));
    Ok(if is_failure || written.is_err() { Verdict::Broken } else { Verdict::Held })
}
