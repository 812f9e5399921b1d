//! One isolated host process that serves.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::sync::Mutex;

use super::api::{Api, START_LIMIT};
use super::binary::Binary;
use super::installation::{Installation, Running};
use super::process_setup::ProcessSetup;
use crate::health::within;
use crate::process::{Scratch, free_port};

/// `opencode serve`.
pub struct Server {
    running: Mutex<Running>,
    pub api: Api,
    pub installation: Arc<Installation>,
}

impl Server {
    pub async fn start(binary: &Binary, process_setup: &ProcessSetup) -> Result<Server> {
        Server::start_at(Arc::new(Installation::new(binary, process_setup, Scratch::new()?)?), None)
            .await
    }

    /// Starts the process in `directory`, or else in the home directory.
    pub async fn start_at(
        installation: Arc<Installation>,
        directory: Option<&str>,
    ) -> Result<Server> {
        let port = free_port()?;
        let password: String = std::iter::repeat_with(fastrand::alphanumeric).take(24).collect();
        let mut command = installation.command()?;
        if let Some(directory) = directory {
            command.current_dir(directory);
        }
        command.args(["serve", "--hostname", "127.0.0.1", "--port", &port.to_string()]);
        command.env(installation.binary.names.variable("SERVER_PASSWORD"), &password);
        let mut running = installation.start(command).context("the host did not start")?;
        let api = Api::new(
            &installation.binary.names.app,
            running.process.network.clone(),
            port,
            &password,
        );
        let listening = within(START_LIMIT, async {
            tokio::select! {
                () = api.until_served(installation.driver().health_path()) => Ok(()),
                _ = running.process.wait() => bail!("`serve` ended"),
            }
        });
        if let Err(error) = listening.await {
            return Err(installation
                .blame(&mut running.process, error)
                .await
                .context("the host did not start"));
        }
        Ok(Server { running: Mutex::new(running), api, installation })
    }

    pub async fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        self.installation.blame(&mut self.running.lock().await.process, error).await
    }
}
