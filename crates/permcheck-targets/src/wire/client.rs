//! The client's side of the three transports. It follows no redirect and uses no proxy.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hyper::{Request, Uri, header};
use permcheck_core::hook::reply::Output;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::http::Connection;
use crate::process::{Lines, Process};

pub enum Endpoint {
    Http(HttpClient),
    Socket(PathBuf),
    /// One process for each request.
    Hook {
        command: Vec<String>,
        env: BTreeMap<String, String>,
    },
}

/// A reply as it came.
pub struct Received {
    /// The HTTP status or the exit status. A socket has none.
    pub status: Option<i32>,
    pub is_success: bool,
    pub body: Bytes,
    /// All that a hook command left behind.
    pub output: Option<Output>,
}

impl Endpoint {
    /// `path` and `bearer` count only over HTTP.
    pub async fn send(&self, path: &str, bearer: Option<&str>, body: Bytes) -> Result<Received> {
        match self {
            Endpoint::Http(client) => client.post(path, bearer, body).await,
            Endpoint::Socket(socket) => {
                let mut stream = connect_when_free(socket).await.context("cannot connect")?;
                stream.write_all(&[&body[..], b"\n"].concat()).await?;
                let line = Lines::new(stream).next().await?.map(Bytes::copy_from_slice);
                Ok(Received {
                    status: None,
                    is_success: true,
                    body: line.context("the connection was closed")?,
                    output: None,
                })
            }
            Endpoint::Hook { command, env } => {
                let mut hook = Command::new(&command[0]);
                hook.args(&command[1..]).envs(env);
                let output = Process::spawn(hook, None)?.output(&body, Duration::MAX).await?;
                let body = if output.code == 0 { &output.stdout } else { &output.stderr };
                Ok(Received {
                    status: Some(output.code),
                    is_success: output.code == 0,
                    body: body.clone().into(),
                    output: Some(output.of_hook()),
                })
            }
        }
    }

    /// Whether something listens there.
    pub async fn connect(&self) -> Result<()> {
        match self {
            Endpoint::Http(client) => client.connect().await.map(drop),
            Endpoint::Socket(socket) => Ok(UnixStream::connect(socket).await.map(drop)?),
            Endpoint::Hook { .. } => Ok(()),
        }
    }
}

/// A full listen queue refuses at once on a unix socket, where a blocking client would wait.
async fn connect_when_free(socket: &Path) -> io::Result<UnixStream> {
    loop {
        match UnixStream::connect(socket).await {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                tokio::time::sleep(Duration::from_millis(1)).await
            }
            connected => return connected,
        }
    }
}

pub struct HttpClient {
    url: Uri,
    /// The path at which the wire asks for decisions.
    route: String,
    tls: Option<TlsConnector>,
    idle: Mutex<Vec<Connection>>,
}

impl HttpClient {
    pub fn new(url: &str, route: &str) -> Result<HttpClient> {
        let url: Uri = url.parse().context("not a URL")?;
        ensure!(
            matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some(),
            "a URL starts with http:// or https://"
        );
        ensure!(
            url.authority().is_none_or(|at| !at.as_str().contains('@')),
            "a URL must hold no credentials; use --token-env"
        );
        let tls = (url.scheme_str() == Some("https")).then(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            #[allow(deprecated, reason = "the post-quantum provider takes minutes to build")]
            let config = ClientConfig::builder_with_provider(ring::default_provider().into())
                .with_safe_default_protocol_versions()?;
            anyhow::Ok(TlsConnector::from(Arc::new(
                config.with_root_certificates(roots).with_no_client_auth(),
            )))
        });
        let tls = tls.transpose()?;
        Ok(HttpClient { url, route: route.into(), tls, idle: Mutex::default() })
    }

    fn host(&self) -> &str {
        self.url.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// Whether a token sent there stays off the network, or is encrypted.
    pub fn is_private(&self) -> bool {
        self.tls.is_some()
            || self.host() == "localhost"
            || self.host().parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    }

    /// The URL's own path is a base for `path`, unless it is a whole route: one that holds the
    /// start of the wire's.
    fn target(&self, path: &str) -> String {
        let own = self.url.path().trim_end_matches('/');
        let start: String = self.route.split_inclusive('/').take(2).collect();
        let whole = match own.rfind(&start).filter(|_| !self.route.is_empty()) {
            None if path.is_empty() => self.url.path().into(),
            None => format!("{own}{path}"),
            Some(_) if path == self.route => own.into(),
            Some(base) => format!("{}{path}", &own[..base]),
        };
        self.url.query().map_or(whole.clone(), |query| format!("{whole}?{query}"))
    }

    async fn connect(&self) -> Result<Connection> {
        let port = self.url.port_u16().unwrap_or(if self.tls.is_some() { 443 } else { 80 });
        let stream = TcpStream::connect((self.host(), port)).await.context("cannot connect")?;
        stream.set_nodelay(true)?;
        match &self.tls {
            Some(tls) => {
                Connection::open(
                    tls.connect(self.host().to_owned().try_into()?, stream).await.context("TLS")?,
                )
                .await
            }
            None => Connection::open(stream).await,
        }
    }

    async fn post(&self, path: &str, bearer: Option<&str>, body: Bytes) -> Result<Received> {
        let mut request = Request::post(self.target(path))
            .header(header::HOST, self.url.authority().map_or("", |authority| authority.as_str()))
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, concat!("permcheck/", env!("CARGO_PKG_VERSION")))
            .header("x-gs-client", concat!("permcheck/", env!("CARGO_PKG_VERSION")));
        if let Some(token) = bearer {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        let request = request.body(body)?;
        let exchange = async |mut connection: Connection| {
            let response = connection.send(request.clone()).await?;
            self.idle.lock().unwrap().push(connection);
            anyhow::Ok(response)
        };
        let idle = self.idle.lock().unwrap().pop();
        // A server may close an idle connection at any time, which is no fault of its own.
        let reused = match idle {
            Some(connection) => exchange(connection).await.ok(),
            None => None,
        };
        let response = match reused {
            Some(response) => response,
            None => exchange(self.connect().await?).await?,
        };
        let status = response.status();
        Ok(Received {
            status: Some(status.as_u16().into()),
            is_success: status.is_success(),
            body: response.into_body(),
            output: None,
        })
    }
}
