//! HTTP/1.1 over any stream, with whole bodies of bounded size.

use std::pin::pin;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use futures_util::future::{BoxFuture, Fuse, FutureExt};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use permcheck_core::limits::MESSAGE_BYTES;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::Task;

/// How long to wait after a failed accept, which most likely lacked a file descriptor.
pub const ACCEPT_PAUSE: std::time::Duration = std::time::Duration::from_millis(10);

pub type Body = http_body_util::combinators::UnsyncBoxBody<Bytes, std::io::Error>;

pub struct Connection {
    sender: hyper::client::conn::http1::SendRequest<Full<Bytes>>,
    /// Does the reading and writing. It runs within `send`, which spares two wake-ups for each request.
    driver: Fuse<BoxFuture<'static, hyper::Result<()>>>,
}

impl Connection {
    pub async fn open(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Connection> {
        let (sender, driver) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        Ok(Connection { sender, driver: driver.boxed().fuse() })
    }

    pub async fn send(&mut self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let mut exchange = pin!(async {
            self.sender.ready().await?;
            let (head, body) = self.sender.send_request(request.map(Full::new)).await?.into_parts();
            Ok(Response::from_parts(head, read(body).await?))
        });
        tokio::select! {
            biased;
            // What the connection brought before it ended, or why it did, is left for the exchange.
            _ = &mut self.driver => exchange.await,
            response = &mut exchange => response,
        }
    }
}

async fn read(body: Incoming) -> Result<Bytes> {
    let body = Limited::new(body, MESSAGE_BYTES).collect().await;
    Ok(body.map_err(|cause| anyhow!("the body could not be read: {cause}"))?.to_bytes())
}

/// Answers requests until the task is dropped. If `answer` fails, the connection is cut.
pub fn serve<F, A>(listener: TcpListener, answer: F) -> Task
where
    F: Fn(Request<Bytes>) -> A + Clone + Send + 'static,
    A: Future<Output = Result<Response<Body>>> + Send,
{
    Task::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let answer = answer.clone();
            let service = service_fn(move |request: Request<Incoming>| {
                let (answer, (head, body)) = (answer.clone(), request.into_parts());
                async move {
                    match read(body).await {
                        Ok(body) => answer(Request::from_parts(head, body)).await,
                        Err(_) => Ok(status(StatusCode::PAYLOAD_TOO_LARGE)),
                    }
                }
            });
            connections.spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service),
            );
        }
    })
}

pub fn response(content_type: &'static str, body: impl Into<Bytes>) -> Response<Body> {
    let mut response =
        Response::new(Full::new(body.into()).map_err(|never| match never {}).boxed_unsync());
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    response
}

pub fn json(body: &serde_json::Value) -> Response<Body> {
    response("application/json", body.to_string())
}

pub fn status(status: StatusCode) -> Response<Body> {
    let mut response = response("text/plain", "");
    *response.status_mut() = status;
    response
}
