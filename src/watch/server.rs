//! The page and its requests, served on loopback only.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use oxhttp::Server;
use oxhttp::model::{Body, Request, Response, StatusCode, header};

use super::stage::{Control, Stage};

const USUAL_PORT: u16 = 8600;
const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'";

/// Without a `port` it takes the usual one, or any if that is in use.
pub fn serve(stage: Arc<Stage>, port: Option<u16>) -> Result<SocketAddr> {
    // The server cannot say which port it was given, so a free one is found first.
    let free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr();
    let listen = || {
        let address = port.map_or_else(|| free(USUAL_PORT).or_else(|_| free(0)), free)?;
        Server::new(move |request| answer(&stage, request)).bind(address).spawn()?;
        std::io::Result::Ok(address)
    };
    listen().map_err(|error| {
        anyhow!(
            "cannot listen on port {}: {}; choose another --port",
            port.unwrap_or(USUAL_PORT),
            error.kind()
        )
    })
}

fn answer(stage: &Stage, request: &Request<Body>) -> Response<Body> {
    let control = |control| {
        stage.control(control);
        (StatusCode::OK, "text/plain", String::new())
    };
    let found = |kind, text: &str| (StatusCode::OK, kind, text.into());
    let (status, kind, text) = match (request.method().as_str(), request.uri().path()) {
        _ if !is_from_own_page(request) => {
            (StatusCode::FORBIDDEN, "text/plain", "open this page as localhost or 127.0.0.1".into())
        }
        ("GET", "/") => found("text/html", include_str!("page/index.html")),
        ("GET", "/page.css") => found("text/css", include_str!("page/page.css")),
        ("GET", "/page.js") => found("text/javascript", include_str!("page/page.js")),
        ("GET", "/scenes.js") => found("text/javascript", include_str!("page/scenes.js")),
        ("GET", "/news") => {
            let seen =
                request.uri().query().and_then(|query| query.strip_prefix("seen=")?.parse().ok());
            found("application/json", &stage.news(seen).to_string())
        }
        ("POST", "/play") => control(Control::Play),
        ("POST", "/pause") => control(Control::Pause),
        ("POST", "/step") => control(Control::Step),
        _ => (StatusCode::NOT_FOUND, "text/plain", "not found".into()),
    };
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::CACHE_CONTROL, "no-store")
        .body(text.into())
        .expect("valid headers")
}

/// Keeps out other sites that the browser has open. The port may be any, as a tunnel chooses it.
fn is_from_own_page(request: &Request<Body>) -> bool {
    let Some(authority) = request.uri().authority() else { return false };
    let origin = request.headers().get(header::ORIGIN);
    ["localhost", "127.0.0.1", "[::1]"].contains(&authority.host())
        && origin.is_none_or(|origin| *origin == format!("http://{authority}"))
}
