//! The page and its requests, served on loopback only, to those who have the printed address.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use oxhttp::Server;
use oxhttp::model::{Body, Request, Response, StatusCode, header};
use subtle::ConstantTimeEq;

use super::playback::{Control, Playback};

const USUAL_PORT: u16 = 8600;
const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'";
const TOKEN_BYTES: usize = 16;

/// Where the page is served.
pub struct Page {
    pub address: SocketAddr,
    /// Every path starts with this. A cookie would be sent to every other port of localhost too.
    pub token: String,
}

/// Starts the server. Without a `port` it takes the usual one, or any if that is in use.
pub fn serve(playback: Arc<Playback>, port: Option<u16>) -> Result<Page> {
    let mut secret = [0; TOKEN_BYTES];
    getrandom::fill(&mut secret)
        .ok()
        .context("the system gave no randomness for the page's token")?;
    let token = hex::encode(secret);
    // The server cannot say which port it was given, so a free one is found first.
    let free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr();
    let listen = || {
        let address = port.map_or_else(|| free(USUAL_PORT).or_else(|_| free(0)), free)?;
        let expected = token.clone();
        Server::new(move |request| answer(&playback, &expected, request)).bind(address).spawn()?;
        std::io::Result::Ok(Page { address, token })
    };
    listen().map_err(|error| {
        anyhow!(
            "cannot listen on port {}: {}; choose another --port",
            port.unwrap_or(USUAL_PORT),
            error.kind()
        )
    })
}

fn answer(playback: &Playback, token: &str, request: &Request<Body>) -> Response<Body> {
    let found = |kind, text: &str| (StatusCode::OK, kind, text.to_owned());
    let control = |control| found("application/json", &playback.control(control).to_string());
    let script = |text| found("text/javascript", text);
    let path = request.uri().path().trim_start_matches('/');
    let (given, route) = path.split_at(path.find('/').unwrap_or(path.len()));
    let (status, kind, text) = match (request.method().as_str(), route) {
        _ if !is_from_own_page(request) => {
            (StatusCode::FORBIDDEN, "text/plain", "open this page as localhost or 127.0.0.1".into())
        }
        _ if !bool::from(given.as_bytes().ct_eq(token.as_bytes())) => {
            let remedy = "open the whole address that paac watch printed, with its token";
            (StatusCode::FORBIDDEN, "text/plain", remedy.into())
        }
        // The page's links are relative, so they need the slash after the token.
        ("GET", "") => {
            let moved = Response::builder().status(StatusCode::FOUND);
            let moved = moved.header(header::LOCATION, format!("/{token}/"));
            return moved.body(Body::empty()).expect("valid headers");
        }
        ("GET", "/") => found("text/html", include_str!("page/index.html")),
        ("GET", "/page.css") => found("text/css", include_str!("page/page.css")),
        ("GET", "/page.js") => script(include_str!("page/page.js")),
        ("GET", "/actions.js") => script(include_str!("page/actions.js")),
        ("GET", "/chart.js") => script(include_str!("page/chart.js")),
        ("GET", "/observation.js") => script(include_str!("page/observation.js")),
        ("GET", "/scenes.js") => script(include_str!("page/scenes.js")),
        ("GET", "/text.js") => script(include_str!("page/text.js")),
        ("GET", "/news") => {
            let seen =
                request.uri().query().and_then(|query| query.strip_prefix("seen=")?.parse().ok());
            found("application/json", &playback.news(seen).to_string())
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
