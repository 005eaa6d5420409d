//! The network between the consumers and the brokers. It can cut one consumer off, and it sees each one's timers fire.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

use trace::Time;

use crate::clock::wall_clock;

const METADATA: i16 = 3;
const OFFSET_COMMIT: i16 = 8;
const HEARTBEAT: i16 = 12;
const CONSUMER_GROUP_HEARTBEAT: i16 = 68;
/// How often the proxy checks whether held-back bytes may pass.
const RECHECK: Duration = Duration::from_millis(2);

/// A port in front of each broker. It passes only consumers that it knows, by the client id in their first request.
pub struct Proxy {
    pub ports: Vec<u16>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    links: Mutex<BTreeMap<String, Arc<Link>>>,
    closed: AtomicBool,
}

/// All of one consumer's connections.
#[derive(Default)]
pub struct Link {
    latency: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    cuts: i32,
    closed: bool,
    sockets: Vec<Weak<TcpStream>>,
    last: LastSent,
}

#[derive(Clone, Copy, Default)]
pub struct LastSent {
    pub heartbeat: Option<Time>,
    pub commit: Option<Time>,
    pub metadata: Option<Time>,
}

pub fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// A value for `bootstrap.servers`.
pub fn servers(ports: &[u16]) -> String {
    ports.iter().map(|&port| loopback(port).to_string()).collect::<Vec<_>>().join(",")
}

impl Proxy {
    pub fn start(brokers: &[u16]) -> io::Result<Self> {
        let mut proxy = Self { ports: Vec::new(), shared: Arc::default() };
        for &broker in brokers {
            let listener = TcpListener::bind(loopback(0))?;
            proxy.ports.push(listener.local_addr()?.port());
            let shared = proxy.shared.clone();
            thread::spawn(move || {
                for client in listener.incoming().take_while(|_| !shared.closed.load(Ordering::SeqCst)).flatten() {
                    let shared = shared.clone();
                    thread::spawn(move || shared.serve(client, broker));
                }
            });
        }
        Ok(proxy)
    }

    /// `latency` is added each way.
    pub fn admit(&self, client_id: &str, latency: Time) -> Arc<Link> {
        let link = Arc::new(Link { latency: Duration::from_micros(latency.0 as u64), ..Link::default() });
        lock(&self.shared.links).insert(client_id.to_owned(), link.clone());
        link
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        lock(&self.shared.links).values().for_each(|link| link.close_for_good());
        for &port in &self.ports {
            // A listener notices that it is closed when it next accepts.
            let _ = TcpStream::connect(loopback(port));
        }
    }
}

impl Shared {
    fn serve(&self, mut client: TcpStream, broker: u16) -> io::Result<()> {
        let mut first = vec![0; 14];
        client.read_exact(&mut first)?;
        let id_length = i16::from_be_bytes([first[12], first[13]]).max(0) as usize;
        first.resize(14 + id_length, 0);
        client.read_exact(&mut first[14..])?;
        let known = lock(&self.links).get(&*String::from_utf8_lossy(&first[14..])).cloned();
        let Some(link) = known.filter(|link| !lock(&link.state).closed) else { return Ok(()) };
        let (client, broker) = (Arc::new(client), Arc::new(TcpStream::connect(loopback(broker))?));
        for socket in [&client, &broker] {
            socket.set_nodelay(true)?;
            lock(&link.state).sockets.push(Arc::downgrade(socket));
        }
        thread::scope(|scope| {
            scope.spawn(|| link.forward(&broker, &client, Vec::new(), |bytes| bytes.len()));
            link.forward(&client, &broker, first, |bytes| link.note_requests(bytes));
        });
        Ok(())
    }
}

impl Link {
    /// Begins or ends a disconnection, during which bytes are held back. Disconnections may overlap.
    pub fn cut(&self, began: bool) {
        lock(&self.state).cuts += if began { 1 } else { -1 };
    }

    /// What the brokers see of a process that dies: its sockets close, and nothing more comes.
    pub fn close_for_good(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        state.sockets.iter().filter_map(Weak::upgrade).for_each(|socket| close(&socket));
    }

    pub fn last_sent(&self) -> LastSent {
        lock(&self.state).last
    }

