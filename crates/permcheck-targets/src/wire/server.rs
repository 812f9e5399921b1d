//! The service's side of the three transports, for the mocks and for `permcheck serve` alike.

use std::pin::pin;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::{StatusCode, header};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, UnixListener};
use tokio::task::JoinSet;

use super::delivery::{Delivery, Manner};
use crate::process::Lines;
use crate::{Task, http};

/// AuthZEN wants this header of a request in its response, and it harms no other wire.
const REQUEST_ID: &str = "x-request-id";

#[derive(Default)]
pub struct Question<'a> {
    /// Absent without HTTP.
    pub path: Option<&'a str>,
    pub bearer: Option<&'a str>,
    pub content_type: Option<&'a str>,
    pub body: &'a [u8],
}

pub trait Answerer: Send + Sync + 'static {
    fn answer(&self, question: Question) -> Delivery;
}

pub fn over_http(listener: TcpListener, answerer: Arc<dyn Answerer>) -> Task {
    http::serve(listener, move |request| {
        let header = |name| request.headers().get(name)?.to_str().ok();
        let bearer = header(header::AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let question = Question {
            path: Some(request.uri().path()),
            bearer: bearer.map(|(_, token)| token),
            content_type: header(header::CONTENT_TYPE),
            body: request.body(),
        };
        let delivery = answerer.answer(question);
        let request_id = request.headers().get(REQUEST_ID).cloned();
        async move {
            delivery.wait().await;
            let mut response = http::response("application/json", delivery.body.clone());
            *response.status_mut() = StatusCode::from_u16(delivery.status)?;
            if let Some(id) = request_id {
                response.headers_mut().insert(REQUEST_ID, id);
            }
            match delivery.manner {
                Manner::Whole => {}
                Manner::Cut => bail!("an injected fault"),
                Manner::Never => std::future::pending().await,
                Manner::Truncated | Manner::Drip => {
                    *response.body_mut() = BodyExt::boxed_unsync(StreamBody::new(
                        delivery.pieces().map_ok(Frame::data),
                    ));
                }
            }
            Ok(response)
        }
    })
}

/// One JSON object a line, answered in order.
pub fn over_socket(listener: UnixListener, answerer: Arc<dyn Answerer>) -> Task {
    Task::spawn(async move {
        let mut connections = JoinSet::<Result<()>>::new();
        loop {
            while connections.try_join_next().is_some() {}
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(http::ACCEPT_PAUSE).await;
                continue;
            };
            let answerer = answerer.clone();
            connections.spawn(async move {
                let (reader, mut writer) = stream.into_split();
                let mut lines = Lines::new(reader);
                while let Some(body) = lines.next().await? {
                    answerer
                        .answer(Question { body, ..Question::default() })
                        .write_line(&mut writer)
                        .await?;
                }
                Ok(())
            });
        }
    })
}

impl Delivery {
    async fn wait(&self) {
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
    }

    pub async fn write_line(
        mut self,
        writer: &mut (impl AsyncWrite + Unpin),
    ) -> std::io::Result<()> {
        self.wait().await;
        if self.manner == Manner::Whole {
            self.body = [&self.body[..], b"\n"].concat().into();
        }
        let mut pieces = pin!(self.pieces());
        while let Some(piece) = pieces.next().await {
            writer.write_all(&piece?).await?;
            writer.flush().await?;
        }
        Ok(())
    }
}
