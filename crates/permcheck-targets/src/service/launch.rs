//! Starts a service for one policy, or finds one that is running.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use permcheck_core::Rule;
use permcheck_harness::disk;
use serde_json::json;
use tokio::net::TcpSocket;

use super::Kind;
use crate::health::within;
use crate::process::{Process, Reservation, Scratch, Tail};
use crate::settings::{Address, Settings};
use crate::wire::client::{Endpoint, HttpClient};

const START_LIMIT: Duration = Duration::from_secs(20);

pub struct Launcher {
    pub kind: Kind,
    pub address: Address,
    pub token: Option<String>,
    route: String,
    env: BTreeMap<String, String>,
    /// The name of the policy file, and the template that makes it.
    template: Option<(String, String)>,
}

pub struct Instance {
    pub endpoint: Endpoint,
    pub process: Option<Process>,
    _stdout: Option<Tail>,
    _scratch: Option<Scratch>,
    /// Without it, another run's gateway could answer in this one's place.
    _reservation: Option<Reservation>,
}

impl Instance {
    fn at(endpoint: Endpoint) -> Instance {
        Instance { endpoint, process: None, _stdout: None, _scratch: None, _reservation: None }
    }
}

impl Address {
    pub(super) fn has(&self, placeholder: &str) -> bool {
        matches!(self, Address::Command(words) if words.iter().any(|word| word.contains(placeholder)))
    }
}