    /// Carries bytes one way. `whole` says how many of those that wait may go now.
    fn forward(&self, from: &TcpStream, to: &TcpStream, mut waiting: Vec<u8>, whole: impl Fn(&[u8]) -> usize) {
        let mut chunk = vec![0; 1 << 16];
        let mut carry = || -> io::Result<()> {
            let (mut ready, mut polling) = (0, false);
            while !lock(&self.state).closed {
                ready += whole(&waiting[ready..]);
                if ready > 0 && !self.is_cut() {
                    thread::sleep(self.latency);
                    (&*to).write_all(&waiting[..ready])?;
                    waiting.drain(..std::mem::take(&mut ready));
                }
                if std::mem::replace(&mut polling, ready > 0) != polling {
                    from.set_read_timeout(polling.then_some(RECHECK))?;
                }
                match (&*from).read(&mut chunk) {
                    Ok(0) => break,
                    Ok(count) => waiting.extend_from_slice(&chunk[..count]),
                    Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        };
        // Held-back bytes never arrive, and the other end sees the close only once the disconnection is over.
        let _ = carry();
        while self.is_cut() {
            thread::sleep(RECHECK);
        }
        close(from);
        close(to);
    }

    fn is_cut(&self) -> bool {
        let state = lock(&self.state);
        !state.closed && state.cuts > 0
    }

    /// Reads the API key of each whole request at the front, and says how long they are together.
    fn note_requests(&self, bytes: &[u8]) -> usize {
        let mut length = 0;
        while let Some(&[a, b, c, d, high, low]) = bytes[length..].first_chunk() {
            let end = length + 4 + u32::from_be_bytes([a, b, c, d]) as usize;
            if end > bytes.len() {
                break;
            }
            length = end;
            let mut state = lock(&self.state);
            match i16::from_be_bytes([high, low]) {
                METADATA => state.last.metadata = Some(wall_clock()),
                OFFSET_COMMIT => state.last.commit = Some(wall_clock()),
                HEARTBEAT | CONSUMER_GROUP_HEARTBEAT => state.last.heartbeat = Some(wall_clock()),
                _ => {}
            }
        }
        length
    }
}

fn close(socket: &TcpStream) {
    // It fails only if the socket is closed already.
    let _ = socket.shutdown(Shutdown::Both);
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under these locks")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(api: i16, client_id: &str) -> Vec<u8> {
        let body = [&api.to_be_bytes()[..], &[0; 6], &(client_id.len() as i16).to_be_bytes(), client_id.as_bytes()];
        [&(body.concat().len() as u32).to_be_bytes()[..], &body.concat()].concat()
    }

    /// A proxy, the link of "worker", and both ends of its connection once a first request has crossed it.
    fn connected() -> (Proxy, Arc<Link>, TcpStream, TcpStream) {
        let broker = TcpListener::bind(loopback(0)).unwrap();
        let proxy = Proxy::start(&[broker.local_addr().unwrap().port()]).unwrap();
        let link = proxy.admit("worker", Time::ZERO);
        let mut client = TcpStream::connect(loopback(proxy.ports[0])).unwrap();
        client.write_all(&request(18, "worker")).unwrap();
        let (mut served, _) = broker.accept().unwrap();
        expect(&mut served, &request(18, "worker"));
        (proxy, link, client, served)
    }

    fn expect(socket: &mut TcpStream, bytes: &[u8]) {
        let mut got = vec![0; bytes.len()];
        socket.read_exact(&mut got).unwrap();
        assert_eq!(got, bytes);
    }

    #[test]
    fn a_cut_holds_a_heartbeat_back_until_it_ends() {
        let (_proxy, link, mut client, mut broker) = connected();
        link.cut(true);
        client.write_all(&request(HEARTBEAT, "worker")).unwrap();
        broker.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
        assert!(broker.read(&mut [0]).is_err());
        link.cut(false);
        broker.set_read_timeout(None).unwrap();
        expect(&mut broker, &request(HEARTBEAT, "worker"));
        assert!(link.last_sent().heartbeat.is_some() && link.last_sent().commit.is_none());
    }

    #[test]
    fn a_severed_consumer_loses_its_connections_and_gets_no_new_one() {
        let (proxy, link, _client, mut broker) = connected();
        link.close_for_good();
        assert_eq!(broker.read(&mut [0]).unwrap(), 0);
        let mut again = TcpStream::connect(loopback(proxy.ports[0])).unwrap();
        again.write_all(&request(OFFSET_COMMIT, "worker")).unwrap();
        assert_eq!(again.read(&mut [0]).unwrap(), 0);
        assert!(link.last_sent().commit.is_none());
    }
}
