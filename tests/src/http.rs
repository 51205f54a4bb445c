//! One request to a server on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use anyhow::Result;

/// The status and the body of a page.
pub fn http_get(port: u16, path: &str) -> Result<(u16, String)> {
    request(port, &format!("GET {path}"), "")
}

/// Each line of `headers` has its own end.
pub(crate) fn request(port: u16, line: &str, headers: &str) -> Result<(u16, String)> {
    let (mut socket, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    socket.write_all(format!("{line} HTTP/1.0\r\nHost: 127.0.0.1\r\n{headers}\r\n").as_bytes())?;
    socket.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").unwrap_or_default();
    Ok((head.split(' ').nth(1).unwrap_or_default().parse()?, body.into()))
}

pub(crate) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
