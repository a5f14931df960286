//! A client of `paac watch`, which asks what the page asks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::sandbox::Sandbox;

/// A running `paac watch`, which is killed when dropped.
pub struct Page {
    pub server: Child,
    pub address: String,
    pub token: String,
    /// What the latest news said of the checkpoint's file.
    pub warning: Option<String>,
    seen: u64,
}

impl Page {
    /// Paused before the first step.
    pub fn open(sandbox: &Sandbox, command: &str) -> Self {
        let mut command = sandbox.command(&format!("{command} --port 0 --device cpu"));
        Self::of(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// The same, for a server whose stdout is piped.
    pub fn of(mut server: Child) -> Self {
        let line = BufReader::with_capacity(1, server.stdout.as_mut().unwrap()).lines().next();
        let line = line.unwrap().unwrap();
        let [address, token] = [2, 3].map(|part| line.split('/').nth(part).unwrap().to_owned());
        let page = Self { server, address, token, warning: None, seen: 0 };
        page.ask("POST /pause");
        page
    }

    pub fn ask_as(&self, request: &str, headers: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    /// With the token before the request's path.
    pub fn ask(&self, request: &str) -> String {
        let request = request.replacen('/', &format!("/{}/", self.token), 1);
        let answer = self.ask_as(&request, &format!("Host: {}", self.address));
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }

    pub fn news(&mut self) -> Vec<Value> {
        let news: Value =
            serde_json::from_str(&self.ask(&format!("GET /news?seen={}", self.seen))).unwrap();
        self.seen = news["seen"].as_u64().unwrap();
        self.warning = news["warning"].as_str().map(Into::into);
        news["snapshots"].as_array().unwrap().clone()
    }

    /// The snapshots up to the first that `is_last`, within a few minutes of play.
    pub fn until(&mut self, is_last: impl Fn(&Value) -> bool) -> Vec<Value> {
        let mut snapshots = Vec::new();
        for _ in 0..1000 {
            snapshots.extend(self.news());
            if let Some(last) = snapshots.iter().position(&is_last) {
                return snapshots[..=last].into();
            }
        }
        panic!("it never came");
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.server.kill().and(self.server.wait()).ok();
    }
}