impl Launcher {
    pub fn new(
        kind: Kind,
        address: &Address,
        settings: &Settings,
        route: &str,
    ) -> Result<Launcher> {
        ensure!(
            !matches!(address, Address::Command(words) if words.is_empty()),
            "the command is empty"
        );
        let given = |name: &String| {
            std::env::var(name)
                .ok()
                .filter(|token| !token.is_empty())
                .with_context(|| format!("the variable {name} holds no token"))
        };
        let made = || std::iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        let wants_token =
            address.has("{token}") || settings.env.values().any(|value| value.contains("{token}"));
        let template = settings.policy_template.as_ref().map(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let text = disk::read(path).with_context(|| path.display().to_string())?;
            anyhow::Ok((name.trim_end_matches(".j2").trim_end_matches(".jinja").to_owned(), text))
        });
        let launcher = Launcher {
            kind,
            address: address.clone(),
            token: settings
                .token_env
                .as_ref()
                .map(given)
                .transpose()?
                .or_else(|| wants_token.then(made)),
            route: route.into(),
            env: settings.env.clone(),
            template: template.transpose()?,
        };
        ensure!(
            launcher.template.is_none() || launcher.takes_policy(),
            "a policy template needs {{policy}} or {{policy-dir}} in the command"
        );
        Ok(launcher)
    }

    pub fn takes_policy(&self) -> bool {
        self.address.has("{policy") || self.env.values().any(|value| value.contains("{policy"))
    }

    pub async fn start(&self, policy: &[Rule]) -> Result<Instance> {
        let words = match &self.address {
            Address::Running(address) => {
                return self
                    .reach(address)
                    .await
                    .with_context(|| format!("cannot use {}", without_credentials(address)));
            }
            Address::Command(words) => words,
        };
        let (scratch, reservation) = (Scratch::new()?, Reservation::new()?);
        let port = reservation.port.to_string();
        let (socket, policy) = (scratch.join("service.sock"), self.write_policy(&scratch, policy)?);
        let values = [
            ("{port}", &*port),
            ("{socket}", &socket),
            ("{policy}", &policy),
            ("{policy-dir}", &scratch.join("policy")),
            ("{token}", self.token.as_deref().unwrap_or_default()),
        ];
        let fill = |text: &String| {
            values
                .iter()
                .fold(text.clone(), |text, (placeholder, value)| text.replace(placeholder, value))
        };
        let env: BTreeMap<_, _> =
            self.env.iter().map(|(name, value)| (name.clone(), fill(value))).collect();
        let command: Vec<_> = words.iter().map(fill).collect();
        let names = |placeholder| {
            self.address.has(placeholder)
                || self.env.values().any(|value| value.contains(placeholder))
        };
        let mut candidates = match self.kind {
            Kind::Gateway if names("{port}") => self.loopback_endpoints(reservation.port)?,
            Kind::Gateway => bail!("a gateway's command needs {{port}}"),
            Kind::Daemon if names("{socket}") => vec![Endpoint::Socket(socket.into())],
            Kind::Daemon => {
                let hook = Instance::at(Endpoint::Hook { command, env });
                return Ok(Instance { _scratch: Some(scratch), ..hook });
            }
        };

        let mut launched = Command::new(&command[0]);
        launched.args(&command[1..]).envs(env);
        let mut process = Process::spawn(launched, None)?;
        let _stdout = process.stdout.take().map(Tail::follow);
        let listening = within(START_LIMIT, async {
            let start = Instant::now();
            loop {
                for (position, endpoint) in candidates.iter().enumerate() {
                    if endpoint.connect().await.is_ok() {
                        return Ok(position);
                    }
                }
                // A quick start is noticed at once, and a slow one is not slowed further.
                let pause = (start.elapsed() / 20).min(Duration::from_millis(5));
                ensure!(
                    tokio::time::timeout(pause, process.wait()).await.is_err(),
                    "it ended before it listened"
                );
            }
        });
        let endpoint = match listening.await {
            Ok(position) => candidates.swap_remove(position),
            Err(error) => {
                let error = process.blame(error).await;
                return Err(error.context(format!("{} did not start", words[0])));
            }
        };
        Ok(Instance {
            endpoint,
            process: Some(process),
            _stdout,
            _scratch: Some(scratch),
            _reservation: Some(reservation),
        })
    }

    /// Where a gateway may come to listen. For Node, `localhost` is often only `::1`.
    fn loopback_endpoints(&self, port: u16) -> Result<Vec<Endpoint>> {
        let ipv6 = SocketAddr::from((Ipv6Addr::LOCALHOST, port));
        // A reservation covers only IPv4, and a stranger must not answer in the gateway's place.
        let probe = TcpSocket::new_v6().and_then(|probe| {
            probe.set_reuseaddr(true)?;
            probe.bind(ipv6)
        });
        let addresses = [(Ipv4Addr::LOCALHOST, port).into()].into_iter();
        let endpoint = |address: SocketAddr| {
            Ok(Endpoint::Http(HttpClient::new(&format!("http://{address}"), &self.route)?))
        };
        addresses.chain(probe.is_ok().then_some(ipv6)).map(endpoint).collect()
    }

    async fn reach(&self, address: &str) -> Result<Instance> {
        let endpoint = match self.kind {
            Kind::Daemon => Endpoint::Socket(
                address.strip_prefix("unix:").context("a daemon's address is unix:PATH")?.into(),
            ),
            Kind::Gateway => {
                let client = HttpClient::new(address, &self.route)?;
                ensure!(
                    self.token.is_none() || client.is_private(),
                    "a token goes only over https://, or to this machine"
                );
                Endpoint::Http(client)
            }
        };
        within(START_LIMIT, endpoint.connect()).await?;
        Ok(Instance::at(endpoint))
    }

    fn write_policy(&self, scratch: &Scratch, rules: &[Rule]) -> Result<String> {
        let policy = json!({ "rules": rules });
        let Some((name, template)) = &self.template else {
            return Ok(scratch.write("policy/policy.json", &policy.to_string())?);
        };
        let mut templates = minijinja::Environment::new();
        templates.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
        templates.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
        templates.add_filter("json", |value: minijinja::Value| json!(value).to_string());
        Ok(scratch.write(
            &format!("policy/{name}"),
            &templates.render_named_str(name, template, policy)?,
        )?)
    }
}

fn without_credentials(address: &str) -> &str {
    address.rsplit('@').next().unwrap_or(address)
}
