//! HTTP requests to a host that serves.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use hyper::{Method, Request, StatusCode};
use serde_json::Value;

use crate::health::within;
use crate::http::Connection;
use crate::process::Network;
use crate::{excerpt, json};

pub const START_LIMIT: Duration = Duration::from_secs(25);

/// How long the host may stay silent while something is expected of it.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(20);

pub const POLL: Duration = Duration::from_millis(25);

#[derive(Clone)]
pub struct Api {
    pub network: Network,
    /// The project that the requests are about.
    pub directory: String,
    directory_header: String,
    port: u16,
    authorization: String,
}

/// An answer other than 2xx.
#[derive(Debug, thiserror::Error)]
#[error("the host answered {status} to {path}: {}", excerpt(body))]
pub struct Refusal {
    pub status: StatusCode,
    pub path: String,
    pub body: String,
}

pub fn has_status(error: &anyhow::Error, status: StatusCode) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.status == status)
}

impl Api {
    pub fn new(app: &str, network: Network, port: u16, password: &str) -> Api {
        let credentials = base64::prelude::BASE64_STANDARD.encode(format!("{app}:{password}"));
        Api {
            network,
            directory: "/".into(),
            directory_header: format!("x-{app}-directory"),
            port,
            authorization: format!("Basic {credentials}"),
        }
    }

    /// The same host, for the project in `directory`.
    pub fn at(&self, directory: &str) -> Api {
        Api { directory: directory.into(), ..self.clone() }
    }

    /// A request that arrives as the host begins to listen may never be answered, so each try is short.
    pub async fn until_served(&self, path: &str) {
        while let Err(error) = within(Duration::from_millis(500), self.get(path)).await
            && (!error.is::<Refusal>() || has_status(&error, StatusCode::SERVICE_UNAVAILABLE))
        {
            tokio::time::sleep(POLL).await
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        within(SILENCE_LIMIT, self.request(Method::GET, path, String::new())).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        within(SILENCE_LIMIT, self.request(Method::POST, path, body.to_string())).await
    }

    pub async fn delete(&self, path: &str) -> Result<Value> {
        within(SILENCE_LIMIT, self.request(Method::DELETE, path, String::new())).await
    }

    /// This has no time limit.
    pub async fn request(&self, method: Method, path: &str, body: String) -> Result<Value> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("host", format!("127.0.0.1:{}", self.port))
            .header("authorization", &self.authorization)
            .header("content-type", "application/json")
            .header(&self.directory_header, &self.directory)
            .body(body.into())?;
        let stream = self.network.connect(self.port).await.context("cannot reach the host")?;
        let response = Connection::open(stream).await?.send(request).await?;
        if !response.status().is_success() {
            let body = String::from_utf8_lossy(response.body()).into_owned();
            bail!(Refusal { status: response.status(), path: path.into(), body });
        }
        Ok(json::parse(response.body()).unwrap_or_default())
    }
}
