//! A loopback address that can be pointed at another port, cut off, or made to drop its connections.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Result;

pub struct Proxy {
    port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// 0 while it refuses.
    target: AtomicU16,
    /// What one connection may bring back before it is cut, or 0.
    limit_bytes: AtomicU64,
    returned_bytes: AtomicU64,
    /// What all connections together may bring back before they stall, or 0.
    stall_bytes: AtomicU64,
    delay_micros: AtomicU64,
    requests: AtomicU64,
    sockets: Mutex<Vec<Weak<TcpStream>>>,
}

impl Proxy {
    pub fn to(target: u16) -> Result<Self> {
        let (listener, state) =
            (TcpListener::bind("127.0.0.1:0")?, Arc::new(State { target: target.into(), ..State::default() }));
        let (port, shared) = (listener.local_addr()?.port(), Arc::downgrade(&state));
        thread::spawn(move || {
            while let (Ok((client, _)), Some(state)) = (listener.accept(), shared.upgrade()) {
                let server = Some(state.target.load(SeqCst))
                    .filter(|port| *port != 0)
                    .map(|port| TcpStream::connect(("127.0.0.1", port)));
                if let Some(Ok(server)) = server {
                    State::join(&state, Arc::new(client), Arc::new(server));
                }
            }
        });
        Ok(Self { port, state })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Ends every connection. New ones go to `target`, or nowhere.
    pub fn point_at(&self, target: Option<u16>) {
        self.state.target.store(target.unwrap_or(0), SeqCst);
        let sockets = self.state.sockets.lock().map(|mut sockets| std::mem::take(&mut *sockets)).unwrap_or_default();
        sockets.iter().filter_map(Weak::upgrade).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }

    /// The same, but the connections that it has go on.
    pub fn lead_next_to(&self, target: u16) {
        self.state.target.store(target, SeqCst);
    }

    /// Cuts each connection once its target has sent so much on it.
    pub fn cut_after(&self, bytes: u64) {
        self.state.limit_bytes.store(bytes, SeqCst);
    }

    /// Passes nothing back once targets have sent so much more, until it is called again. 0 lifts that.
    pub fn stall_after(&self, bytes: u64) {
        self.state.stall_bytes.store(if bytes == 0 { 0 } else { self.returned_bytes() + bytes }, SeqCst);
    }

    pub fn is_stalled(&self) -> bool {
        self.state.is_stalled()
    }

    /// A request is what a client sends first, and after each answer.
    pub fn delay_requests(&self, delay: Duration) {
        self.state.delay_micros.store(delay.as_micros() as u64, SeqCst);
    }

    pub fn requests(&self) -> u64 {
        self.state.requests.load(SeqCst)
    }

    /// All that targets have sent.
    pub fn returned_bytes(&self) -> u64 {
        self.state.returned_bytes.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.point_at(None);
        self.stall_after(0);
    }
}

impl State {
    fn is_stalled(&self) -> bool {
        (1..=self.returned_bytes.load(SeqCst)).contains(&self.stall_bytes.load(SeqCst))
    }

    fn join(state: &Arc<Self>, client: Arc<TcpStream>, server: Arc<TcpStream>) {
        state.sockets.lock().into_iter().for_each(|mut sockets| sockets.extend([&client, &server].map(Arc::downgrade)));
        let was_answered = Arc::new(AtomicBool::new(true));
        for (from, to, is_back) in [(client.clone(), server.clone(), false), (server, client, true)] {
            let (state, was_answered) = (state.clone(), was_answered.clone());
            thread::spawn(move || {
                let (mut buffer, mut total, _) = (vec![0; 1 << 16], 0, to.set_nodelay(true));
                while let Ok(read @ 1..) = (&*from).read(&mut buffer) {
                    total += if is_back { read as u64 } else { 0 };
                    state.returned_bytes.fetch_add(if is_back { read as u64 } else { 0 }, SeqCst);
                    while is_back && state.is_stalled() {
                        thread::sleep(Duration::from_millis(10));
                    }
                    if was_answered.swap(is_back, SeqCst) && !is_back {
                        state.requests.fetch_add(1, SeqCst);
                        thread::sleep(Duration::from_micros(state.delay_micros.load(SeqCst)));
                    }
                    if (1..total).contains(&state.limit_bytes.load(SeqCst))
                        || (&*to).write_all(&buffer[..read]).is_err()
                    {
                        break;
                    }
                }
                [from, to].iter().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
            });
        }
    }
}
